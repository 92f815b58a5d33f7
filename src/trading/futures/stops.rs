//! An entry is never left without the stop that it asked for. The duty is stored with the entry, so it outlives
//! the call and the process.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::FutureExt;
use serde::Serialize;
use serde_json::json;

use super::Instruction;
use super::exposure::POSITION_LAG;
use crate::audit::Origin;
use crate::broker::{BrokerError, Session};
use crate::domain::futures::write::{Change, FuturesWrite, Prices};
use crate::domain::futures::{AccountId, CLOCK_SLACK, Order, net_position};
use crate::domain::write::WriteState;
use crate::trading::ledger::Leg;
use crate::trading::{Asker, TradeError, Trading};

/// Keeps other processes off an entry while one looks at it.
pub const LOOK_LEASE: TimeDelta = TimeDelta::seconds(30);
pub const LOOK_EVERY: TimeDelta = TimeDelta::seconds(5);
/// The broker's books lag behind one another, so a gap must show in this many looks.
const LOOKS: u32 = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Protection {
    Protected,
    PendingFill,
    NotFilled,
    /// The position has been closed since.
    Closed,
    FlattenedStopUnconfirmed,
    Unknown,
}

struct Cover {
    entry: Order,
    /// The entry's legs that are still working.
    legs: Vec<Order>,
    held: i64,
    /// Contracts of this entry that no stop covers.
    bare: i64,
}

/// The contracts that the live stops among these orders would close.
pub fn stopped<'a>(orders: impl Iterator<Item = &'a Order>) -> i64 {
    orders.filter(|order| order.kind.is_stop() && order.is_live()).map(Order::remaining).sum()
}

impl Cover {
    async fn read(session: Session, account: AccountId, leg: &Leg) -> Result<Option<Self>, BrokerError> {
        let is_entry = |order: &Order| Some(order.id.to_string()) == leg.broker_id;
        let mut orders = session.working_orders(account).await?;
        if !orders.iter().any(is_entry) {
            let since = leg.sent_at.unwrap_or_default() - CLOCK_SLACK;
            orders = session.orders_around(account, since).await?;
        }
        let Some(entry) = orders.iter().find(|order| is_entry(order)).cloned() else { return Ok(None) };
        let positions =
            if entry.filled() == 0 { Vec::new() } else { session.futures_positions(account).await? };
        let held = (net_position(&positions, &entry.contract_id) * entry.side.sign()).max(0);
        orders.retain(|order| order.contract_id == entry.contract_id && order.side != entry.side);
        let mut legs: Vec<_> =
            orders.iter().filter(|order| order.parent_order_id == Some(entry.id)).cloned().collect();
        let open = entry.filled() - legs.iter().map(Order::filled).sum::<i64>();
        let bare = (open - stopped(legs.iter())).min(held - stopped(orders.iter()));
        legs.retain(Order::is_working);
        Ok(Some(Self { entry, legs, held, bare }))
    }

    fn is_fresh(&self, now: DateTime<Utc>) -> bool {
        now - self.entry.update_timestamp.unwrap_or(self.entry.creation_timestamp) < POSITION_LAG
    }

    /// Nothing while a stop is missing.
    fn protection(&self) -> Option<Protection> {
        match (self.entry.filled(), self.entry.is_working()) {
            (0, true) => Some(Protection::PendingFill),
            (0, false) => Some(Protection::NotFilled),
            _ if self.held == 0 => Some(Protection::Closed),
            _ => (self.bare <= 0).then_some(Protection::Protected),
        }
    }
}

