-- `xbook forget` took its unpublished draft, and no run has outlined it since.
ALTER TABLE editions ADD COLUMN lost_draft boolean NOT NULL DEFAULT false;
