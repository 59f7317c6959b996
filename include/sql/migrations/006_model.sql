-- `edition` has no foreign key here: a question to `xbook ask` is accounted under a label of its own.
CREATE TABLE model_calls (
    call_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL,
    role text NOT NULL,
    prompt text NOT NULL,
    variant text NOT NULL,
    model text NOT NULL,
    outcome text NOT NULL DEFAULT 'pending',
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    estimated boolean NOT NULL DEFAULT true,
    cost numeric,
    reserved_tokens bigint NOT NULL,      -- what a pending call holds against the ceiling
    reserved_until timestamptz NOT NULL,  -- after this, its task is taken for dead
    gave_up boolean NOT NULL DEFAULT false,  -- the last try of a piece that met nothing but an outage
    post_ids text[],                      -- the posts in its transcript; NULL where tools chose them
    try_id text DEFAULT current_setting('xbook.try_id', true),  -- the task's try that spent it
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON model_calls (edition, started_at);
CREATE INDEX ON model_calls (try_id);

-- How a request ended, so that asking again costs nothing.
CREATE TABLE model_replies (
    edition text,
    request_hash text,
    cause text,          -- why it went unanswered; NULL for a valid reply
    body text NOT NULL,  -- the reply as JSON, or the reason that there is none
    post_ids text[] NOT NULL,
    call_ids bigint[] NOT NULL DEFAULT '{}',  -- the calls that it took, which a book counts as its cost
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, request_hash)
);

CREATE VIEW xbook.model_calls AS
SELECT call_id, edition,
    CASE role
        WHEN 'analyzer' THEN 'analyze' WHEN 'synthesizer' THEN 'synthesize' WHEN 'writer' THEN 'write'
        WHEN 'editor' THEN 'edit' WHEN 'judge' THEN 'evaluate' ELSE 'ask'
    END AS stage,
    role, prompt, variant, model, outcome, input_tokens, cached_tokens, output_tokens, estimated, cost,
    started_at, updated_at
FROM xbook_store.model_calls;
CALL document('model_calls', 'Each request sent to a language model. A replayed reply has no row.', 'call_id', '{
    "call_id": "Rises with time, and starts the name of the call''s transcript.",
    "edition": "The edition that the call was made for, or the label of a question.",
    "stage": "The stage that the role belongs to: analyze, synthesize, write (revisions included), edit, evaluate or ask.",
    "role": "analyzer, synthesizer, writer, editor, judge or orchestrator.",
    "prompt": "The prompt''s folder under include/prompts/.",
    "variant": "The prompt''s variant: primary, fallback or safe.",
    "model": "The model, as the config names it.",
    "outcome": "ok, malformed, faulty, truncated, refused, too_long, unsupported, unavailable or failed; pending while the call runs, or if its task was killed.",
    "input_tokens": "Tokens in the prompt, cached ones included.",
    "cached_tokens": "The input tokens that the endpoint read from its cache.",
    "output_tokens": "Tokens in the reply, reasoning included.",
    "estimated": "True where the endpoint reported no counts, so xbook estimated them.",
    "cost": "At the prices configured at the time; NULL for a model with no price.",
    "started_at": "When the call began."
}');

CREATE VIEW xbook.model_costs AS
SELECT edition, stage, count(*) AS calls, sum(input_tokens)::bigint AS input_tokens,
    sum(cached_tokens)::bigint AS cached_tokens, sum(output_tokens)::bigint AS output_tokens,
    CASE WHEN count(cost) = count(*) THEN sum(cost) END AS cost, max(updated_at) AS updated_at
FROM xbook.model_calls GROUP BY edition, stage;
CALL document('model_costs', 'What each stage of an edition spent on language models, over all its revisions.',
    'edition, stage', '{
    "edition": "The edition, or the label of a question.",
    "stage": "analyze, synthesize, write (revisions included), edit, evaluate or ask.",
    "calls": "Requests sent, failed ones included.",
    "input_tokens": "Tokens in the prompts, cached ones included.",
    "cached_tokens": "The input tokens that the endpoint read from its cache.",
    "output_tokens": "Tokens in the replies.",
    "cost": "In the currency of the configured prices; NULL if any call had no price.",
    "updated_at": "When the stage''s latest call changed."
}');
