//! The copy outside the database: numbered checkpoints, each with the segment of rows since the one before.
//! Nothing here overwrites or deletes.

mod store;

use std::pin::pin;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use sqlx::{PgConnection, PgPool};

use super::ledger::patiently;
use super::merkle::leaf_hash;
use super::note::{Checkpoint, LogId, PublicKey};
use super::proof::{Proven, Replay, Step};
use super::sealed::{self, Csv};
use super::stored_tree;
use crate::config::ArchiveConfig;

const SEGMENT_BYTES: usize = 4 << 20;
const CHECKPOINT: &str = "checkpoint";
const SEGMENT: &str = "jsonl";
const RESTORED: &str = "The database was restored from a backup, or the archive is another gateway's. \
    Sealing has stopped until `broker-mcp audit new-log` is run";

pub struct Archive {
    store: Box<dyn ObjectStore>,
}

impl Archive {
    /// Gives nothing if no archive is configured.
    pub fn open(config: &ArchiveConfig) -> Result<Option<Self>> {
        Ok(store::open(config).context("cannot open the archive")?.map(|store| Self { store }))
    }

    /// Oldest first.
    pub(super) async fn logs(&self) -> Result<Vec<LogId>> {
        let listed = self.store.list_with_delimiter(None).await.context("cannot read the archive")?;
        let folders = listed.common_prefixes.iter();
        let mut logs: Vec<_> = folders.filter_map(|folder| LogId::parse(folder.filename()?)).collect();
        logs.sort();
        Ok(logs)
    }

    /// Fails unless the database's log extends all that is archived. Gives the last archived checkpoint.
    pub(super) async fn check_not_ahead(
        &self,
        connection: &mut PgConnection,
        latest: Option<&Checkpoint>,
    ) -> Result<Option<(u64, Checkpoint)>> {
        for log in self.logs().await? {
            let is_known = latest.is_some_and(|latest| log == latest.log || log.number < latest.log.number);
            ensure!(
                is_known,
                "the archive holds the log {log}, which the database does not know. {RESTORED}"
            );
        }
        let Some(latest) = latest else { return Ok(None) };
        let Some(number) = self.last_number(latest.log).await? else { return Ok(None) };
        let archived = Checkpoint::unverified(&self.note(latest.log, number).await?)?;
        ensure!(
            archived.size <= latest.size
                && archived.describes(&stored_tree::tree_at(connection, archived.size).await?),
            "the archive holds {} records, which the database's {} do not extend. {RESTORED}",
            archived.size,
            latest.size
        );
        Ok(Some((number, archived)))
    }

    /// Adds what has been sealed since the last archived checkpoint.
    pub(super) async fn extend(&self, pool: &PgPool, keys: &[PublicKey]) -> Result<()> {
        let position = patiently(async {
            let mut connection = pool.acquire().await?;
            let (_, latest) =
                stored_tree::latest_checkpoint(&mut connection).await?.context("nothing is sealed")?;
            Ok((self.check_not_ahead(&mut connection, Some(&latest)).await?, latest))
        });
        let (mut last, Checkpoint { log, size: target, .. }) = position.await?;
        if let Some((number, checkpoint)) = &last {
            self.finish_segment(pool, log, *number, checkpoint).await?;
        }
        loop {
            let (number, start) = last.as_ref().map_or((1, 0), |(number, last)| (number + 1, last.size));
            let next = patiently(next_checkpoint(pool, start, keys)).await?;
            if last.is_some_and(|(_, last)| {
                next.size == last.size && (next.note == last.note || next.time < last.time)
            }) {
                return Ok(());
            }
            // The checkpoint goes first: it fixes where the segment ends, should another process have to write it.
            self.create(&path(log, number, CHECKPOINT), next.note.clone().into()).await?;
            self.write_segment(pool, log, number, start, &next).await?;
            if next.size >= target {
                return Ok(());
            }
            last = Some((number, next));
        }
    }

    /// Writes the last checkpoint's segment if a crash came between the two.
    async fn finish_segment(&self, pool: &PgPool, log: LogId, number: u64, end: &Checkpoint) -> Result<()> {
        match self.store.head(&path(log, number, SEGMENT)).await {
            Err(object_store::Error::NotFound { .. }) => {}
            found => return Ok(found.map(drop)?),
        }
        let start = match number {
            ..=1 => 0,
            _ => Checkpoint::unverified(&self.note(log, number - 1).await?)?.size,
        };
        self.write_segment(pool, log, number, start, end).await
    }

