-- By the broker's id, so that a block can come before the user's first sign-in.
CREATE TABLE user_blocks (
    broker         text NOT NULL,
    broker_user_id text NOT NULL,
    reason         text NOT NULL,
    staff          text NOT NULL,
    blocked_at     timestamptz NOT NULL,
    PRIMARY KEY (broker_user_id, broker)
);

-- Null for a user who is not blocked.
CREATE FUNCTION blocked_since(wanted uuid) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT blocked_at FROM users JOIN user_blocks USING (broker, broker_user_id) WHERE id = wanted);
END $$;

-- India's date. A futures day starts at 17:00 in Chicago, and is named for the date on which it ends.
CREATE FUNCTION trading_day(terms jsonb, sent_at timestamptz) RETURNS date LANGUAGE sql IMMUTABLE
RETURN CASE WHEN terms ->> 'action' = 'futures'
    THEN (sent_at AT TIME ZONE 'America/Chicago' + interval '7 hours')::date
    ELSE (sent_at AT TIME ZONE 'Asia/Kolkata')::date END;
CREATE INDEX ON order_writes (trading_day(terms, sent_at), user_id);

-- The latest comparison of each user's day with the broker's book, which the broker does not keep.
CREATE TABLE book_comparisons (
    user_id       uuid NOT NULL REFERENCES users,
    day           date NOT NULL,
    -- Later than compared_at while a try is under way, and after one has failed.
    tried_at      timestamptz NOT NULL,
    failure       text,
    compared_at   timestamptz,
    discrepancies integer,
    orders        jsonb,
    -- Our tags: those that the book's orders lack, and those that several of them carry.
    missing_tags  text[],
    repeated_tags text[],
    PRIMARY KEY (day, user_id)
);

-- Starts from the orders, so that a day which was never compared shows too.
CREATE VIEW compliance_reconciliations AS
SELECT day, user_id, broker, broker_user_id, writes_sent, last_sent_at,
    CASE WHEN discrepancies > 0 THEN 'discrepancies'
        WHEN compared_at >= last_sent_at THEN 'agrees'
        ELSE 'not_compared' END AS status,
    compared_at, discrepancies, orders, tried_at, failure
FROM (
    SELECT day, user_id, count(sent_at) AS writes_sent, max(sent_at) AS last_sent_at
    FROM (
        SELECT trading_day(terms, sent_at) AS day, user_id, sent_at FROM order_writes
        WHERE sent_at IS NOT NULL AND state <> 'not_sent'
            AND terms ->> 'action' IN ('place_order', 'modify_order', 'cancel_order', 'futures')
        -- After a restore, the broker may list orders of a user for whom we have none.
        UNION ALL SELECT day, user_id, NULL FROM book_comparisons WHERE discrepancies > 0
    ) AS activity
    GROUP BY day, user_id
) AS traders
    JOIN users ON users.id = user_id
    LEFT JOIN book_comparisons USING (day, user_id);
