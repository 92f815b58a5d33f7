-- Each broker's last good instrument list, as the broker sent it.
CREATE TABLE instrument_lists (
    broker       text PRIMARY KEY,
    attempted_at timestamptz NOT NULL,
    fetched_at   timestamptz,
    body         bytea
);
