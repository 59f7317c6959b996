"""The X API v2. `operations` holds the plain functions; `network` is what the scrape stage uses."""
