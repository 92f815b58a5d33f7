-- `problem` is why the last look could not do its work, and `failures` counts such looks in a row.
ALTER TABLE stop_duties ADD COLUMN failures integer NOT NULL DEFAULT 0, ADD COLUMN problem text;

-- Orders that are a position's stop or target, or that made one. Those are cancelled once the position is gone.
CREATE TABLE exit_duties (
    tag          text PRIMARY KEY REFERENCES order_writes (tag),
    next_look_at timestamptz NOT NULL,
    failures     integer NOT NULL DEFAULT 0,
    problem      text,
    -- The first of an unbroken run of looks that found the orders gone, or with nothing to protect.
    idle_since   timestamptz,
    -- Orders to cancel whatever the position, because we have closed the fill that they belong to.
    unwanted     bigint[] NOT NULL DEFAULT '{}'
);
