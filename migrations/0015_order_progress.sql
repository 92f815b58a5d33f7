ALTER TABLE order_writes
    -- The ids of an order's slices, where the broker split it at the freeze limit.
    ADD slice_ids      text[] NOT NULL DEFAULT '{}',
    -- An accepted order's status, fill, price and reason, as last read from the broker.
    ADD progress       jsonb,
    ADD progress_at    timestamptz,
    -- When to read them next. Null once the order has ended or can no longer be found.
    ADD track_at       timestamptz,
    -- For a write that the approval covers only as a follow-up: the leg that it follows, and its kind.
    ADD follows        integer,
    ADD follow_up      text CHECK (follow_up IN ('cancel_stop', 'place_exit', 'cancel_exit', 'restore_stop', 'delete_gtt')),
    -- For an exit that takes a stop's place, or a GTT's deletion that waits for an exit: when to check next
    -- whether a follow-up is due.
    ADD follow_up_at   timestamptz,
    -- Such an exit did not fill, but other orders had closed or covered the position.
    ADD needs_no_stop  boolean NOT NULL DEFAULT false;
CREATE INDEX ON order_writes (track_at) WHERE track_at IS NOT NULL;
CREATE INDEX ON order_writes (follow_up_at) WHERE follow_up_at IS NOT NULL;

-- Orders that may still be in the broker's book.
UPDATE order_writes SET track_at = sent_at
WHERE state = 'accepted' AND sent_at > now() - interval '7 days'
    AND terms ->> 'action' IN ('place_order', 'modify_order', 'cancel_order', 'place_fund_order', 'cancel_fund_order');
