ALTER TABLE grants
    -- Each access token carries this count, and so shows which refresh token its holder received.
    ADD rotations         integer NOT NULL DEFAULT 0,
    -- Why the grant was revoked, until the audit log has that.
    ADD unrecorded_reason text;
CREATE INDEX ON grants (revoked_at) WHERE unrecorded_reason IS NOT NULL;
CREATE INDEX ON grants (expires_at) WHERE sealed_refresh_token IS NOT NULL AND refreshed_at IS NULL;

-- Deleting a client looks for its grants, revoked ones too.
DROP INDEX grants_client_id_idx;
CREATE INDEX ON grants (client_id);

CREATE INDEX ON refresh_tokens (grant_id, rotated_at);
CREATE INDEX ON users (lower(broker_user_id));

CREATE INDEX ON authorization_codes (expires_at);
CREATE INDEX ON browser_sessions (expires_at);
CREATE INDEX ON sign_ins (expires_at);
CREATE INDEX ON used_assertions (expires_at);
