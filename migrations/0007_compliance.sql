-- A revoked key keeps its row, so a name on record never passes to someone else.
CREATE TABLE staff_keys (
    name       text PRIMARY KEY,
    role       text NOT NULL CHECK (role IN ('compliance', 'operator')),
    key_hash   bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz
);

ALTER TABLE clients ADD barred_at timestamptz;
CREATE INDEX ON grants (client_id) WHERE revoked_at IS NULL;
CREATE INDEX ON audit_log (at) WHERE outcome LIKE 'guardrail\_%';

-- `migrate --reader` grants every view named compliance_*, so none may show a token, a key or a hash of one.

CREATE VIEW compliance_order_story AS
SELECT log.at, log.stream, log.seq, log.user_id, broker, broker_user_id, request_id, order_id, client_id,
    kind, tool AS step, outcome, source, log.egress,
    CASE WHEN kind = 'order' AND tool = 'send' THEN arguments::json ->> 'address' END AS egress_address,
    arguments::json AS details, correlation_id
FROM audit_log AS log JOIN users ON users.id = log.user_id
WHERE request_id IS NOT NULL;

CREATE VIEW compliance_access AS
SELECT grants.id AS grant_id, user_id, broker, broker_user_id, client_id, clients.name AS client_name,
    redirect_uri, may_trade, grants.created_at AS consented_at, grants.expires_at,
    coalesce(grants.revoked_at, clients.barred_at) AS revoked_at,
    disclosure_version, disclosures.text AS disclosure
FROM grants
    JOIN users ON users.id = user_id
    JOIN clients ON clients.id = client_id
    LEFT JOIN disclosures ON disclosures.version = disclosure_version;

-- Starts from days and users, so that a condition on either reads only those rows of the log, by index.
CREATE VIEW compliance_daily_activity AS
SELECT day, users.id AS user_id, broker, broker_user_id, calls, failed_calls, order_requests, writes_sent,
    peak_writes_per_second, peak_writes_per_minute
FROM (
    SELECT midnight::date AS day, midnight AT TIME ZONE 'Asia/Kolkata' AS starts,
        (midnight + interval '1 day') AT TIME ZONE 'Asia/Kolkata' AS ends
    FROM generate_series(
        (SELECT date_trunc('day', min(created_at) AT TIME ZONE 'Asia/Kolkata') FROM users),
        now() AT TIME ZONE 'Asia/Kolkata' + interval '1 day', interval '1 day') AS midnight
) AS days, users, LATERAL (
    SELECT coalesce(sum(count) FILTER (WHERE kind = 'call'), 0) AS calls,
        coalesce(sum(count) FILTER (WHERE kind = 'call' AND outcome <> 'ok'), 0) AS failed_calls,
        count(*) FILTER (WHERE kind = 'order' AND tool = 'request') AS order_requests
    FROM audit_log WHERE user_id = users.id AND at >= starts AND at < ends
) AS asked, LATERAL (
    SELECT count(*) AS writes_sent, coalesce(max(in_second), 0) AS peak_writes_per_second,
        coalesce(max(in_minute), 0) AS peak_writes_per_minute
    FROM (
        SELECT count(*) OVER (ORDER BY sent_at RANGE interval '0.999999 seconds' PRECEDING) AS in_second,
            count(*) OVER (ORDER BY sent_at RANGE interval '59.999999 seconds' PRECEDING) AS in_minute
        FROM order_writes
        WHERE user_id = users.id AND created_at >= starts - interval '1 day' AND created_at < ends
            AND sent_at >= starts AND sent_at < ends AND state <> 'not_sent'
    ) AS windows
) AS sent
WHERE calls + order_requests + writes_sent > 0;

CREATE VIEW compliance_refusals AS
SELECT log.at, log.user_id, broker, broker_user_id, client_id, outcome AS rule, tool AS step, request_id,
    arguments::json AS details, correlation_id
FROM audit_log AS log JOIN users ON users.id = log.user_id
WHERE outcome LIKE 'guardrail\_%';

CREATE VIEW compliance_orders AS
SELECT writes.created_at AS approved_at, sent_at, writes.user_id, broker, broker_user_id, client_id, request_id,
    leg, tag, terms ->> 'action' AS action, terms, writes.state AS outcome, broker_id AS order_id, message,
    writes.egress
FROM order_writes AS writes
    JOIN order_requests ON order_requests.id = request_id
    JOIN users ON users.id = writes.user_id;
