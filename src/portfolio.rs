//! Reads a user's account, afresh on every call.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::domain::funds::Funds;
use crate::domain::holdings::Holding;
use crate::domain::positions::Position;
use crate::domain::profile::UserProfile;
use crate::logins::{AccessError, Logins, Visit};

pub struct Portfolio {
    logins: Arc<Logins>,
}

impl Portfolio {
    pub fn new(logins: Arc<Logins>) -> Self {
        Self { logins }
    }

    pub async fn profile(&self, visit: &Visit) -> Result<UserProfile, AccessError> {
        self.logins.read(visit, |session| async move { session.profile().await }).await
    }

    pub async fn funds(&self, visit: &Visit) -> Result<Funds, AccessError> {
        self.logins.read(visit, |session| async move { session.funds().await }).await
    }

    /// Largest cost first: an order that moving prices cannot shuffle between pages.
    pub async fn holdings(&self, visit: &Visit) -> Result<Vec<Holding>, AccessError> {
        let mut holdings = self.logins.read(visit, |session| async move { session.holdings().await }).await?;
        holdings
            .sort_by_cached_key(|row| (Reverse(row.average_price.times(row.quantity())), row.key.clone()));
        Ok(holdings)
    }

    /// Open positions first, by name.
    pub async fn positions(&self, visit: &Visit) -> Result<Vec<Position>, AccessError> {
        let mut positions =
            self.logins.read(visit, |session| async move { session.positions().await }).await?;
        positions.sort_by(|a, b| (!a.is_open(), &a.key, &a.product).cmp(&(!b.is_open(), &b.key, &b.product)));
        Ok(positions)
    }
}
