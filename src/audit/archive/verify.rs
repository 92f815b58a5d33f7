//! Checks the archive, with no database.

use anyhow::{Context, Result, bail, ensure};

use super::{Archive, CHECKPOINT, SEGMENT, partial_path, path};
use crate::audit::merkle::leaf_hash;
use crate::audit::note::{Checkpoint, LogId, PublicKey};
use crate::audit::proof::{Proven, Replay, Step};

impl Archive {
    /// Checks every log in the archive, oldest first. `earlier` is compared with the log that it names.
    pub async fn verify(&self, keys: &[PublicKey], earlier: Option<&Checkpoint>) -> Result<Vec<Proven>> {
        let logs = self.logs().await?;
        ensure!(!logs.is_empty(), "the archive is empty");
        if let Some(Checkpoint { log, .. }) = earlier {
            ensure!(
                logs.contains(log),
                "the archive lacks the log {log}, which the earlier checkpoint names"
            );
        }
        let (mut proven, mut losses) = (Vec::new(), Vec::new());
        for log in logs {
            let (found, first_lost) =
                self.verify_log(log, keys, earlier.filter(|earlier| earlier.log == log)).await?;
            let count = found.checkpoint.size - found.records;
            losses.extend(first_lost.map(|first| format!("{count} of the log {log}, first record {first}")));
            proven.push(found);
        }
        if !losses.is_empty() {
            bail!(
                "the archive has only the hashes of records that were changed or deleted: {}. \
                 All others are unchanged",
                losses.join("; ")
            );
        }
        Ok(proven)
    }

    /// Also gives the first record of which there is only the hash.
    async fn verify_log(
        &self,
        log: LogId,
        keys: &[PublicKey],
        earlier: Option<&Checkpoint>,
    ) -> Result<(Proven, Option<u64>)> {
        let (mut replay, mut latest, mut first_lost) = (Replay::new(earlier), None, None);
        let partial = self.partial_numbers(log).await?;
        for number in 1..=self.last_number(log).await?.unwrap_or(0) {
            let checkpoint = Checkpoint::verified(&self.note(log, number).await?, keys);
            let checkpoint =
                checkpoint.with_context(|| format!("{} is bad", path(log, number, CHECKPOINT)))?;
            let (whole, start) = (path(log, number, SEGMENT), replay.tree.size());
            let is_partial = partial.contains(&number) && !self.has(&whole).await?;
            let segment = if is_partial { partial_path(log, number) } else { whole };
            for line in self.read(&segment).await?.split_inclusive(|byte| *byte == b'\n') {
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                let step = match is_partial.then(|| Step::parse(line)).flatten() {
                    Some(skip @ Step::Skip { .. }) => {
                        first_lost.get_or_insert(replay.tree.size());
                        skip
                    }
                    _ => Step::Record(leaf_hash(line)),
                };
                replay.take(step)?;
            }
            ensure!(
                checkpoint.describes(&replay.tree),
                "{segment}, which starts at record {start}, does not match its checkpoint"
            );
            latest = Some(checkpoint);
        }
        let latest = latest.with_context(|| format!("the archive has no checkpoint of the log {log}"))?;
        Ok((replay.finish(latest)?, first_lost))
    }
}
