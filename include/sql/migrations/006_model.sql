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
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON model_calls (edition, started_at);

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

COMMENT ON VIEW xbook.model_calls IS
    'Each request sent to a language model. A replayed reply has no row. Unique key: call_id.';
COMMENT ON COLUMN xbook.model_calls.call_id IS 'Rises with time, and starts the name of the call''s transcript.';
COMMENT ON COLUMN xbook.model_calls.edition IS 'The edition that the call was made for, or the label of a question.';
COMMENT ON COLUMN xbook.model_calls.stage IS
    'The stage that the role belongs to: analyze, synthesize, write (revisions included), edit, evaluate or ask.';
COMMENT ON COLUMN xbook.model_calls.role IS 'analyzer, synthesizer, writer, editor, judge or orchestrator.';
COMMENT ON COLUMN xbook.model_calls.prompt IS 'The prompt''s folder under include/prompts/.';
COMMENT ON COLUMN xbook.model_calls.variant IS 'The prompt''s variant: primary, fallback or safe.';
COMMENT ON COLUMN xbook.model_calls.model IS 'The model, as the config names it.';
COMMENT ON COLUMN xbook.model_calls.outcome IS
    'ok, malformed, faulty, truncated, refused, too_long, unsupported, unavailable or failed; '
    'pending while the call runs, or if its task was killed.';
COMMENT ON COLUMN xbook.model_calls.input_tokens IS 'Tokens in the prompt, cached ones included.';
COMMENT ON COLUMN xbook.model_calls.cached_tokens IS 'The input tokens that the endpoint read from its cache.';
COMMENT ON COLUMN xbook.model_calls.output_tokens IS 'Tokens in the reply, reasoning included.';
COMMENT ON COLUMN xbook.model_calls.estimated IS 'True where the endpoint reported no counts, so xbook estimated them.';
COMMENT ON COLUMN xbook.model_calls.cost IS 'At the prices configured at the time; NULL for a model with no price.';
COMMENT ON COLUMN xbook.model_calls.started_at IS 'When the call began.';
COMMENT ON COLUMN xbook.model_calls.updated_at IS 'When this row last changed.';

CREATE VIEW xbook.model_costs AS
SELECT edition, stage, count(*) AS calls, sum(input_tokens)::bigint AS input_tokens,
    sum(cached_tokens)::bigint AS cached_tokens, sum(output_tokens)::bigint AS output_tokens,
    CASE WHEN count(cost) = count(*) THEN sum(cost) END AS cost, max(updated_at) AS updated_at
FROM xbook.model_calls GROUP BY edition, stage;

COMMENT ON VIEW xbook.model_costs IS
    'What each stage of an edition spent on language models, over all its revisions. Unique key: edition, stage.';
COMMENT ON COLUMN xbook.model_costs.edition IS 'The edition, or the label of a question.';
COMMENT ON COLUMN xbook.model_costs.stage IS 'analyze, synthesize, write (revisions included), edit, evaluate or ask.';
COMMENT ON COLUMN xbook.model_costs.calls IS 'Requests sent, failed ones included.';
COMMENT ON COLUMN xbook.model_costs.input_tokens IS 'Tokens in the prompts, cached ones included.';
COMMENT ON COLUMN xbook.model_costs.cached_tokens IS 'The input tokens that the endpoint read from its cache.';
COMMENT ON COLUMN xbook.model_costs.output_tokens IS 'Tokens in the replies.';
COMMENT ON COLUMN xbook.model_costs.cost IS 'In the currency of the configured prices; NULL if any call had no price.';
COMMENT ON COLUMN xbook.model_costs.updated_at IS 'When the stage''s latest call changed.';
