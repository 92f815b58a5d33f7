//! When the entries that asked for a stop are looked at. All of an account's resting entries share one read.

use std::collections::HashMap;

use chrono::{DurationRound, TimeDelta};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::iter;

use super::stops::{LOOK_EVERY, LOOK_LEASE, stopped};
use crate::audit::Origin;
use crate::broker::Session;
use crate::db::{PATIENCE, within};
use crate::domain::futures::{AccountId, Order};
use crate::domain::ids::UserId;
use crate::domain::write::WriteState;
use crate::trading::ledger::Leg;
use crate::trading::{Asker, TradeError, Trading};

const ACCOUNTS_AT_ONCE: usize = 8;

impl Trading {
    /// One round over the entries that are due. Each falls to one process.
    pub async fn watch_stops(&self) -> Result<(), TradeError> {
        let now = self.base.clock.now();
        let apps: Vec<&str> = self.logins.apps().iter().map(|app| &*app.id).collect();
        let query = sqlx::query_as(
            "UPDATE stop_duties SET next_look_at = $2 FROM order_writes w, order_requests r
             WHERE w.tag = stop_duties.tag AND r.id = w.request_id AND r.app_id = ANY($3) AND stop_duties.next_look_at <= $1
             RETURNING w.user_id, r.app_id, (w.terms ->> 'account_id')::int, w.request_id",
        );
        let due: Vec<(UserId, String, AccountId, String)> =
            within(PATIENCE, query.bind(now).bind(now + LOOK_LEASE).bind(apps).fetch_all(&self.base.pool))
                .await?;
        let mut accounts = HashMap::<_, Vec<_>>::new();
        for (user, app, account, request_id) in due {
            accounts.entry((user, app, account)).or_default().push(request_id);
        }
        let looks = iter(accounts).map(|((user, _, account), ids)| self.watch_account(user, account, ids));
        looks.buffer_unordered(ACCOUNTS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn watch_account(
        &self,
        user: UserId,
        account: AccountId,
        ids: Vec<String>,
    ) -> Result<(), TradeError> {
        let mut placed: Vec<(Asker, Leg)> = Vec::new();
        for id in &ids {
            let asker = self.asker_of(&self.request(user, id).await?).await?;
            let Some(leg) = self.legs_of(&[id]).await?.pop() else { continue };
            match (asker, leg.state) {
                (Some(asker), WriteState::Accepted) => placed.push((asker, leg)),
                (_, WriteState::Queued | WriteState::Sending) => {
                    self.look_again(&leg, Some(LOOK_EVERY)).await
                }
                (_, WriteState::Unknown) => {
                    self.look_again(&leg, self.wait_for_unlisted(&leg).map(|_| LOOK_EVERY)).await
                }
                _ => self.look_again(&leg, None).await,
            }
        }
        let Some((asker, _)) = placed.first() else { return Ok(()) };
        let read = |session: Session| async move { session.watched_orders(account).await };
        let working = self.logins.read(&self.visit(&asker.account).briefly(), read).await;
        let mut looks = Vec::new();
        for (asker, leg) in &placed {
            match &working {
                Ok(orders) if !rests_covered(leg, orders) => {
                    looks.push(self.see_to_stop(asker, leg, Origin::new(&self.base.clock, None)))
                }
                _ => self.look_again(leg, Some(LOOK_EVERY)).await,
            }
        }
        join_all(looks).await;
        Ok(())
    }

    /// An entry that the broker does not list is looked for often at first, then seldom, and for a day.
    pub(super) fn wait_for_unlisted(&self, leg: &Leg) -> Option<TimeDelta> {
        let age = self.base.clock.now() - leg.sent_at?;
        (age < TimeDelta::days(1)).then_some(if age < LOOK_LEASE { LOOK_EVERY } else { LOOK_LEASE })
    }

    /// With no wait, the duty ends. If this fails, the lease runs out and the entry is looked at again.
    pub(super) async fn look_again(&self, leg: &Leg, wait: Option<TimeDelta>) {
        let query = match wait.map(|wait| self.base.clock.now() + wait) {
            // On a common beat, so that an account's entries fall due together.
            Some(due) => sqlx::query("UPDATE stop_duties SET next_look_at = $2 WHERE tag = $1")
                .bind(&leg.tag)
                .bind(due.duration_trunc(LOOK_EVERY).unwrap_or(due)),
            None => sqlx::query("DELETE FROM stop_duties WHERE tag = $1").bind(&leg.tag),
        };
        _ = within(PATIENCE, query.execute(&self.base.pool)).await;
    }
}

/// Whether the entry is still working, with a stop for whatever it has filled.
fn rests_covered(leg: &Leg, working: &[Order]) -> bool {
    working.iter().find(|order| Some(order.id.to_string()) == leg.broker_id).is_some_and(|entry| {
        stopped(working.iter().filter(|order| order.parent_order_id == Some(entry.id))) >= entry.filled()
    })
}
