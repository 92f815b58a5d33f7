-- The broker's number for a refusal, where it has one.
ALTER TABLE order_writes ADD COLUMN broker_code smallint;

-- Entries whose stop has yet to be seen covering all that they fill.
CREATE TABLE stop_duties (
    tag          text PRIMARY KEY REFERENCES order_writes (tag),
    next_look_at timestamptz NOT NULL
);

CREATE TABLE journal (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     uuid NOT NULL REFERENCES users,
    at          timestamptz NOT NULL,
    kind        text NOT NULL,
    -- Every name of the entry's contract, in capitals: as written, the broker's id, and the root.
    contract    text[] NOT NULL,
    entry       jsonb NOT NULL
);
CREATE INDEX ON journal (user_id, id);

-- The balance less the day's fills, as first seen on each trading day.
CREATE TABLE opening_balances (
    user_id    uuid NOT NULL REFERENCES users,
    account_id integer NOT NULL,
    day        timestamptz NOT NULL,
    balance    jsonb NOT NULL,
    PRIMARY KEY (user_id, account_id, day)
);
