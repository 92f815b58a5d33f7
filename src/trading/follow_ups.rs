//! Keeps a position protected when an exit takes the place of its stop.
//!
//! The stop is changed into the exit. If the broker refuses the change, the stop is cancelled and the exit is placed
//! as a new order. An exit that does not fill is cancelled, and once that is confirmed the stop is placed again for
//! what remains. Each step follows from the ledger and the broker's book, so any replica can take the next one.

use std::time::{Duration, Instant};

use chrono::TimeDelta;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::iter;
use sqlx::PgConnection;

use super::facts::Facts;
use super::guardrails::stop_to_restore;
use super::ledger::{FollowUp, LEASE, Leg, Request};
use super::plan::Item;
use super::send::{FILL_POLL, FILL_TIMEOUT, Failed, Sender, bounded};
use super::tracking::next_check;
use super::{TradeError, Trading, lock_account, tags};
use crate::audit::Origin;
use crate::db::{PATIENCE, within};
use crate::domain::listing::Listing;
use crate::domain::order_book::Order;
use crate::domain::word::word;
use crate::domain::write::evidence::Book;
use crate::domain::write::progress::Stage;
use crate::domain::write::{OrderTerms, WorkingOrder, Write, WriteState};

/// A stop that still waits for its trigger after this long was never changed or cancelled.
const LONGEST_CHANGE: TimeDelta = TimeDelta::minutes(2);
/// How long one sender keeps checking before it leaves the rest to a later round.
const LONGEST_WATCH: Duration = Duration::from_secs(3);
/// A follow-up that never reached the broker is queued afresh, up to this many times.
const MAX_ATTEMPTS: usize = 5;
const AT_ONCE: usize = 8;

enum Step {
    /// The position is closed or protected, or nothing more may be done for it.
    Done,
    /// For an outcome that is not known, or for the broker's book to show one.
    Wait,
    CancelExit(WorkingOrder),
    Restore {
        stop: WorkingOrder,
        quantity: i64,
    },
}

impl Trading {
    /// One round over the exits whose senders have stopped watching them.
    pub async fn check_replaced_stops(&self) -> Result<(), TradeError> {
        let query = sqlx::query_as(concat!(
            "WITH due AS (
                 UPDATE order_writes SET check_stop_at = ",
            next_check!(),
            " FROM order_requests WHERE id = request_id AND check_stop_at <= $1 AND lease_until IS NULL AND app_id = ANY($2)
                 RETURNING request_id)
             SELECT * FROM order_requests WHERE id IN (SELECT request_id FROM due)"
        ));
        let query = query.bind(self.base.clock.now()).bind(self.app_ids());
        let due: Vec<Request> = within(PATIENCE, query.fetch_all(&self.base.pool)).await?;
        let checks = iter(due).map(|request| self.check_request(request));
        checks.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn check_request(&self, request: Request) -> Result<(), TradeError> {
        let legs = self.legs_of(&[&request.id]).await?;
        let exits = legs.iter().filter(|leg| leg.check_stop_at.is_some());
        let asker = self.asker_of(&request).await?;
        let sender =
            asker.map(|asker| Sender::new(self, &request, asker, Origin::new(&self.base.clock, None)));
        let (mut to_act_on, started) = (Vec::new(), Instant::now());
        for exit in exits {
            match &sender {
                Some(sender) => match sender.next_step(exit, &legs, started).await {
                    Step::Wait => {}
                    Step::Done => self.stop_checking(exit).await?,
                    Step::CancelExit(_) | Step::Restore { .. } => to_act_on.push(exit),
                },
                None => self.stop_checking(exit).await?,
            }
        }
        if let Some(sender) = sender.filter(|_| !to_act_on.is_empty())
            && self.take_lease(&request).await?
        {
            let checks = join_all(to_act_on.into_iter().map(|exit| sender.keep_protected(exit)));
            sender.with_lease(async { _ = checks.await }).await;
        }
        Ok(())
    }

    /// False if another process is sending for this request.
    async fn take_lease(&self, request: &Request) -> sqlx::Result<bool> {
        let query =
            sqlx::query("UPDATE order_requests SET lease_until = $2 WHERE id = $1 AND lease_until IS NULL");
        let query = query.bind(&request.id).bind(self.base.clock.now() + LEASE);
        Ok(within(PATIENCE, query.execute(&self.base.pool)).await?.rows_affected() == 1)
    }

