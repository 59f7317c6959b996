"""From rows to posts: a reader for each form in which posts are exported."""
