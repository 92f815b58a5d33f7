//! Reads a user's account, afresh on every call.

mod margin;
mod risk;

use std::cmp::Reverse;
use std::sync::Arc;

pub use self::margin::MarginError;
pub use self::risk::Book;
use crate::domain::funds::Funds;
use crate::domain::gtt::Gtt;
use crate::domain::holdings::Holding;
use crate::domain::mutual_funds::{FundHolding, FundOrder, Sip};
use crate::domain::order_book::{Order, Trade};
use crate::domain::positions::Position;
use crate::domain::profile::UserProfile;
use crate::logins::{AccessError, Logins, Visit};
use crate::market::Market;

pub struct Portfolio {
    logins: Arc<Logins>,
    market: Arc<Market>,
}

impl Portfolio {
    pub fn new(logins: Arc<Logins>, market: Arc<Market>) -> Self {
        Self { logins, market }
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

    /// Today's, newest first.
    pub async fn orders(&self, visit: &Visit) -> Result<Vec<Order>, AccessError> {
        let mut orders = self.logins.read(visit, |session| async move { session.orders().await }).await?;
        orders.sort_by(|a, b| (b.placed_at, &b.order_id).cmp(&(a.placed_at, &a.order_id)));
        Ok(orders)
    }

    /// Oldest state first, and never empty.
    pub async fn order_history(&self, visit: &Visit, order_id: &str) -> Result<Vec<Order>, AccessError> {
        self.logins.read(visit, |session| async move { session.order_history(order_id).await }).await
    }

    pub async fn order_trades(&self, visit: &Visit, order_id: &str) -> Result<Vec<Trade>, AccessError> {
        self.logins.read(visit, |session| async move { session.order_trades(order_id).await }).await
    }

    /// Today's, newest first.
    pub async fn trades(&self, visit: &Visit) -> Result<Vec<Trade>, AccessError> {
        let mut trades = self.logins.read(visit, |session| async move { session.trades().await }).await?;
        trades.sort_by(|a, b| (b.filled_at, &b.trade_id).cmp(&(a.filled_at, &a.trade_id)));
        Ok(trades)
    }

    /// Active ones first, then newest first.
    pub async fn gtts(&self, visit: &Visit) -> Result<Vec<Gtt>, AccessError> {
        let mut gtts = self.logins.read(visit, |session| async move { session.gtts().await }).await?;
        gtts.sort_by(|a, b| (b.is_active(), b.created_at, &b.id).cmp(&(a.is_active(), a.created_at, &a.id)));
        Ok(gtts)
    }

    /// Largest cost first.
    pub async fn fund_holdings(&self, visit: &Visit) -> Result<Vec<FundHolding>, AccessError> {
        let mut rows =
            self.logins.read(visit, |session| async move { session.fund_holdings().await }).await?;
        rows.sort_by_cached_key(|row| (Reverse(row.invested()), row.tradingsymbol.clone()));
        Ok(rows)
    }

    /// Newest first.
    pub async fn fund_orders(&self, visit: &Visit) -> Result<Vec<FundOrder>, AccessError> {
        let mut rows = self.logins.read(visit, |session| async move { session.fund_orders().await }).await?;
        rows.sort_by_cached_key(|row| (Reverse(row.placed_at), row.order_id.clone()));
        Ok(rows)
    }

    /// Active ones first, by fund.
    pub async fn sips(&self, visit: &Visit) -> Result<Vec<Sip>, AccessError> {
        let mut sips = self.logins.read(visit, |session| async move { session.sips().await }).await?;
        sips.sort_by(|a, b| (!a.is_active(), &a.fund, &a.sip_id).cmp(&(!b.is_active(), &b.fund, &b.sip_id)));
        Ok(sips)
    }
}
