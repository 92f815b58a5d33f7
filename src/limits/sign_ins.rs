//! Bounds the sign-ins that fail at a broker app. Anyone can bring a made-up code, and only the broker can tell,
//! at the cost of a request from the budget that its users share.
//!
//! Only failures are counted, so a crowd that signs in rightly is never refused. Each counts against its visitor,
//! and a stranger's also against one of two allowances for the whole app. Strangers who have failed lately share the
//! smaller, so they cannot use up the one that a new user needs.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};
use tokio::time::timeout;
use uuid::Uuid;

use super::user_locks::UserLocks;
use super::{Limits, Refused};
use crate::config::positive;
use crate::domain::ids::UserId;
use crate::telemetry::metrics;

const EACH_VISITOR: Allowance = Allowance { burst: 10, interval: Duration::from_secs(300) };
const FIRST_FAILURES: Allowance = Allowance { burst: 120, interval: Duration::from_secs(2) };
const REPEATED_FAILURES: Allowance = Allowance { burst: 10, interval: Duration::from_secs(6) };
/// A failure is counted when it ends, so an allowance can be passed by this many in each process.
const MAX_AT_ONCE: usize = 16;
const MAX_WAITING: usize = 512;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(8);

struct Allowance {
    burst: u32,
    interval: Duration,
}

#[derive(Clone, Copy)]
pub enum Visitor {
    /// Has signed in at the broker before.
    User(UserId),
    Stranger(Uuid),
}

pub struct SignInLimit {
    limits: Arc<Limits>,
    key: String,
    /// One attempt at a time, or a visitor could start many before the first had failed.
    visitors: UserLocks,
    at_once: Semaphore,
    waiting: Semaphore,
}

/// Leave to ask the broker once.
pub struct SignInAttempt<'a> {
    limit: &'a SignInLimit,
    visitor: Visitor,
    is_repeat: bool,
    _turn: (OwnedMutexGuard<()>, SemaphorePermit<'a>),
}

impl Visitor {
    /// Anyone can have a whole IPv6 /48 for nothing.
    pub fn at(source: Option<IpAddr>) -> Self {
        Self::Stranger(Uuid::from_u128(match source {
            Some(IpAddr::V4(address)) => address.to_bits().into(),
            Some(IpAddr::V6(address)) => address.to_bits() >> 80,
            None => 0,
        }))
    }

    pub fn id(self) -> Uuid {
        let (Self::User(id) | Self::Stranger(id)) = self;
        id
    }
}

impl SignInLimit {
    pub fn new(limits: Arc<Limits>, app_key: &str) -> Self {
        Self {
            limits,
            key: format!("sign_ins:{app_key}"),
            visitors: UserLocks::default(),
            at_once: Semaphore::new(MAX_AT_ONCE),
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    pub async fn begin(&self, visitor: Visitor) -> Result<SignInAttempt<'_>, Refused> {
        self.wait_for_turn(visitor).await.inspect_err(|_| metrics::get().note_refusal(&self.key))
    }

    /// Whether a failure may have an audit row of its own.
    pub async fn admits_audit_row(&self) -> bool {
        self.limits.admit_burst(&format!("rows:{}", self.key), positive(30), positive(6)).await.is_ok()
    }

    async fn wait_for_turn(&self, visitor: Visitor) -> Result<SignInAttempt<'_>, Refused> {
        let busy = Refused { retry_after: QUEUE_TIMEOUT };
        // Checked before the queue too, so that those who will be refused do not fill it.
        self.check(visitor).await?;
        let is_stranger = matches!(visitor, Visitor::Stranger(_));
        let _waiting = is_stranger.then(|| self.waiting.try_acquire()).transpose().map_err(|_| busy)?;
        let queueing = async {
            let alone = self.visitors.of(visitor.id()).lock_owned().await;
            (alone, self.at_once.acquire().await.expect("it is never closed"))
        };
        let _turn = timeout(QUEUE_TIMEOUT, queueing).await.map_err(|_| busy)?;
        Ok(SignInAttempt { limit: self, visitor, is_repeat: self.check(visitor).await?, _turn })
    }

    /// Says whether the visitor has failed lately.
    async fn check(&self, visitor: Visitor) -> Result<bool, Refused> {
        let own_backlog = self.limits.backlog(&self.key_of(visitor)).await;
        EACH_VISITOR.check(own_backlog)?;
        let is_repeat = !own_backlog.is_zero();
        if let Some((key, allowance)) = self.app_allowance(visitor, is_repeat) {
            allowance.check(self.limits.backlog(&key).await)?;
        }
        Ok(is_repeat)
    }

    fn key_of(&self, visitor: Visitor) -> String {
        format!("{}:{}", self.key, visitor.id().simple())
    }

    fn app_allowance(&self, visitor: Visitor, is_repeat: bool) -> Option<(String, Allowance)> {
        match (visitor, is_repeat) {
            (Visitor::User(_), _) => None,
            (Visitor::Stranger(_), true) => Some((format!("{}:repeated", self.key), REPEATED_FAILURES)),
            (Visitor::Stranger(_), false) => Some((format!("{}:first", self.key), FIRST_FAILURES)),
        }
    }
}

impl SignInAttempt<'_> {
    pub async fn count_failure(self) {
        let Self { limit, visitor, is_repeat, .. } = self;
        limit.limits.charge(&limit.key_of(visitor), EACH_VISITOR.interval).await;
        if let Some((key, allowance)) = limit.app_allowance(visitor, is_repeat) {
            limit.limits.charge(&key, allowance.interval).await;
        }
    }
}

impl Allowance {
    fn check(&self, backlog: Duration) -> Result<(), Refused> {
        let excess = backlog.saturating_sub(self.interval * (self.burst - 1));
        if excess.is_zero() { Ok(()) } else { Err(Refused { retry_after: excess }) }
    }
}
