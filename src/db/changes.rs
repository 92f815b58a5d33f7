//! Lets a replica cache a user's grants and login, yet honour a change made anywhere within a second.
//!
//! Triggers note each changed user in `changes`. Every replica polls that table and moves the user's epoch on.
//! A cached value counts only while its epoch stands and the last poll is recent, so a replica that has lost
//! Postgres stops trusting its caches.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use moka::future::Cache;
use parking_lot::Mutex;
use sqlx::PgPool;

use super::{PATIENCE, within};
use crate::domain::ids::UserId;

pub const POLL_INTERVAL: Duration = Duration::from_millis(200);
const TRUSTED_FOR: Duration = Duration::from_millis(800);
/// Users share epochs, which costs only a needless reload.
const EPOCHS: usize = 1 << 14;

pub struct Changes {
    pool: PgPool,
    epochs: Box<[AtomicU64]>,
    last_poll: Mutex<Option<Poll>>,
    is_cut_off: AtomicBool,
}

struct Poll {
    started: Instant,
    snapshot: String,
}

/// Taken before a read from Postgres, so that a change during the read still spoils what was read.
#[derive(Clone, Copy)]
pub struct Stamp {
    user: UserId,
    epoch: u64,
}

impl Changes {
    pub fn new(pool: PgPool) -> Arc<Self> {
        let epochs = std::iter::repeat_with(AtomicU64::default).take(EPOCHS).collect();
        Arc::new(Self { pool, epochs, last_poll: Mutex::default(), is_cut_off: AtomicBool::new(false) })
    }

    pub fn stamp(&self, user: UserId) -> Stamp {
        Stamp { user, epoch: self.epoch(user).load(Ordering::SeqCst) }
    }

    /// Call after committing a change, so that this replica need not wait for the next poll.
    pub fn forget(&self, user: UserId) {
        self.epoch(user).fetch_add(1, Ordering::SeqCst);
    }

    pub async fn poll(&self) -> sqlx::Result<()> {
        let started = Instant::now();
        // After a long gap, the rows that we missed may have been swept.
        let recent = |poll: &&Poll| poll.started.elapsed() < Duration::from_secs(30);
        let previous = self.last_poll.lock().as_ref().filter(recent).map(|poll| poll.snapshot.clone());
        // Comparing snapshots finds a transaction that began early and committed late.
        let query = sqlx::query_as(
            "SELECT pg_current_snapshot()::text, ARRAY(
                 SELECT user_id FROM changes WHERE xid >= pg_snapshot_xmin($1::pg_snapshot)
                     AND NOT pg_visible_in_snapshot(xid, $1::pg_snapshot))",
        );
        let polled = within(PATIENCE, query.bind(&previous).fetch_one(&self.pool)).await;
        self.is_cut_off.store(matches!(polled, Err(sqlx::Error::PoolTimedOut)), Ordering::Relaxed);
        let (snapshot, users): (String, Vec<UserId>) = polled?;
        if previous.is_none() {
            self.epochs.iter().for_each(|epoch| _ = epoch.fetch_add(1, Ordering::SeqCst));
        }
        users.into_iter().for_each(|user| self.forget(user));
        *self.last_poll.lock() = Some(Poll { started, snapshot });
        Ok(())
    }

    /// Fails while the last poll got no answer, so that callers need not each wait to learn the same.
    pub fn check_reachable(&self) -> sqlx::Result<()> {
        if self.is_cut_off.load(Ordering::Relaxed) { Err(sqlx::Error::PoolTimedOut) } else { Ok(()) }
    }

    pub async fn sweep(&self) -> sqlx::Result<()> {
        let query = sqlx::query("DELETE FROM changes WHERE at < now() - interval '10 minutes'");
        within(PATIENCE, query.execute(&self.pool)).await.map(drop)
    }

    fn still_holds(&self, stamp: Stamp) -> bool {
        self.last_poll.lock().as_ref().is_some_and(|poll| poll.started.elapsed() < TRUSTED_FOR)
            && self.stamp(stamp.user).epoch == stamp.epoch
    }

    fn epoch(&self, user: UserId) -> &AtomicU64 {
        &self.epochs[user.as_u128() as usize % EPOCHS]
    }
}

/// A bounded cache of per-user rows that drops a value once its user has changed.
pub struct Watched<K, V> {
    changes: Arc<Changes>,
    entries: Cache<K, (Stamp, V)>,
}

impl<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Watched<K, V> {
    pub fn new(changes: Arc<Changes>) -> Self {
        let entries = Cache::builder().max_capacity(50_000).time_to_live(Duration::from_secs(600)).build();
        Self { changes, entries }
    }

    pub async fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (stamp, value) = self.entries.get(key).await?;
        self.changes.still_holds(stamp).then_some(value)
    }

    pub async fn insert(&self, key: K, stamp: Stamp, value: V) {
        self.entries.insert(key, (stamp, value)).await;
    }
}
