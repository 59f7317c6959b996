-- X's terms bar storing a user's political, religious or health views.
ALTER TABLE posts ADD COLUMN source text NOT NULL DEFAULT 'files' CHECK (source IN ('files', 'x', 'bluesky'));
ALTER TABLE claims ADD COLUMN is_withheld boolean NOT NULL DEFAULT false;  -- for posts from the X API
CREATE INDEX ON posts (post_id) WHERE source = 'x';
