//! Rate limits and pacing, shared between replicas through Redis.
//!
//! Both are the generic cell rate algorithm: a key remembers when its next turn is due. A limit refuses a
//! caller who is too far ahead of that schedule. Pacing books the next turn and waits for it.

mod local;
mod pacer;
mod shared;
mod shares;
mod sign_ins;
mod user_locks;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use secrecy::SecretString;

use self::local::LocalSchedule;
pub use self::pacer::Pacer;
use self::shared::{PROBE_KEYS, SharedSchedule};
pub use self::shares::{Share, Shares};
pub use self::sign_ins::{SignInLimit, Visitor};
use crate::db::replicas::Replicas;
use crate::telemetry::metrics;

const MAX_BACKLOG: Duration = Duration::from_secs(86_400);

pub struct Limits {
    shared: Option<SharedSchedule>,
    local: LocalSchedule,
    replicas: Arc<Replicas>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused {
    pub retry_after: Duration,
}

/// A request for the next turn on a key.
#[derive(Clone, Copy)]
struct Turn {
    interval: Duration,
    /// Refuse, and book nothing, if the turn is further off than this.
    horizon: Duration,
}

impl Turn {
    /// Books nothing, and only learns how far off the next turn is.
    const PROBE: Self = Self { interval: Duration::ZERO, horizon: Duration::ZERO };

    /// One of `replicas` equal parts of the rate and of the burst. The burst is never less than one.
    fn divided_among(self, replicas: u32) -> Self {
        let interval = self.interval * replicas;
        Self { interval, horizon: (self.horizon + self.interval).saturating_sub(interval) }
    }

    /// Takes how far off the turn was when it was asked for.
    fn judge(self, due_in: Duration) -> Result<Duration, Refused> {
        if due_in <= self.horizon { Ok(due_in) } else { Err(Refused { retry_after: due_in - self.horizon }) }
    }
}

impl Limits {
    pub fn new(redis_url: Option<&SecretString>, replicas: Arc<Replicas>) -> Result<Self> {
        let shared = redis_url.map(SharedSchedule::connect).transpose()?;
        Ok(Self { shared, local: LocalSchedule::default(), replicas })
    }

    /// Admits a burst of `per_minute`, and then that many a minute.
    pub async fn admit(&self, key: &str, per_minute: NonZeroU32) -> Result<(), Refused> {
        self.admit_burst(key, per_minute, per_minute).await
    }

    pub async fn admit_burst(
        &self,
        key: &str,
        burst: NonZeroU32,
        per_minute: NonZeroU32,
    ) -> Result<(), Refused> {
        let interval = Duration::from_micros((60_000_000 / u64::from(per_minute.get())).max(1));
        let turn = Turn { interval, horizon: interval * (burst.get() - 1) };
        let (turn, due_in) = self.book(key, turn).await;
        turn.judge(due_in).map(drop).inspect_err(|_| metrics::get().note_refusal(key))
    }

    /// Nothing if no Redis is configured. It asks for two keys, which a cluster cannot serve together.
    pub async fn redis_answers(&self) -> Option<bool> {
        let shared = self.shared.as_ref()?;
        let [one, other] = PROBE_KEYS.map(|key| shared.book(key, Turn::PROBE));
        Some(matches!(tokio::join!(one, other), (Some(_), Some(_))))
    }

    /// A Redis that does not answer passes, since the gateway must start without it.
    pub async fn refuse_redis_cluster(&self) -> Result<()> {
        let Some(shared) = &self.shared else { return Ok(()) };
        ensure!(
            !shared.is_cluster().await,
            "`redis_url` names a Redis Cluster, which cannot count limits together: point it at a single Redis, \
             with cluster mode off"
        );
        Ok(())
    }

    /// How long it will take until all that was charged to this key is paid off.
    async fn backlog(&self, key: &str) -> Duration {
        self.book(key, Turn::PROBE).await.1
    }

    /// Counts something that has happened already, and so cannot be refused.
    async fn charge(&self, key: &str, interval: Duration) {
        self.book(key, Turn { interval, horizon: MAX_BACKLOG }).await;
    }

    /// Gives the turn that was asked for, and how far off it is. While Redis is down, that is this replica's part.
    async fn book(&self, key: &str, turn: Turn) -> (Turn, Duration) {
        if let Some(due_in) = self.book_shared(key, turn).await {
            return (turn, due_in);
        }
        let turn = if self.shared.is_some() { turn.divided_among(self.replicas.count()) } else { turn };
        (turn, self.local.book(key, turn))
    }

    /// Books a turn in a budget that all replicas spend together, and says how long to wait for it.
    async fn reserve(&self, key: &str, turn: Turn) -> Result<Duration, Refused> {
        let due_in = match self.book_shared(key, turn).await {
            Some(due_in) => due_in,
            None => self.local.book(key, Turn { interval: turn.interval * self.replicas.count(), ..turn }),
        };
        turn.judge(due_in)
    }

    async fn book_shared(&self, key: &str, turn: Turn) -> Option<Duration> {
        self.shared.as_ref()?.book(key, turn).await
    }
}
