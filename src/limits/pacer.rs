//! Spends one of a broker's request budgets evenly, and fairly between users.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::user_locks::UserLocks;
use super::{Limits, Refused, Turn};
use crate::domain::ids::UserId;

pub struct Pacer {
    limits: Arc<Limits>,
    key: String,
    interval: Duration,
    /// A user holds one place in the line at a time, so a busy user cannot crowd out a quiet one.
    places: UserLocks,
}

impl Pacer {
    pub fn new(limits: Arc<Limits>, key: String, per_second: NonZeroU32) -> Self {
        // A tenth slower than allowed, because requests bunch up on their way to the broker.
        let interval = Duration::from_micros((1_100_000 / u64::from(per_second.get())).max(1));
        Self { limits, key, interval, places: UserLocks::default() }
    }

    /// Returns when `user` may send one request, or refuses if that would be after `latest`.
    pub async fn wait_for_turn(&self, user: UserId, latest: Instant) -> Result<(), Refused> {
        let place = self.places.of(user);
        let Ok(_in_line) = timeout_at(latest, place.lock()).await else {
            return Err(Refused { retry_after: self.interval * Arc::strong_count(&place) as u32 });
        };
        let turn =
            Turn { interval: self.interval, horizon: latest.saturating_duration_since(Instant::now()) };
        let wait = self.limits.reserve(&self.key, turn).await?;
        // The timer counts whole milliseconds, and would stretch a shorter wait.
        if wait >= Duration::from_millis(1) {
            sleep(wait).await;
        }
        Ok(())
    }
}
