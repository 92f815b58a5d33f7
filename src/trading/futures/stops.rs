//! An entry is never left without the stop that it asked for. The duty is stored with the entry, so it outlives
//! the call and the process.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::Instruction;
use super::rules::CLOCK_SLACK;
use crate::audit::Origin;
use crate::broker::{BrokerError, Session};
use crate::domain::futures::write::{Change, FuturesWrite, Prices};
use crate::domain::futures::{AccountId, Order, net_position};
use crate::domain::ids::UserId;
use crate::domain::write::WriteState;
use crate::trading::ledger::Leg;
use crate::trading::{Asker, TradeError, Trading};

/// Keeps other processes off an entry while one looks at it.
pub const LOOK_LEASE: TimeDelta = TimeDelta::seconds(30);
const LOOK_EVERY: TimeDelta = TimeDelta::seconds(3);
/// The broker's books lag behind one another, so a gap must show in this many looks.
const LOOKS: u32 = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// For this long after a fill, a position that does not show may be late and not closed.
const POSITION_LAG: TimeDelta = TimeDelta::seconds(10);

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
        let stopped = |orders: &[Order]| -> i64 {
            orders.iter().filter(|order| order.kind.is_stop() && order.is_live()).map(Order::remaining).sum()
        };
        let mut legs: Vec<_> =
            orders.iter().filter(|order| order.parent_order_id == Some(entry.id)).cloned().collect();
        let open = entry.filled() - legs.iter().map(Order::filled).sum::<i64>();
        let bare = (open - stopped(&legs)).min(held - stopped(&orders));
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
    /// One round over the entries that are due. Each falls to one process.
    pub async fn watch_stops(&self) -> Result<(), TradeError> {
        let (now, pool) = (self.base.clock.now(), &self.base.pool);
        let apps: Vec<&str> = self.logins.apps().iter().map(|app| &*app.id).collect();
        let query = sqlx::query_as(
            "UPDATE stop_duties SET next_look_at = $2 FROM order_writes w, order_requests r
             WHERE w.tag = stop_duties.tag AND r.id = w.request_id AND r.app_id = ANY($3) AND stop_duties.next_look_at <= $1
             RETURNING w.user_id, w.request_id",
        );
        let due: Vec<(UserId, String)> =
            query.bind(now).bind(now + LOOK_LEASE).bind(apps).fetch_all(pool).await?;
        join_all(due.iter().map(|(user, id)| self.watch_stop(*user, id))).await.into_iter().collect()
    }

    async fn watch_stop(&self, user: UserId, request_id: &str) -> Result<(), TradeError> {
        let asker = self.asker_of(&self.request(user, request_id).await?).await?;
        let Some(leg) = self.legs_of(&[request_id]).await?.pop() else { return Ok(()) };
        let is_recent = leg.sent_at.is_some_and(|sent| self.base.clock.now() - sent < TimeDelta::days(1));
        match (asker, leg.state) {
            (Some(asker), WriteState::Accepted) => {
                _ = self.see_to_stop(&asker, &leg, Origin::new(&self.base.clock, None)).await
            }
            (_, WriteState::Queued | WriteState::Sending) => self.look_again(&leg, Some(LOOK_EVERY)).await,
            (_, WriteState::Unknown) if is_recent => self.look_again(&leg, Some(LOOK_EVERY)).await,
            _ => self.look_again(&leg, None).await,
        }
        Ok(())
    }

    /// Confirms the stop, widens it to what has filled, or closes what it does not cover.
    pub(super) async fn see_to_stop(&self, asker: &Asker, leg: &Leg, origin: Origin) -> Protection {
        let Some(account) = leg.futures().map(|write| write.account_id) else { return Protection::Unknown };
        let mut cover = None;
        for look in 0..LOOKS {
            tokio::time::sleep(BETWEEN_LOOKS * look.min(1)).await;
            let visit = self.visit(&asker.account);
            let Ok(read) = self.logins.read(&visit, |session| Cover::read(session, account, leg)).await
            else {
                cover = None;
                break;
            };
            cover = read;
            if cover.as_ref().and_then(Cover::protection).is_some_and(|seen| seen != Protection::Closed) {
                break;
            }
        }
        let (protection, again) = match cover {
            None => (Protection::Unknown, Some(LOOK_EVERY)),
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
        let stop = legs.iter().find(|leg| leg.kind.is_stop() && leg.is_live());
        if let Some(stop) = stop {
            let size = Some(stop.size + *bare as u32);
            if send(Change::Modify { order_id: stop.id, size, prices: Prices::default() }).await {
                return (Protection::Protected, Some(LOOK_EVERY));
            }
        }
        let is_withdrawn = !entry.is_working() || send(Change::Cancel { order_id: entry.id }).await;
        let size = (bare < held).then_some(*bare as u32);
        if !send(Change::Close { contract_id: entry.contract_id.clone(), size, held: None }).await {
            return (Protection::Unknown, Some(LOOK_LEASE));
        }
        for leg in legs.iter().filter(|_| stop.is_none()) {
            send(Change::Cancel { order_id: leg.id }).await;
        }
        (Protection::FlattenedStopUnconfirmed, (!is_withdrawn).then_some(LOOK_EVERY))
    }

    /// Says whether the broker accepted it.
    async fn send_for_stop(&self, mut instruction: Instruction) -> bool {
        let visit = self.visit(&instruction.asker.account);
        let sending = async {
            self.check_futures_switch(&visit.account.app, true)?;
            let verdict = self.prepare_futures(&visit, &mut instruction).await?;
            self.submit(&instruction, verdict).await
        };
        let is_accepted = sending.await.is_ok_and(|(leg, _)| leg.state == WriteState::Accepted);
        let kind = if matches!(instruction.write.change, Change::Close { .. }) { "exit" } else { "note" };
        let text = format!("{} {}.", instruction.reason.as_deref().unwrap_or_default(), instruction.write);
        self.note(&instruction, kind, &text, json!({"success": is_accepted})).await;
        is_accepted
    }

    /// With no wait, the duty ends. If this fails, the lease runs out and the entry is looked at again.
    async fn look_again(&self, leg: &Leg, wait: Option<TimeDelta>) {
        let query = match wait {
            Some(wait) => sqlx::query("UPDATE stop_duties SET next_look_at = $2 WHERE tag = $1")
                .bind(&leg.tag)
                .bind(self.base.clock.now() + wait),
            None => sqlx::query("DELETE FROM stop_duties WHERE tag = $1").bind(&leg.tag),
        };
        _ = query.execute(&self.base.pool).await;
    }
}
