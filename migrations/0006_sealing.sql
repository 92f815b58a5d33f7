-- The streams that may hold unsealed rows, none of which is older than `since`. A writer adds its stream here
-- and holds an advisory lock on it. The sealer removes a stream once it is sealed and nobody holds that lock.
CREATE TABLE open_streams (
    stream bigint PRIMARY KEY,
    since  timestamptz NOT NULL
);
INSERT INTO open_streams SELECT id, 'epoch' FROM audit_streams;

-- Consecutive rows of one stream, their place in the Merkle tree, and their leaf hashes end to end.
CREATE TABLE audit_runs (
    first_index bigint PRIMARY KEY,
    stream      bigint NOT NULL,
    first_seq   bigint NOT NULL,
    earliest    timestamptz NOT NULL,
    latest      timestamptz NOT NULL,
    count       integer NOT NULL CHECK (count > 0),
    hashes      bytea NOT NULL CHECK (length(hashes) = 32 * count),
    -- The length of the records, by which readers bound their memory.
    bytes       integer NOT NULL,
    UNIQUE (stream, first_seq)
);
-- Uncompressed, so that a slice is read without the rest.
ALTER TABLE audit_runs ALTER hashes SET STORAGE EXTERNAL;

-- The roots of full subtrees of 256 leaves and more. Smaller ones are computed from the runs.
CREATE TABLE audit_subtrees (
    first_index bigint NOT NULL,
    level       integer NOT NULL,
    hash        bytea NOT NULL,
    PRIMARY KEY (level, first_index)
);

-- Each extends the one numbered before it, so of two sealers that start from the same one, only one commits.
CREATE TABLE audit_checkpoints (
    number bigint PRIMARY KEY,
    size   bigint NOT NULL,
    note   text NOT NULL
);
CREATE INDEX ON audit_checkpoints (size, number);

-- The public half of every key that has signed, kept after the private half is gone.
CREATE TABLE audit_keys (
    public_key text PRIMARY KEY,
    added_at   timestamptz NOT NULL DEFAULT now()
);

CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_runs
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_subtrees
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_checkpoints
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
CREATE TRIGGER write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_keys
    FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
