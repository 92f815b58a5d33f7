//! Reads sealed rows back in the order of the log, each checked against the hash that it was sealed with.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{Stream, TryStreamExt, stream};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, Postgres, Row as _, Transaction};
use tokio_util::task::AbortOnDropHandle;

use super::ledger::patiently;
use super::merkle::{Hash, Subtree, cover, leaf_hash};
use super::proof::Step;
use super::row::{COLUMN_COUNT, COLUMNS, Row, csv_writer};
use super::stored_tree;
use crate::db::within;

pub const READ_PATIENCE: Duration = Duration::from_secs(30);
pub const BATCH_BYTES: usize = 1 << 20;
const BATCHES_AT_ONCE: usize = 3;

/// A stretch of the log.
pub struct Batch {
    /// Each row's hashed form, and a newline.
    pub lines: Vec<u8>,
    pub csv: Vec<u8>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Csv {
    With,
    Without,
}

/// Every row between two checkpoints.
pub fn batches(pool: &PgPool, range: Range<u64>, csv: Csv) -> impl Stream<Item = Result<Batch>> + use<> {
    let (pool, end) = (pool.clone(), range.end);
    let start_reading = move |start: u64| {
        let pool = pool.clone();
        async move {
            if start >= end {
                return Ok(None);
            }
            let stop =
                within(READ_PATIENCE, stored_tree::end_after(&pool, start, BATCH_BYTES)).await?.min(end);
            ensure!(stop > start, "the database has lost the hashes at record {start}");
            let reading = AbortOnDropHandle::new(tokio::spawn(patiently(read_range(pool, start..stop, csv))));
            Ok(Some((async { reading.await? }, stop)))
        }
    };
    stream::try_unfold(range.start, start_reading).try_buffered(BATCHES_AT_ONCE)
}

async fn read_range(pool: PgPool, range: Range<u64>, csv: Csv) -> Result<Batch> {
    let mut transaction = by_index(&pool).await?;
    let query = format!(
        "SELECT {COLUMNS}, run.first_index + log.seq - run.first_seq FROM audit_runs AS run, LATERAL (
             SELECT * FROM audit_log WHERE stream = run.stream AND at BETWEEN run.earliest AND run.latest
                 AND seq >= run.first_seq AND seq < run.first_seq + least($2 - run.first_index, run.count)
             OFFSET 0
         ) AS log
         WHERE run.first_index >= $1 AND run.first_index < $2"
    );
    let query = sqlx::query(AssertSqlSafe(query)).bind(range.start as i64).bind(range.end as i64);
    let rows = query.fetch_all(&mut *transaction).await?.into_iter().map(|row| Ok((index_of(&row)?, row)));
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    rows.sort_by_key(|(index, _)| *index);
    let batch = Batch::of(&mut transaction, range, rows, csv, true).await?;
    transaction.commit().await?;
    Ok(batch)
}

/// The planner cannot know how short a run is, and would scan or compile for what a few index probes find.
pub async fn by_index(pool: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    let begin = "BEGIN READ ONLY; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off";
    pool.begin_with(begin).await
}

/// For a row whose index in the log follows its columns.
pub fn index_of(row: &PgRow) -> sqlx::Result<u64> {
    Ok(row.try_get_unchecked::<i64, _>(COLUMN_COUNT)? as u64)
}

impl Batch {
    /// `rows` are in order and within `range`. Unless they must be the whole of it, the rest is skipped over.
    pub async fn of(
        connection: &mut PgConnection,
        range: Range<u64>,
        rows: Vec<(u64, PgRow)>,
        csv: Csv,
        is_whole: bool,
    ) -> Result<Self> {
        let (mut subtrees, mut next) = (Vec::with_capacity(rows.len()), range.start);
        for (index, _) in &rows {
            subtrees.extend(cover(next..*index));
            subtrees.push(Subtree { first: *index, level: 0 });
            next = index + 1;
        }
        subtrees.extend(cover(next..range.end));
        let hashes = stored_tree::hashes(connection, &subtrees).await?;
        let render = move || Self::render(subtrees.into_iter().zip(hashes), &rows, csv, is_whole);
        tokio::task::spawn_blocking(render).await?
    }

    fn render(
        subtrees: impl Iterator<Item = (Subtree, Hash)>,
        rows: &[(u64, PgRow)],
        csv: Csv,
        is_whole: bool,
    ) -> Result<Self> {
        let (mut lines, mut table, mut steps) = (Vec::new(), csv_writer(Vec::new()), Vec::new());
        let mut rows = rows.iter().peekable();
        for (Subtree { first, level }, hash) in subtrees {
            let Some((_, found)) = rows.next_if(|(index, _)| *index == first) else {
                ensure!(!is_whole, "record {first} is missing from the database");
                steps.push(Step::Skip { level, hash });
                continue;
            };
            let row = Row::read(found).with_context(|| format!("record {first} cannot be read"))?;
            let (stream, seq, start) = (row.stream, row.seq, lines.len());
            row.write_line(&mut lines);
            ensure!(
                leaf_hash(&lines[start..]) == hash && rows.peek().is_none_or(|(index, _)| *index != first),
                "record {first} (stream {stream}, seq {seq}) was changed in the database after it was sealed"
            );
            lines.push(b'\n');
            if csv == Csv::With {
                row.write_csv(&mut table)?;
            }
            steps.push(Step::Record(hash));
        }
        Ok(Self { lines, csv: table.into_inner()?, steps })
    }
}
