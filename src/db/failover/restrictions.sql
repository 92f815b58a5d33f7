-- Applies a batch of lost restrictions. When two replicas bring the same one, only the first finds it new.
WITH lost AS (
    INSERT INTO restrictions (id, at, table_name, fields)
    SELECT id, at, table_name, fields FROM jsonb_populate_recordset(NULL::restrictions, $1)
    ON CONFLICT DO NOTHING
    RETURNING table_name, fields
), halted AS (
    INSERT INTO halts (user_id, client_id, reduce_only, reason, staff, created_at)
    SELECT DISTINCT was.user_id, was.client_id, was.reduce_only, was.reason, was.staff, was.created_at
    FROM lost, jsonb_populate_record(NULL::halts, CASE table_name WHEN 'halts' THEN fields END) AS was
    WHERE table_name = 'halts' AND (was.user_id IS NULL OR was.user_id IN (SELECT id FROM users))
), revoked_grants AS (
    -- The reason makes the sweep write the revocation's audit record, which was lost too.
    UPDATE grants SET revoked_at = was.revoked_at, unrecorded_reason = was.unrecorded_reason, sealed_refresh_token = NULL
    FROM lost, jsonb_populate_record(NULL::grants, CASE table_name WHEN 'grants' THEN fields END) AS was
    WHERE grants.id = was.id AND grants.revoked_at IS NULL
), barred_clients AS (
    UPDATE clients SET barred_at = was.barred_at, expires_at = NULL
    FROM lost, jsonb_populate_record(NULL::clients, CASE table_name WHEN 'clients' THEN fields END) AS was
    WHERE clients.id = was.id AND clients.barred_at IS NULL
    RETURNING clients.id
), announced AS (
    INSERT INTO changes (user_id)
    SELECT DISTINCT user_id FROM grants WHERE client_id IN (SELECT id FROM barred_clients) AND revoked_at IS NULL
), revoked_keys AS (
    UPDATE staff_keys SET revoked_at = was.revoked_at
    FROM lost, jsonb_populate_record(NULL::staff_keys, CASE table_name WHEN 'staff_keys' THEN fields END) AS was
    WHERE staff_keys.name = was.name AND staff_keys.revoked_at IS NULL
), blocked AS (
    INSERT INTO user_blocks
    SELECT was.* FROM lost, jsonb_populate_record(NULL::user_blocks, CASE table_name WHEN 'user_blocks' THEN fields END) AS was
    WHERE table_name = 'user_blocks'
    ON CONFLICT DO NOTHING
), logged_out AS (
    DELETE FROM logins
    USING lost, jsonb_populate_record(NULL::logins, CASE table_name WHEN 'logins' THEN fields END) AS was
    WHERE (logins.user_id, logins.app_id) = (was.user_id, was.app_id) AND logins.signed_in_at <= was.signed_in_at
    RETURNING logins.user_id
)
DELETE FROM browser_sessions WHERE user_id IN (SELECT user_id FROM logged_out)
