CREATE INDEX ON changes (at);
