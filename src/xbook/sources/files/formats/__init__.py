"""From bytes to rows: containers, encodings, JSON and tables. Nothing here knows what a post is."""
