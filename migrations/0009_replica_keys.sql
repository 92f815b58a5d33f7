-- Who each replica is, and the master keys that it holds, the one that seals first. Both stay null for a
-- replica of an earlier release.
ALTER TABLE replicas ADD name text, ADD master_keys text[];
