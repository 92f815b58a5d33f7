//! Sends an approved request's legs in order, each at most once. The first that fails stops the rest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::facts::Facts;
use super::guardrails::{Claim, ready_to_send};
use super::ledger::{LEASE, Leg, Outcome, Request};
use super::plan::Item;
use super::{Asker, TradeError, Trading};
use crate::audit::{Origin, Record};
use crate::broker::{BrokerError, Budget, Permit, Sent, Session};
use crate::db::{PATIENCE, within};
use crate::domain::order_book::{Order, StatusClass};
use crate::domain::word::word;
use crate::domain::write::{Write, WriteState};
use crate::logins::AccessError;
use crate::telemetry::spans;

const FILL_PATIENCE: Duration = Duration::from_secs(15);
const FILL_POLL: Duration = Duration::from_millis(400);
/// A market order's protection is measured from a price no older than this.
const PRICE_LIFETIME: Duration = Duration::from_secs(2);
const RATE_POLL: Duration = Duration::from_millis(150);
const STEP_PATIENCE: Duration = Duration::from_secs(10);

/// One item of the plan, as it is to be sent.
pub struct Ready {
    pub write: Write,
    pub reduces_risk: bool,
    pub legs: Vec<Leg>,
}

pub struct Run<'a> {
    trading: &'a Trading,
    request: &'a Request,
    asker: Asker,
    items: Vec<Ready>,
    origin: Origin,
    approved: Instant,
}

/// Why the legs that remain are not sent.
struct Stop(String);

impl<'a> Run<'a> {
    pub fn new(
        trading: &'a Trading,
        request: &'a Request,
        asker: Asker,
        items: Vec<Ready>,
        origin: Origin,
    ) -> Self {
        Self { trading, request, asker, items, origin, approved: Instant::now() }
    }

    /// Nothing that goes wrong from here on is an error for the caller to retry. It is all in the ledger, and
    /// if the ledger cannot be reached, whichever replica finds the lapsed lease completes it.
    pub async fn send_all(self) {
        let stop = tokio::select! {
            stop = self.send_items() => stop.err(),
            never = self.keep_lease() => match never {},
        };
        let why = stop.map_or_else(String::new, |Stop(why)| why);
        if let Err(error) = self.trading.close(self.request, &why, self.origin).await {
            tracing::warn!(request = self.request.id, "cannot close the request yet: {error}");
        }
    }

