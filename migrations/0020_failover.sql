-- The cluster, timeline and copy of the tables that the gateway last served from. It has one row.
CREATE TABLE known_server (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    history     text NOT NULL
);

-- For the halt that the gateway makes itself: why commits may be lost. Only `admin recover` lifts it.
ALTER TABLE halts ADD lost_commits text;
CREATE UNIQUE INDEX ON halts ((true)) WHERE lost_commits IS NOT NULL AND lifted_at IS NULL;

CREATE INDEX ON order_requests (expires_at) WHERE state = 'pending';

-- Recent halts and revocations. Each replica keeps a copy, and applies again those that a failover lost.
CREATE TABLE restrictions (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    at         timestamptz NOT NULL DEFAULT clock_timestamp(),
    table_name text NOT NULL,
    fields     jsonb NOT NULL,
    xid        xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX ON restrictions (xid);
CREATE INDEX ON restrictions (at);

-- The trigger's arguments name the columns to keep, which must hold no secret. A user is named by the broker's id
-- too, since a failover may lose their row as well.
CREATE FUNCTION note_restriction() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    kept jsonb := (SELECT jsonb_object_agg(key, value)
        FROM jsonb_each(coalesce(to_jsonb(NEW), to_jsonb(OLD))) WHERE key = ANY (TG_ARGV));
    named jsonb := (SELECT jsonb_build_object('broker', broker, 'broker_user_id', broker_user_id)
        FROM users WHERE id = (kept ->> 'user_id')::uuid);
BEGIN
    INSERT INTO restrictions (table_name, fields) VALUES (TG_TABLE_NAME, kept || coalesce(named, '{}'));
    RETURN NULL;
END $$;

CREATE TRIGGER note AFTER INSERT ON halts FOR EACH ROW WHEN (NEW.lost_commits IS NULL)
    EXECUTE FUNCTION note_restriction('user_id', 'client_id', 'reduce_only', 'reason', 'staff', 'created_at');
-- A barred client's grants can be very many, and the bar alone ends them all.
CREATE TRIGGER note AFTER UPDATE OF revoked_at ON grants FOR EACH ROW
    WHEN (OLD.revoked_at IS NULL AND NEW.revoked_at IS NOT NULL AND NEW.unrecorded_reason IS DISTINCT FROM 'client_revoked')
    EXECUTE FUNCTION note_restriction('id', 'revoked_at', 'unrecorded_reason');
CREATE TRIGGER note AFTER UPDATE OF barred_at ON clients FOR EACH ROW
    WHEN (OLD.barred_at IS NULL AND NEW.barred_at IS NOT NULL)
    EXECUTE FUNCTION note_restriction('id', 'barred_at');
CREATE TRIGGER note AFTER UPDATE OF revoked_at ON staff_keys FOR EACH ROW
    WHEN (OLD.revoked_at IS NULL AND NEW.revoked_at IS NOT NULL)
    EXECUTE FUNCTION note_restriction('name', 'revoked_at');
CREATE TRIGGER note AFTER INSERT ON user_blocks FOR EACH ROW
    EXECUTE FUNCTION note_restriction('broker', 'broker_user_id', 'reason', 'staff', 'blocked_at');
CREATE TRIGGER note AFTER DELETE ON logins FOR EACH ROW
    EXECUTE FUNCTION note_restriction('user_id', 'app_id', 'signed_in_at');
