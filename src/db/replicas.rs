//! Counts the running processes, so that each knows its share of a budget when Redis cannot say.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use sqlx::PgPool;
use uuid::Uuid;

use super::{PATIENCE, within};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Replicas {
    pool: PgPool,
    id: Uuid,
    others: AtomicU32,
}

impl Replicas {
    pub fn new(pool: PgPool) -> Self {
        Self { pool, id: Uuid::new_v4(), others: AtomicU32::new(0) }
    }

    pub fn count(&self) -> u32 {
        self.others.load(Ordering::Relaxed) + 1
    }

    pub async fn heartbeat(&self) -> sqlx::Result<()> {
        let query = sqlx::query_scalar(
            "WITH beat AS (INSERT INTO replicas VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now())
             SELECT count(*) FROM replicas WHERE id <> $1 AND seen_at > now() - interval '5 seconds'",
        );
        let others: i64 = within(PATIENCE, query.bind(self.id).fetch_one(&self.pool)).await?;
        self.others.store(others as u32, Ordering::Relaxed);
        Ok(())
    }

    /// Also clears away processes that died without leaving.
    pub async fn leave(&self) -> sqlx::Result<()> {
        let query = sqlx::query("DELETE FROM replicas WHERE id = $1 OR seen_at < now() - interval '1 hour'");
        within(PATIENCE, query.bind(self.id).execute(&self.pool)).await.map(drop)
    }
}
