//! Which streams may still get rows, so that the sealer never has to look at the others.
//!
//! A writer's connection holds a shared lock on its stream. While that connection lives, a batch that the
//! writer gave up on may yet commit. Once the lock is free and the rows are sealed, the stream is closed.

use chrono::{DateTime, Utc};
use sqlx::{Connection, FromRow, PgConnection};

/// The first half of each stream's advisory lock.
const STREAM_LOCKS: i32 = 6962;

#[derive(Clone, Copy, FromRow)]
pub struct OpenStream {
    pub stream: i64,
    /// No unsealed row is older, so older partitions need no look.
    pub since: DateTime<Utc>,
    /// The last `seq` that is sealed.
    pub sealed: i64,
}

/// Call before writing to `stream` on this connection, and before writing a row older than the last `since`.
pub async fn hold_open(connection: &mut PgConnection, stream: i64, since: DateTime<Utc>) -> sqlx::Result<()> {
    let lock = sqlx::query("SELECT pg_advisory_lock_shared($1, $2::int)").bind(STREAM_LOCKS).bind(stream);
    lock.execute(&mut *connection).await?;
    let list = sqlx::query(
        "INSERT INTO open_streams VALUES ($1, $2)
         ON CONFLICT (stream) DO UPDATE SET since = least(open_streams.since, $2)",
    );
    list.bind(stream).bind(since).execute(connection).await.map(drop)
}

pub async fn open(connection: &mut PgConnection) -> sqlx::Result<Vec<OpenStream>> {
    sqlx::query_as(
        "SELECT stream, since, coalesce((
             SELECT first_seq + count - 1 FROM audit_runs WHERE stream = open.stream ORDER BY first_seq DESC LIMIT 1
         ), 0) AS sealed
         FROM open_streams AS open ORDER BY stream",
    )
    .fetch_all(connection)
    .await
}

impl OpenStream {
    /// Counts the rows that wait to be sealed, and gives the last one's `seq`.
    pub async fn waiting(&self, connection: &mut PgConnection) -> sqlx::Result<(i64, Option<i64>)> {
        sqlx::query_as("SELECT count(*), max(seq) FROM audit_log WHERE stream = $1 AND seq > $2 AND at >= $3")
            .bind(self.stream)
            .bind(self.sealed)
            .bind(self.since)
            .fetch_one(connection)
            .await
    }

    pub async fn first_waiting(&self, connection: &mut PgConnection) -> sqlx::Result<Option<DateTime<Utc>>> {
        let query =
            sqlx::query_scalar("SELECT at FROM audit_log WHERE stream = $1 AND seq = $2 + 1 AND at >= $3");
        query.bind(self.stream).bind(self.sealed).bind(self.since).fetch_optional(connection).await
    }

    pub async fn close_if_abandoned(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        let lock = sqlx::query_scalar("SELECT pg_try_advisory_xact_lock($1, $2::int)");
        if lock.bind(STREAM_LOCKS).bind(self.stream).fetch_one(&mut *transaction).await? {
            // A statement of its own, so that it sees whatever was committed before the lock came free.
            let close = sqlx::query(
                "DELETE FROM open_streams WHERE stream = $1 AND since = $3
                     AND NOT EXISTS (SELECT FROM audit_log WHERE stream = $1 AND seq > $2 AND at >= $3)",
            );
            close.bind(self.stream).bind(self.sealed).bind(self.since).execute(&mut *transaction).await?;
        }
        transaction.commit().await
    }
}
