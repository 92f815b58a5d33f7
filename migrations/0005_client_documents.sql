-- A client whose id is a URL has a row too: the last good copy of its document, or of our built-in record.
ALTER TABLE clients
    ADD needs_assertion boolean NOT NULL DEFAULT false,
    ADD fetched_at      timestamptz,
    ADD fresh_until     timestamptz,
    ADD jwks_uri        text,
    -- The last good copy of its public keys.
    ADD jwks            text,
    ADD jwks_tried_at   timestamptz;

CREATE TABLE used_assertions (
    client_id  text NOT NULL,
    jti_hash   bytea NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (client_id, jti_hash)
);

-- Names the log lines of the sign-in that made the grant.
ALTER TABLE grants ADD sign_in text NOT NULL DEFAULT '';