    async fn keep_lease(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let now = self.trading.base.clock.now();
            let renew =
                sqlx::query("UPDATE order_requests SET lease_until = $3 WHERE id = $1 AND lease_until > $2");
            _ = within(
                PATIENCE,
                renew.bind(&self.request.id).bind(now).bind(now + LEASE).execute(&self.trading.base.pool),
            )
            .await;
        }
    }

    async fn send_items(&self) -> Result<(), Stop> {
        let mut broker_ids: Vec<Vec<String>> = Vec::new();
        for (index, (ready, item)) in self.items.iter().zip(&self.request.plan.items).enumerate() {
            for awaited in &item.awaits {
                self.await_end(&self.items[*awaited], &broker_ids[*awaited]).await?;
            }
            broker_ids.push(self.send_item(ready, item, index + 1 == self.items.len()).await?);
        }
        Ok(())
    }

    /// Gives the broker's id for each of the item's legs.
    async fn send_item(&self, ready: &Ready, item: &Item, is_last: bool) -> Result<Vec<String>, Stop> {
        let (mut write, mut reduces_risk, mut checked) =
            (ready.write.clone(), ready.reduces_risk, self.approved);
        let mut ids = Vec::new();
        for (sent, leg) in ready.legs.iter().enumerate() {
            let has_waited = sent == 0 && !item.awaits.is_empty();
            if has_waited || item.assessed.worst_price.is_some() && checked.elapsed() > PRICE_LIFETIME {
                (write, reduces_risk) = match self.check_again(&item.without_slices(sent)).await {
                    Ok(fresh) => fresh,
                    Err(error) => return Err(self.give_up(leg, error).await),
                };
                checked = Instant::now();
            }
            let id = self.send(leg, &item.legs(&write)[sent], reduces_risk).await?;
            let more_follow = !is_last || sent + 1 < ready.legs.len();
            if more_follow && matches!(write, Write::PlaceOrder(_)) {
                self.check_not_rejected(leg, &id).await?;
            }
            ids.push(id);
        }
        Ok(ids)
    }

    async fn check_again(&self, item: &Item) -> Result<(Write, bool), TradeError> {
        let (visit, writes) = (self.trading.visit(&self.asker.account), std::slice::from_ref(&item.write));
        let mut facts = Facts::new(self.trading, &visit);
        facts.read_for(writes).await?;
        let vetting = async {
            let mut transaction = self.trading.base.pool.begin().await?;
            self.trading.vet(&mut transaction, &self.asker, writes, &facts, Some(&self.request.id)).await
        };
        let fresh = bounded(vetting).await?.remove(0);
        Ok((ready_to_send(item, &fresh)?, fresh.reduces_risk))
    }

    /// Gives the broker's id for the write.
    async fn send(&self, leg: &Leg, write: &Write, reduces_risk: bool) -> Result<String, Stop> {
        let (session, permit) = match self.prepare(leg, write, reduces_risk).await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return Err(Stop("The gateway was interrupted before this was sent.".into())),
            Err(error) => return Err(self.give_up(leg, error).await),
        };
        let step = spans::step("write");
        let outcome = outcome_of(session.write(permit, write).await, &session).await;
        spans::end_write(step, word(outcome.state));
        let (state, broker_id) = (outcome.state, outcome.broker_id.clone());
        tracing::info!(correlation_id = %self.origin.correlation_id, request = leg.request_id, leg = leg.leg, state = word(state), "write");
        let sent =
            Leg { state: WriteState::Sending, egress: Some(session.route.name.to_string()), ..leg.clone() };
        let settled = self.trading.settle(self.request, &sent, outcome, self.origin).await;
        if settled.is_err() || state == WriteState::Unknown {
            return Err(Stop(format!("Stopped, because the outcome of leg {} was not known.", leg.leg)));
        }
        broker_id.ok_or_else(|| stopped_by(leg))
    }

    /// All that comes before the broker hears of a leg. Nothing if it is no longer ours to send.
    async fn prepare(
        &self,
        leg: &Leg,
        write: &Write,
        reduces_risk: bool,
    ) -> Result<Option<(Session, Permit)>, TradeError> {
        let (trading, visit) = (self.trading, self.trading.visit(&self.asker.account));
        let ids_before = match write.needs_ids_before() {
            true => Some(trading.read_book(&visit, leg).await?.ids()),
            false => None,
        };
        let login = trading.logins.current(&visit.account).await?.ok_or(AccessError::LoginRequired)?;
        let session = trading.logins.session(&visit, &login)?;
        // Orders have rates of their own, and the futures adapter keeps its own budget.
        if !write.is_order() && !matches!(write, Write::Futures(_)) {
            session.wait_for_budget(Budget::Reads).await.map_err(AccessError::from)?;
        }
        let route = &session.route;
        let intent = json!({"leg": leg.leg, "tag": leg.tag, "terms": write, "words": write.to_string(), "address": route.address});
        let record = Record {
            egress: Some(Arc::clone(&route.name)),
            order_id: write.target().map(String::from),
            ..self.request.step(Origin { at: trading.base.clock.now(), ..self.origin }, "send", intent)
        };
        trading.base.audit.record(record).await?;
        while tokio::time::Instant::now() < visit.deadline {
            match bounded(trading.claim(
                &self.asker,
                leg,
                write,
                reduces_risk,
                &route.name,
                ids_before.as_deref(),
            ))
            .await?
            {
                Claim::Granted(permit) => return Ok(Some((session, permit))),
                Claim::NotYet => tokio::time::sleep(RATE_POLL).await,
                Claim::Lost => break,
            }
        }
        Ok(None)
    }

    /// For a leg that the broker has not heard of.
    async fn give_up(&self, leg: &Leg, error: TradeError) -> Stop {
        let outcome = match error {
            TradeError::Denied(denial) => {
                Outcome { rule: Some(denial.rule.code()), ..Outcome::new(WriteState::Denied, denial.message) }
            }
            TradeError::Access(AccessError::Database(_)) => {
                Outcome::new(WriteState::NotSent, "The gateway could not reach its database.")
            }
            other => Outcome::new(WriteState::NotSent, format!("It could not be sent: {other}.")),
        };
        _ = self.trading.settle(self.request, leg, outcome, self.origin).await;
        stopped_by(leg)
    }

    /// A broker takes an order first and may reject it a moment later. If it cannot be read, it stands.
    async fn check_not_rejected(&self, leg: &Leg, order_id: &str) -> Result<(), Stop> {
        for _ in 0..3 {
            match self.order(order_id).await.map(|order| order.class()) {
                Some(StatusClass::Rejected) => return Err(stopped_by(leg)),
                Some(StatusClass::Passing) => tokio::time::sleep(RATE_POLL).await,
                _ => break,
            }
        }
        Ok(())
    }

    /// Waits until a hedge has filled, or a cancelled order has really ended.
    async fn await_end(&self, awaited: &Ready, order_ids: &[String]) -> Result<(), Stop> {
        let started = Instant::now();
        for (leg, order_id) in awaited.legs.iter().zip(order_ids) {
            loop {
                match self.order(order_id).await.map(|order| order.class()) {
                    Some(StatusClass::Complete) => break,
                    Some(class) if class.is_final() && awaited.write.is_cancel() => break,
                    Some(class) if class.is_final() => {
                        return Err(Stop(format!(
                            "Stopped, because leg {} ended without filling in full.",
                            leg.leg
                        )));
                    }
                    _ if started.elapsed() < FILL_PATIENCE => tokio::time::sleep(FILL_POLL).await,
                    _ => {
                        return Err(Stop(format!(
                            "This waited for leg {}, which had not finished in time and may still be working.",
                            leg.leg
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    async fn order(&self, order_id: &str) -> Option<Order> {
        self.trading
            .portfolio
            .order_history(&self.trading.visit(&self.asker.account), order_id)
            .await
            .ok()?
            .pop()
    }
}

/// A database that has gone silent must not keep a request open, and its lease alive, for ever.
async fn bounded<T>(step: impl Future<Output = Result<T, TradeError>>) -> Result<T, TradeError> {
    tokio::time::timeout(STEP_PATIENCE, step).await.unwrap_or(Err(sqlx::Error::PoolTimedOut.into()))
}

fn stopped_by(leg: &Leg) -> Stop {
    Stop(format!("Stopped, because leg {} did not go through.", leg.leg))
}

async fn outcome_of(sent: Sent, session: &Session) -> Outcome {
    let said = |error: &BrokerError| format!("Reason: {}.", error.to_string().trim_end_matches('.'));
    let coded = |state, code: u8, message| Outcome {
        message,
        broker_code: Some(code.into()),
        ..Outcome::new(state, "")
    };
    match sent {
        Sent::Refused(BrokerError::Coded { code, said }) => coded(WriteState::Refused, code, said),
        Sent::Unknown(BrokerError::Coded { code, said }) => coded(WriteState::Unknown, code, said),
        Sent::Accepted { broker_id } => Outcome::accepted(broker_id),
        Sent::Refused(error) => Outcome::new(WriteState::Refused, said(&error)),
        Sent::NotSent(error) => Outcome::new(WriteState::NotSent, said(&error)),
        Sent::Unknown(error) => Outcome::new(WriteState::Unknown, said(&error)),
        Sent::NeedsAuthorisation(error) => {
            let message = format!(
                "{} Authorise the sale at the depository, then ask for the order again.",
                said(&error)
            );
            Outcome {
                action_url: session.authorisation_url().await.ok(),
                ..Outcome::new(WriteState::Refused, message)
            }
        }
    }
}
