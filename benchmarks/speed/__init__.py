"""Every speed and memory ratio, from one run."""
