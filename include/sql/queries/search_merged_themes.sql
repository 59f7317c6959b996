-- Every id of one theme: its own, and those that were merged into it.
SELECT theme_id FROM themes
WHERE coalesce(merged_into, theme_id) = (SELECT coalesce(merged_into, theme_id) FROM themes WHERE theme_id = %s)
