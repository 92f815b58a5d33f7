//! Which streams may still get rows, so that the sealer never has to look at the others.
//!
//! A writer's connection holds a shared lock on its stream. While that connection lives, a batch that the
//! writer gave up on may yet commit. Once the lock is free and the rows are sealed, the stream is closed.
//! `db::pooler` refuses a set-up that would lose the lock, and `unsealed` checks this list against the log.

use chrono::{DateTime, Utc};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Connection, FromRow, PgConnection, Postgres, Row};

/// The first half of each stream's advisory lock.
const STREAM_LOCKS: i32 = 6962;

/// No writer gets this far, and a row beyond it would overflow our sums.
pub const END_OF_STREAM: i64 = 1 << 62;
/// A row that no writer could have made is left for `verify` to name, so that it cannot stop the sealer.
pub const IS_SEALABLE: &str = "at < '10000-01-01'";

/// The `seq`s of an open stream that follow a sealed row: its end, or a gap that the sealer jumped.
#[derive(Clone, Copy, FromRow)]
pub struct Stretch {
    pub stream: i64,
    /// No unsealed row is older, so older partitions need no look.
    since: DateTime<Utc>,
    pub sealed: i64,
    below: i64,
}

/// Call before writing to `stream` on this connection, and before writing a row older than the last `since`.
pub async fn hold_open(connection: &mut PgConnection, stream: i64, since: DateTime<Utc>) -> sqlx::Result<()> {
    let lock = sqlx::query("SELECT pg_advisory_lock_shared($1, $2::int)").bind(STREAM_LOCKS).bind(stream);
    lock.execute(&mut *connection).await?;
    list(connection, stream, since).await
}

/// Has the sealer look in `stream`, back to `since`.
pub async fn list(connection: &mut PgConnection, stream: i64, since: DateTime<Utc>) -> sqlx::Result<()> {
    let list = sqlx::query(
        "INSERT INTO open_streams VALUES ($1, $2)
         ON CONFLICT (stream) DO UPDATE SET since = least(open_streams.since, $2)",
    );
    list.bind(stream).bind(since).execute(connection).await.map(drop)
}

pub async fn stretches(connection: &mut PgConnection) -> sqlx::Result<Vec<Stretch>> {
    sqlx::query_as(
        "SELECT stream, since, below, coalesce((
             SELECT first_seq - 1 + count FROM audit_runs WHERE stream = open.stream AND first_seq < below
             ORDER BY first_seq DESC LIMIT 1
         ), 0) AS sealed
         FROM open_streams AS open,
             LATERAL (SELECT seq FROM audit_jumps WHERE stream = open.stream UNION ALL SELECT $1) AS bound (below)
         ORDER BY stream",
    )
    .bind(END_OF_STREAM)
    .fetch_all(connection)
    .await
}

impl Stretch {
    pub fn holds(&self, stream: i64, seq: i64) -> bool {
        self.stream == stream && self.sealed < seq && seq < self.below
    }

    /// Selects `columns` of the rows that wait to be sealed.
    pub fn select(&self, columns: &str, rest: &str) -> Query<'static, Postgres, PgArguments> {
        let query = format!(
            "SELECT {columns} FROM audit_log AS log
             WHERE stream = $1 AND seq > $2 AND seq < $3 AND at >= $4 AND {IS_SEALABLE} {rest}"
        );
        sqlx::query(AssertSqlSafe(query))
            .bind(self.stream)
            .bind(self.sealed)
            .bind(self.below)
            .bind(self.since)
    }

    /// Counts the rows that wait to be sealed, and gives the last one's `seq`.
    pub async fn waiting(&self, connection: &mut PgConnection) -> sqlx::Result<(i64, Option<i64>)> {
        FromRow::from_row(&self.select("count(*), max(seq)", "").fetch_one(connection).await?)
    }

    pub async fn first_waiting(&self, connection: &mut PgConnection) -> sqlx::Result<Option<DateTime<Utc>>> {
        let first = self.select("at", "ORDER BY seq LIMIT 1").fetch_optional(connection).await?;
        first.map(|row| row.try_get(0)).transpose()
    }

    pub async fn close_if_abandoned(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        let lock = sqlx::query_scalar("SELECT pg_try_advisory_xact_lock($1, $2::int)");
        // Statements of their own, so that they see whatever was committed before the lock came free.
        if lock.bind(STREAM_LOCKS).bind(self.stream).fetch_one(&mut *transaction).await?
            && is_sealed(&mut transaction, self.stream).await?
        {
            let close = sqlx::query("DELETE FROM open_streams WHERE stream = $1");
            close.bind(self.stream).execute(&mut *transaction).await?;
        }
        transaction.commit().await
    }
}

async fn is_sealed(connection: &mut PgConnection, stream: i64) -> sqlx::Result<bool> {
    for stretch in stretches(connection).await? {
        if stretch.stream == stream && stretch.first_waiting(connection).await?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}