impl Trading {
    /// Confirms the stop, widens it to what has filled, or closes what it does not cover.
    pub(super) async fn see_to_stop(&self, asker: &Asker, leg: &Leg, origin: Origin) -> Protection {
        let Some(account) = leg.futures().map(|write| write.account_id) else { return Protection::Unknown };
        let mut cover = None;
        for look in 0..LOOKS {
            tokio::time::sleep(BETWEEN_LOOKS * look.min(1)).await;
            let visit = self.visit(&asker.account);
            let Ok(read) = self.logins.read(&visit, |session| Cover::read(session, account, leg)).await
            else {
                self.look_again(leg, Some(LOOK_EVERY)).await;
                return Protection::Unknown;
            };
            cover = read;
            if cover.as_ref().and_then(Cover::protection).is_some_and(|seen| seen != Protection::Closed) {
                break;
            }
        }
        let (protection, again) = match cover {
            None => (Protection::Unknown, self.wait_for_unlisted(leg)),
            Some(cover) => match cover.protection() {
                Some(Protection::Closed) if cover.is_fresh(self.base.clock.now()) => {
                    (Protection::Closed, Some(LOOK_EVERY))
                }
                Some(protection) => (protection, cover.entry.is_working().then_some(LOOK_EVERY)),
                None => self.repair(asker, account, &cover, origin).await,
            },
        };
        self.look_again(leg, again).await;
        protection
    }

    /// Also says when to look again.
    async fn repair(
        &self,
        asker: &Asker,
        account_id: AccountId,
        cover: &Cover,
        origin: Origin,
    ) -> (Protection, Option<TimeDelta>) {
        let Cover { entry, legs, held, bare } = cover;
        let reason = Some(format!("The stop of entry {} did not cover what had filled.", entry.id));
        let send = |change| {
            let write = FuturesWrite { account_id, change };
            self.send_for_stop(Instruction {
                asker: asker.clone(),
                tool: "protect_entry",
                write,
                reason: reason.clone(),
                origin,
            })
        };
        let goes = |change| send(change).map(|state| state == Some(WriteState::Accepted));
        let resize = |leg: &Order, size: i64| Change::Modify {
            order_id: leg.id,
            size: Some(size as u32),
            prices: Prices::default(),
        };
        let stop = legs.iter().find(|leg| leg.kind.is_stop() && leg.is_live());
        if let Some(stop) = stop
            && goes(resize(stop, i64::from(stop.size) + bare)).await
        {
            return (Protection::Protected, Some(LOOK_EVERY));
        }
        let is_withdrawn = !entry.is_working() || goes(Change::Cancel { order_id: entry.id }).await;
        let size = (bare < held).then_some(*bare as u32);
        let closed = send(Change::Close { contract_id: entry.contract_id.clone(), size, held: None }).await;
        if !matches!(closed, Some(WriteState::Accepted | WriteState::Unknown)) {
            return (Protection::Unknown, Some(LOOK_LEASE));
        }
        // Only what the stop covers stays open, so a larger leg would open the opposite position.
        let kept = stop.map_or(0, Order::remaining);
        for leg in legs.iter().filter(|leg| leg.remaining() > kept) {
            if kept == 0 || !goes(resize(leg, leg.filled() + kept)).await {
                send(Change::Cancel { order_id: leg.id }).await;
            }
        }
        if closed == Some(WriteState::Unknown) {
            return (Protection::Unknown, Some(LOOK_LEASE));
        }
        // A broker may cancel a stop along with its target.
        (Protection::FlattenedStopUnconfirmed, (!is_withdrawn || kept > 0).then_some(LOOK_EVERY))
    }

    /// Nothing if the guardrails kept it from the broker.
    async fn send_for_stop(&self, mut instruction: Instruction) -> Option<WriteState> {
        let visit = self.visit(&instruction.asker.account);
        let sending = async {
            let admitted = self.admit(&visit, true, &mut instruction).await?;
            Ok::<_, TradeError>(self.dispatch(&instruction, &admitted).await?)
        };
        let state = sending.await.ok().map(|leg| leg.state);
        let kind = if matches!(instruction.write.change, Change::Close { .. }) { "exit" } else { "note" };
        let text = format!("{} {}.", instruction.reason.as_deref().unwrap_or_default(), instruction.write);
        self.note(&instruction, kind, &text, json!({"success": state == Some(WriteState::Accepted)})).await;
        state
    }
}
