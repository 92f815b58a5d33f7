//! Rate limits and pacing, shared between replicas through Redis.
//!
//! Both are the generic cell rate algorithm: a key remembers when its next turn is due. A limit refuses a
//! caller who is too far ahead of that schedule. Pacing books the next turn and waits for it.

mod local;
mod pacer;
mod shared;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use secrecy::SecretString;

use self::local::LocalSchedule;
pub use self::pacer::Pacer;
use self::shared::SharedSchedule;
use crate::db::replicas::Replicas;
use crate::telemetry::metrics;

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
        let due_in = match self.book_shared(key, turn).await {
            Some(due_in) => due_in,
            None => self.local.book(key, turn),
        };
        turn.judge(due_in).map(drop).inspect_err(|_| metrics::get().note_refusal(key))
    }

    /// Nothing if no Redis is configured.
    pub async fn redis_answers(&self) -> Option<bool> {
        let turn = Turn { interval: Duration::ZERO, horizon: Duration::ZERO };
        Some(self.shared.as_ref()?.book("probe", turn).await.is_some())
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