    async fn write_segment(
        &self,
        pool: &PgPool,
        log: LogId,
        number: u64,
        start: u64,
        end: &Checkpoint,
    ) -> Result<()> {
        let mut tree =
            patiently(async { stored_tree::tree_at(&mut *pool.acquire().await?, start).await }).await?;
        let (mut batches, mut parts) =
            (pin!(sealed::batches(pool, start..end.size, Csv::Without)), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            batch.steps.into_iter().try_for_each(|step| step.apply(&mut tree))?;
            parts.push(Bytes::from(batch.lines));
        }
        ensure!(end.describes(&tree), "the database's records from {start} on do not match their checkpoint");
        self.create(&path(log, number, SEGMENT), parts.into_iter().collect()).await
    }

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
        let mut proven = Vec::new();
        for log in logs {
            proven.push(self.verify_log(log, keys, earlier.filter(|earlier| earlier.log == log)).await?);
        }
        Ok(proven)
    }

    async fn verify_log(
        &self,
        log: LogId,
        keys: &[PublicKey],
        earlier: Option<&Checkpoint>,
    ) -> Result<Proven> {
        let (mut replay, mut latest) = (Replay::new(earlier), None);
        for number in 1..=self.last_number(log).await?.unwrap_or(0) {
            let checkpoint = Checkpoint::verified(&self.note(log, number).await?, keys);
            let checkpoint =
                checkpoint.with_context(|| format!("{} is bad", path(log, number, CHECKPOINT)))?;
            let (segment, start) = (path(log, number, SEGMENT), replay.tree.size());
            for line in self.read(&segment).await?.split_inclusive(|byte| *byte == b'\n') {
                replay.take(Step::Record(leaf_hash(line.strip_suffix(b"\n").unwrap_or(line))))?;
            }
            ensure!(
                checkpoint.describes(&replay.tree),
                "{segment}, which starts at record {start}, does not match its checkpoint"
            );
            latest = Some(checkpoint);
        }
        replay.finish(latest.with_context(|| format!("the archive has no checkpoint of the log {log}"))?)
    }

    /// Lists the folders of a thousand, and then only the last of them.
    async fn last_number(&self, log: LogId) -> Result<Option<u64>> {
        let mut folders =
            self.store.list_with_delimiter(Some(&log.to_string().into())).await?.common_prefixes;
        folders.sort();
        for folder in folders.iter().rev() {
            let objects = self.store.list_with_delimiter(Some(folder)).await?.objects;
            let number = |path: &Path| path.filename()?.split_once('.')?.0.parse::<u64>().ok();
            if let Some(last) = objects.iter().filter_map(|object| number(&object.location)).max() {
                return Ok(Some(last));
            }
        }
        Ok(None)
    }

    async fn note(&self, log: LogId, number: u64) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(&path(log, number, CHECKPOINT)).await?).into_owned())
    }

    async fn read(&self, path: &Path) -> Result<Bytes> {
        let read = async { self.store.get(path).await?.bytes().await };
        read.await.with_context(|| format!("cannot read {path} in the archive"))
    }

    async fn create(&self, path: &Path, contents: PutPayload) -> Result<()> {
        let created = self.store.put_opts(path, contents, PutMode::Create.into()).await;
        created.map(drop).with_context(|| format!("cannot create {path} in the archive"))
    }
}

fn path(log: LogId, number: u64, extension: &str) -> Path {
    format!("{log}/{:06}/{number:09}.{extension}", number / 1000).into()
}

/// The latest checkpoint within a segment's length of `start`, or else the first beyond it.
async fn next_checkpoint(pool: &PgPool, start: u64, keys: &[PublicKey]) -> Result<Checkpoint> {
    let note: String = sqlx::query_scalar(
        "SELECT note FROM audit_checkpoints
         WHERE size <= greatest($2, (SELECT min(size) FROM audit_checkpoints WHERE size > $1))
         ORDER BY size DESC, number DESC LIMIT 1",
    )
    .bind(start as i64)
    .bind(stored_tree::end_after(pool, start, SEGMENT_BYTES).await? as i64)
    .fetch_one(pool)
    .await?;
    // What goes into locked storage stays there, so a forged one must not.
    Checkpoint::verified(&note, keys).context("a checkpoint in the database is not ours")
}
