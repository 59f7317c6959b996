-- What each channel was sent. It holds no post text.
CREATE TABLE deliveries (
    edition text REFERENCES editions,
    channel text CHECK (channel IN ('email', 'webhook')),
    kind text CHECK (kind IN ('edition', 'held', 'empty')),
    revision integer CHECK ((revision > 0) = (kind = 'edition')),
    status text NOT NULL CHECK (status IN ('sending', 'sent', 'failed', 'unknown', 'skipped')),
    detail text,
    attempts integer NOT NULL DEFAULT 0,
    reached text[] NOT NULL DEFAULT '{}',  -- the recipients whom a retry leaves out
    sent_at timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, channel, kind, revision)
);

CREATE VIEW xbook.deliveries AS
SELECT edition, channel, kind, revision, status, detail, attempts, cardinality(reached) AS recipients, sent_at,
    updated_at
FROM deliveries;
CALL document('deliveries', 'Each message that was due on a channel.', 'edition, channel, kind, revision', '{
    "channel": "email or webhook.",
    "kind": "edition, or the notice of a held or empty day.",
    "revision": "The revision that it tells of; 0 for a notice.",
    "status": "sent, failed, skipped, sending, or unknown where it left and no answer came.",
    "detail": "Why it failed or was skipped, or how many addresses were refused.",
    "attempts": "How often it was tried.",
    "recipients": "How many addresses the mail server accepted; 1 for a webhook that took it.",
    "sent_at": "When it was last sent in full."
}');