    async fn stop_checking(&self, exit: &Leg) -> sqlx::Result<()> {
        let query =
            sqlx::query("UPDATE order_writes SET check_stop_at = NULL WHERE tag = $1").bind(&exit.tag);
        within(PATIENCE, query.execute(&self.base.pool)).await.map(drop)
    }
}

impl Sender<'_> {
    /// For a stop that the broker will not change. Gives the exit as it was accepted.
    pub async fn replace_stop(&self, refused: &Leg, item: &Item) -> Result<Leg, Failed> {
        let (Some(stop), Some(terms)) = (item.replaced_stop(), item.write.order_terms()) else {
            return Err(Failed::at(refused));
        };
        let (asker, failed) = (self.follow_up_asker(), |_| Failed::at(refused));
        // The stop stays unless its exit could go now.
        self.check_again(item, &asker).await.map_err(failed)?;
        let cancel = Write::CancelOrder { order: stop.clone() };
        let leg = self.queue(refused, FollowUp::CancelStop, &cancel).await.map_err(failed)?;
        let cancelled = self.send(&leg, &cancel, true).await?;
        if self.await_end(&cancelled, Instant::now()).await? != Stage::Cancelled {
            return Err(Failed::new(format!("Stopped, because stop order {} has traded.", stop.order_id)));
        }
        let exit = Item { write: Write::PlaceOrder(terms), ..item.clone() };
        let leg = self.queue(refused, FollowUp::PlaceExit, &exit.as_shown()).await.map_err(failed)?;
        match self.check_again(&exit, &asker).await {
            Ok((write, reduces_risk)) => self.send(&leg, &write, reduces_risk).await,
            Err(error) => Err(self.give_up(&leg, error).await),
        }
    }

    /// `exit` is the leg that changes the stop.
    pub async fn keep_protected(&self, exit: &Leg) {
        let started = Instant::now();
        loop {
            match self.take_steps(exit).await {
                Ok(false) if started.elapsed() < LONGEST_WATCH => tokio::time::sleep(FILL_POLL).await,
                Ok(_) => return,
                Err(error) => {
                    return tracing::warn!(
                        request = self.request.id,
                        "cannot check an exit's stop yet: {error}"
                    );
                }
            }
        }
    }

    /// Takes every step that can be taken now. True once there is nothing left to check.
    async fn take_steps(&self, exit: &Leg) -> Result<bool, TradeError> {
        loop {
            let legs = self.trading.legs_of(&[&self.request.id]).await?;
            let sent = match self.next_step(exit, &legs, Instant::now()).await {
                Step::Wait => return Ok(false),
                Step::Done => None,
                Step::CancelExit(order) => {
                    let cancel = Write::CancelOrder { order };
                    Some((self.queue(exit, FollowUp::CancelExit, &cancel).await?, cancel))
                }
                Step::Restore { stop, quantity } => self.queue_restored_stop(exit, &stop, quantity).await?,
            };
            let Some((leg, write)) = sent else {
                self.trading.stop_checking(exit).await?;
                return Ok(true);
            };
            if self.send(&leg, &write, true).await.is_err() {
                return Ok(false);
            }
        }
    }

    /// `legs` are all of the request's, as they were in the ledger at `since`.
    async fn next_step(&self, exit: &Leg, legs: &[Leg], since: Instant) -> Step {
        let legs: Vec<_> =
            legs.iter().filter(|leg| leg.leg == exit.leg || leg.follows == Some(exit.leg)).collect();
        let (now, change) = (self.trading.base.clock.now(), legs[0]);
        let Write::ModifyOrder { order: stop, change: terms } = &*change.terms else { return Step::Done };
        let of_kind = |kind| legs.iter().copied().filter(move |leg| leg.follow_up() == Some(kind));
        let is_spent = |kind| {
            of_kind(kind).any(|leg| leg.state != WriteState::NotSent) || of_kind(kind).count() >= MAX_ATTEMPTS
        };
        let accepted = |kind| of_kind(kind).find(|leg| leg.state == WriteState::Accepted);
        let begun = change.sent_at.unwrap_or(now);
        if now >= self.asker.account.app.profile.token_expiry(begun) || is_spent(FollowUp::RestoreStop) {
            return Step::Done;
        }
        if legs.iter().any(|leg| leg.is_unsettled()) {
            return Step::Wait;
        }
        let changed = Some(change).filter(|leg| leg.state == WriteState::Accepted);
        if changed.is_none() && accepted(FollowUp::CancelStop).is_none() {
            return Step::Done;
        }

        let book = self.orders(since).await;
        let Some(book @ Book::Orders(orders)) = book.as_deref() else { return Step::Wait };
        let Some(former_stop) = find(orders, &stop.order_id) else { return Step::Wait };
        if former_stop.waits_for_trigger() {
            return if now - begun < LONGEST_CHANGE { Step::Wait } else { Step::Done };
        }
        let mut left = terms.quantity.unwrap_or(stop.quantity);
        if changed.is_none() {
            if former_stop.may_be_working() {
                return Step::Wait;
            }
            left -= former_stop.filled_quantity;
        }
        if let Some(exit) = changed.or(accepted(FollowUp::PlaceExit)) {
            let Some((placed, progress)) =
                exit.placed().and_then(|placed| Some((placed, placed.progress(book)?)))
            else {
                return Step::Wait;
            };
            if !progress.has_ended() {
                let is_overdue =
                    exit.sent_at.is_some_and(|sent| self.trading.base.clock.since(sent) >= FILL_TIMEOUT);
                let working =
                    placed.parts(orders).find(|order| order.may_be_working()).and_then(WorkingOrder::of);
                let to_cancel = working.filter(|_| is_overdue && !is_spent(FollowUp::CancelExit));
                return to_cancel.map_or(Step::Wait, Step::CancelExit);
            }
            left -=
                if progress.stage == Stage::Filled { left } else { progress.filled_quantity.unwrap_or(0) };
        }
        if left > 0 { Step::Restore { stop: stop.clone(), quantity: left } } else { Step::Done }
    }

    /// Sized under the account's lock, so that it can never open the opposite position. Nothing if none is needed.
    async fn queue_restored_stop(
        &self,
        exit: &Leg,
        stop: &WorkingOrder,
        quantity: i64,
    ) -> Result<Option<(Leg, Write)>, TradeError> {
        let (trading, asker) = (self.trading, self.follow_up_asker());
        let Some(terms) = stop.changed_by(&Default::default()) else { return Ok(None) };
        let (terms, visit) = (OrderTerms { quantity, ..terms }, trading.visit(&asker.account));
        let mut facts = Facts::new(trading, &visit);
        facts.read_for(&[Write::PlaceOrder(terms.clone())], false).await?;
        bounded(async {
            let mut transaction = trading.base.pool.begin().await?;
            lock_account(&mut transaction, asker.account.user).await?;
            let standing = trading.standing(&mut transaction, &asker, Some(&self.request.id)).await?;
            let Some(terms) = stop_to_restore(terms, &facts, &standing.recent)? else { return Ok(None) };
            let write = Write::PlaceOrder(terms);
            let leg = self.insert(&mut transaction, exit, FollowUp::RestoreStop, &write).await?;
            transaction.commit().await?;
            Ok(Some((leg, write)))
        })
        .await
    }

    async fn queue(&self, after: &Leg, kind: FollowUp, write: &Write) -> Result<Leg, TradeError> {
        bounded(async {
            let mut transaction = self.trading.base.pool.begin().await?;
            lock_account(&mut transaction, self.asker.account.user).await?;
            let leg = self.insert(&mut transaction, after, kind, write).await?;
            transaction.commit().await?;
            Ok(leg)
        })
        .await
    }

    async fn insert(
        &self,
        transaction: &mut PgConnection,
        after: &Leg,
        kind: FollowUp,
        write: &Write,
    ) -> sqlx::Result<Leg> {
        let query = sqlx::query_as(
            "SELECT max(leg), count(*) FILTER (WHERE follows = $2 AND follow_up = $3) FROM order_writes WHERE request_id = $1",
        );
        let query = query.bind(&self.request.id).bind(after.leg).bind(word(kind));
        let (last, earlier_tries): (i32, i64) = query.fetch_one(&mut *transaction).await?;
        // Not by its number, which another follow-up may have had before a failover.
        let tag = tags::of(&self.request.id, format_args!("{}/{}/{earlier_tries}", after.leg, word(kind)));
        let leg = self
            .trading
            .queue_leg(transaction, self.request, last as usize + 1, &tag, write, 0.into())
            .await?;
        let mark =
            sqlx::query_as("UPDATE order_writes SET follows = $2, follow_up = $3 WHERE tag = $1 RETURNING *");
        mark.bind(&leg.tag).bind(after.leg).bind(word(kind)).fetch_one(transaction).await
    }
}

fn find<'a>(orders: &'a Listing<Order>, order_id: &str) -> Option<&'a Order> {
    orders.rows.iter().find(|order| order.order_id == order_id)
}
