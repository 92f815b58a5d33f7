-- What an assistant asked for, and what the user made of it.
CREATE TABLE order_requests (
    id          text PRIMARY KEY,
    user_id     uuid NOT NULL REFERENCES users,
    app_id      text NOT NULL REFERENCES apps,
    grant_id    uuid REFERENCES grants,
    client_id   text NOT NULL,
    tool        text NOT NULL,
    -- A hash of the terms: the same terms give the same one.
    fingerprint text NOT NULL,
    plan        jsonb NOT NULL,
    state       text NOT NULL,
    reason      text,
    created_at  timestamptz NOT NULL,
    expires_at  timestamptz NOT NULL,
    decided_at  timestamptz,
    -- Renewed by the process that is sending. Once it lapses, any other closes the request.
    lease_until timestamptz
);
CREATE INDEX ON order_requests (user_id, created_at);
CREATE INDEX ON order_requests (lease_until) WHERE lease_until IS NOT NULL;

-- Each thing that an approved request sends, or would have sent.
CREATE TABLE order_writes (
    request_id   text NOT NULL REFERENCES order_requests,
    leg          integer NOT NULL,
    user_id      uuid NOT NULL,
    tag          text NOT NULL UNIQUE,
    terms        jsonb NOT NULL,
    -- What it counts for against the day's limit.
    value_paise  bigint NOT NULL,
    state        text NOT NULL,
    created_at   timestamptz NOT NULL,
    sent_at      timestamptz,
    egress       text,
    -- The broker's ids before sending, for a write that carries no tag.
    ids_before   text[],
    broker_id    text,
    message      text,
    action_url   text,
    -- While unknown: whether it holds back new entries, and when to look for it next.
    holds        boolean NOT NULL DEFAULT false,
    unseen_since timestamptz,
    next_look_at timestamptz,
    PRIMARY KEY (request_id, leg)
);
CREATE INDEX ON order_writes (user_id, created_at);
CREATE INDEX ON order_writes (next_look_at) WHERE next_look_at IS NOT NULL;

-- With neither a user nor a client, a halt holds for everyone.
CREATE TABLE halts (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     uuid REFERENCES users,
    client_id   text,
    reduce_only boolean NOT NULL,
    reason      text NOT NULL,
    -- Null when users have halted themselves.
    staff       text,
    created_at  timestamptz NOT NULL,
    lifted_at   timestamptz
);
CREATE INDEX ON halts (user_id) WHERE lifted_at IS NULL;

CREATE TABLE user_guardrails (
    user_id uuid PRIMARY KEY REFERENCES users,
    limits  jsonb NOT NULL
);
