-- Each process writes its own gapless stream, so replicas never queue on one lock.
CREATE TABLE audit_streams (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    opened_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE audit_log (
    stream         bigint NOT NULL,
    seq            bigint NOT NULL,
    at             timestamptz NOT NULL,
    latency_us     integer,
    count          integer NOT NULL,
    user_id        uuid,
    grant_id       uuid,
    correlation_id text COLLATE "C" NOT NULL,
    kind           text NOT NULL,
    salt           bytea NOT NULL,
    client_id      text,
    source         text,
    tool           text NOT NULL,
    -- JSON kept as text, so that its bytes stay as they were written.
    arguments      text NOT NULL,
    outcome        text NOT NULL,
    result_digest  bytea,
    egress         text,
    request_id     text,
    order_id       text,
    PRIMARY KEY (stream, seq, at)
) PARTITION BY RANGE (at);
CREATE INDEX ON audit_log (user_id, at);
CREATE INDEX ON audit_log (correlation_id);
CREATE INDEX ON audit_log (request_id) WHERE request_id IS NOT NULL;
CREATE INDEX ON audit_log (order_id) WHERE order_id IS NOT NULL;

CREATE FUNCTION audit_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is write-once: % is refused', TG_TABLE_NAME, TG_OP;
END $$;

CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_streams
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();

-- Runs as the owner, so the insert-only role can always have the month (UTC) that it needs.
CREATE FUNCTION audit_ensure_partition(moment timestamptz) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    month_start timestamptz := date_trunc('month', moment);
    partition_name text := 'audit_log_' || to_char(month_start, 'YYYY_MM');
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(partition_name));
    IF EXISTS (SELECT FROM pg_tables WHERE schemaname = 'public' AND tablename = partition_name) THEN
        RETURN;
    END IF;
    -- Attaching, unlike CREATE ... PARTITION OF, does not wait for readers.
    EXECUTE format('CREATE TABLE %I (LIKE audit_log)', partition_name);
    EXECUTE format('CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON %I
                    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change()', partition_name);
    EXECUTE format('ALTER TABLE audit_log ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                   partition_name, month_start, month_start + interval '1 month');
END $$;
REVOKE ALL ON FUNCTION audit_ensure_partition FROM PUBLIC;
