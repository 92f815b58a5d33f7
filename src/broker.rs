//! Brokers' APIs. Wire types stay in here; domain types come out.

mod app;
mod body;
mod bulkhead;
mod error;
mod health;
pub mod kite;
mod login;
mod measures;
mod permit;
mod profile;
pub mod projectx;
mod rows;
mod sign_in;

use std::sync::Arc;

use secrecy::SecretString;
use tokio::time::Instant;

pub use self::app::{BrokerApp, Budget, OrderRates};
pub use self::error::BrokerError;
pub use self::health::Health;
pub use self::login::{BrokerLogin, canonical_user_id, is_user_id};
pub use self::permit::{Permit, Sent};
pub use self::profile::{LoginStyle, Profile, Support};
use crate::domain::ids::UserId;
use crate::egress::Route;

/// All that is needed to speak to the broker for one user, until a deadline.
#[derive(Clone)]
pub struct Session {
    pub app: Arc<BrokerApp>,
    pub user: UserId,
    pub token: Arc<SecretString>,
    pub route: Arc<Route>,
    pub deadline: Instant,
    /// On the way to a write, so it is not turned away when reads have filled the queue.
    pub is_urgent: bool,
}
