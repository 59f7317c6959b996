"""The config file and the edition calendar."""
