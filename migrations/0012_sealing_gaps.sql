-- Each run that began past a gap in its stream. The sealer goes on looking in the gap, since the row that it
-- jumped to may be forged, with the writer still behind it.
CREATE TABLE audit_jumps (
    stream bigint NOT NULL,
    seq    bigint NOT NULL,
    PRIMARY KEY (stream, seq),
    FOREIGN KEY (stream, seq) REFERENCES audit_runs (stream, first_seq)
);
INSERT INTO audit_jumps SELECT stream, first_seq FROM (
    SELECT stream, first_seq, lag(first_seq - 1 + count, 1, 0::bigint) OVER (PARTITION BY stream ORDER BY first_seq) AS sealed
    FROM audit_runs WHERE first_seq < 1::bigint << 62
) AS run WHERE first_seq - 1 > sealed;
INSERT INTO open_streams SELECT DISTINCT stream, 'epoch'::timestamptz FROM audit_jumps ON CONFLICT DO NOTHING;

CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_jumps
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();

-- The run of Postgres, and the table's file, in which the log was last found to extend the archive.
CREATE TABLE archive_checks (
    server text PRIMARY KEY
);
