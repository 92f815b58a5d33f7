-- Each filter of the journal, and each rule of discipline, reads only the rows that it needs.
DROP INDEX journal_user_id_id_idx;
CREATE INDEX ON journal (user_id, at, id);
CREATE INDEX ON journal (user_id, kind, at, id);
CREATE INDEX ON journal USING gin (contract);
CREATE INDEX ON journal USING gin ((entry -> 'tags'));
CREATE INDEX ON order_writes (user_id, (terms ->> 'account_id'), created_at) WHERE terms -> 'change' ? 'place';
