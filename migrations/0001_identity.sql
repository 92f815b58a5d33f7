-- Keys that the gateway made for itself, sealed under the master key.
CREATE TABLE stored_keys (
    purpose    text NOT NULL,
    generation integer NOT NULL,
    sealed     bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (purpose, generation)
);

-- Which broker each configured app was first pointed at.
CREATE TABLE apps (
    id      text PRIMARY KEY,
    broker  text NOT NULL,
    sandbox boolean NOT NULL
);

CREATE TABLE users (
    id             uuid PRIMARY KEY,
    broker         text NOT NULL,
    broker_user_id text NOT NULL,
    number         bigint GENERATED ALWAYS AS IDENTITY,
    egress         text,
    created_at     timestamptz NOT NULL,
    UNIQUE (broker, broker_user_id)
);

CREATE TABLE logins (
    user_id      uuid NOT NULL REFERENCES users,
    app_id       text NOT NULL REFERENCES apps,
    version      uuid NOT NULL,
    sealed_token bytea,
    signed_in_at timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    PRIMARY KEY (user_id, app_id)
);
CREATE INDEX ON logins (expires_at) WHERE sealed_token IS NOT NULL;

-- A visit to the broker's login page that has not come back yet.
CREATE TABLE sign_ins (
    state_hash      bytea PRIMARY KEY,
    browser_hash    bytea,
    app_id          text NOT NULL REFERENCES apps,
    sealed_verifier bytea NOT NULL,
    purpose         text NOT NULL,
    expires_at      timestamptz NOT NULL
);

CREATE TABLE browser_sessions (
    token_hash bytea PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users,
    app_id     text NOT NULL REFERENCES apps,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON browser_sessions (user_id);

CREATE TABLE clients (
    id            text PRIMARY KEY,
    name          text NOT NULL,
    redirect_uris text[] NOT NULL,
    secret_hash   bytea,
    created_at    timestamptz NOT NULL,
    -- Null once a user has consented to this client.
    expires_at    timestamptz
);
CREATE INDEX ON clients (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE grants (
    id                   uuid PRIMARY KEY,
    user_id              uuid NOT NULL REFERENCES users,
    app_id               text NOT NULL REFERENCES apps,
    client_id            text NOT NULL REFERENCES clients,
    may_trade            boolean NOT NULL,
    resource             text NOT NULL,
    redirect_uri         text NOT NULL,
    disclosure_version   text NOT NULL,
    created_at           timestamptz NOT NULL,
    expires_at           timestamptz NOT NULL,
    revoked_at           timestamptz,
    -- The newest refresh token, kept only while its predecessor may still ask for it.
    sealed_refresh_token bytea,
    refreshed_at         timestamptz
);
CREATE INDEX ON grants (user_id);
CREATE INDEX ON grants (refreshed_at) WHERE sealed_refresh_token IS NOT NULL;

-- Every wording that a user may have agreed to.
CREATE TABLE disclosures (
    version       text PRIMARY KEY,
    text          text NOT NULL,
    first_used_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE authorization_codes (
    code_hash      bytea PRIMARY KEY,
    grant_id       uuid NOT NULL REFERENCES grants,
    code_challenge text NOT NULL,
    uses           integer NOT NULL DEFAULT 0,
    expires_at     timestamptz NOT NULL
);

CREATE TABLE refresh_tokens (
    token_hash bytea PRIMARY KEY,
    grant_id   uuid NOT NULL REFERENCES grants,
    rotated_at timestamptz,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON refresh_tokens (expires_at);

CREATE TABLE replicas (
    id      uuid PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- Tells every replica whose cached grants and logins to drop.
CREATE TABLE changes (
    xid     xid8 NOT NULL DEFAULT pg_current_xact_id(),
    user_id uuid NOT NULL,
    at      timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON changes (xid);

-- The trigger's argument names the column that holds the user.
CREATE FUNCTION announce_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (user_id) VALUES ((to_jsonb(OLD) ->> TG_ARGV[0])::uuid);
    RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER UPDATE OF egress ON users
    FOR EACH ROW EXECUTE FUNCTION announce_change('id');
CREATE TRIGGER announce AFTER UPDATE OR DELETE ON logins
    FOR EACH ROW EXECUTE FUNCTION announce_change('user_id');
CREATE TRIGGER announce AFTER UPDATE OF revoked_at, may_trade OR DELETE ON grants
    FOR EACH ROW EXECUTE FUNCTION announce_change('user_id');
