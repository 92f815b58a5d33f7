//! The futures guardrails: what is read for a write, and how it is then judged.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use rust_decimal::Decimal;

use super::Instruction;
use super::discipline::QUOTE_PATIENCE;
use super::exposure::{Exposure, not_in_position};
use crate::broker::{BrokerError, Session};
use crate::config::FuturesConfig;
use crate::domain::futures::stats::Stats;
use crate::domain::futures::write::{Change, FuturesWrite, Prices, Ticket};
use crate::domain::futures::{
    AccountId, CLOCK_SLACK, Contract, Fill, Kind, Level, Order, Position, Side, dollars, net_position,
    trading_day_start,
};
use crate::domain::money::Figure;
use crate::domain::write::WriteState;
use crate::logins::{AccessError, Visit};
use crate::trading::ledger::{self, Leg};
use crate::trading::{Denial, Rule, TradeError, Trading};

/// The broker's own limit when an order is placed.
const MAX_TRAIL_TICKS: u32 = 1000;

/// All that a write is judged on, but for the ledger, which is read under the account's lock.
pub struct Verdict {
    /// Writes that had been accepted before the books were read, and so show in them.
    shown: HashSet<String>,
    /// Absent only for a full close or a cancel, which go even if nothing can be read.
    books: Option<Books>,
    /// Why the order may not go, should it turn out to be an entry.
    against_entry: Result<(), Denial>,
}

struct Books {
    orders: Vec<Order>,
    positions: Vec<Position>,
    /// Today's. Absent if they are not needed or cannot be read.
    fills: Option<Vec<Fill>>,
}

impl Books {
    /// Orders come before positions, so that one which fills in between is counted twice and not missed.
    async fn read(
        session: Session,
        account: AccountId,
        since: Option<DateTime<Utc>>,
    ) -> Result<Self, BrokerError> {
        let orders = match since {
            Some(since) => session.orders_around(account, since - CLOCK_SLACK).await?,
            None => session.working_orders(account).await?,
        };
        Ok(Self { orders, positions: session.futures_positions(account).await?, fills: None })
    }
}

impl Trading {
    /// Puts the broker's id in place of the contract's name, and reads what the guardrails need.
    pub(super) async fn prepare_futures(
        &self,
        visit: &Visit,
        instruction: &mut Instruction,
    ) -> Result<Verdict, TradeError> {
        let (FuturesWrite { account_id: account, change }, limits) =
            (&mut instruction.write, &self.config.futures);
        let (account, now) = (*account, self.base.clock.now());
        Rule::Account.require(self.allows_futures_account(&visit.account.app, account), || {
            format!("Account {account} is not in `allowed_account_ids`.")
        })?;
        // What closes or protects may use the part of the budget that entries must leave alone.
        let may_be_entry =
            matches!(change, Change::Place(ticket) if !ticket.kind.is_stop() || ticket.stop_ticks.is_some());
        let urgent = Visit::new(visit.account.clone(), visit.deadline).urgent();
        let visit = if may_be_entry { visit } else { &urgent };
        let contract = self.name_contract(visit, change).await?;
        if let Change::Place(Ticket { quantity: size, .. }) | Change::Modify { size: Some(size), .. } = change
        {
            let most = limits.max_order_size;
            Rule::Lots.require(*size <= most.get(), || {
                format!("The size {size} is over the limit of {most} for one order.")
            })?;
        }

        let legs = ledger::recent_legs(
            &mut *self.base.pool.acquire().await?,
            visit.account.user,
            now - TimeDelta::minutes(20),
        )
        .await?;
        let since = legs.iter().any(Leg::is_unsettled).then(|| now - TimeDelta::minutes(10));
        let shown =
            legs.into_iter().filter(|leg| leg.state == WriteState::Accepted).map(|leg| leg.tag).collect();
        let goes_blind = matches!(change, Change::Close { size: None, .. } | Change::Cancel { .. });
        let brief = visit.briefly().urgent();
        let reading = self
            .logins
            .read(if goes_blind { &brief } else { visit }, |session| Books::read(session, account, since));
        let mut books = match reading.await {
            Ok(books) => Some(books),
            Err(AccessError::Broker(_)) if goes_blind => None,
            Err(AccessError::Broker(error)) => {
                return Err(Rule::Position
                    .deny(format!("The position and orders cannot be read: {error}."))
                    .into());
            }
            Err(error) => return Err(error.into()),
        };

        if let (Some(books), Change::Modify { order_id, prices, .. }) = (&books, &*change) {
            self.check_move(visit, books, *order_id, *prices).await?;
        }
        let mut against_entry = Ok(());
        if let (Some(books), Change::Place(_) | Change::Modify { .. }) = (&mut books, &*change) {
            let today =
                |session: Session| async move { session.fills(account, trading_day_start(now), None).await };
            books.fills = self.logins.read(&visit.briefly().urgent(), today).await.ok();
            against_entry = check_day_loss(limits, books.fills.as_deref());
            if let (Ok(()), true, Change::Place(ticket), Some(contract)) =
                (&against_entry, limits.discipline, &*change, &contract)
            {
                let rationale = instruction.reason.as_deref().unwrap_or_default();
                against_entry =
                    self.check_discipline(&visit.briefly(), account, contract, ticket, rationale).await;
            }
            // A change has no rationale or brackets to measure its risk by.
            if limits.discipline && matches!(change, Change::Modify { .. }) {
                against_entry = Err(Rule::Discipline.deny(String::from(
                    "With discipline on, an entry cannot grow. Cancel it and place a new one.",
                )));
            }
        }
        Ok(Verdict { shown, books, against_entry })
    }

    async fn check_move(
        &self,
        visit: &Visit,
        books: &Books,
        order_id: i64,
        prices: Prices,
    ) -> Result<(), TradeError> {
        let order = books.orders.iter().find(|order| order.id == order_id);
        if let Some(trail) = prices.trail {
            self.check_trail(visit, order, trail).await?;
        }
        match order.filter(|order| order.kind.is_stop()).zip(prices.stop.or(prices.trail)) {
            Some((stop, to)) if self.config.futures.discipline => {
                Ok(self.check_stop_move(visit, stop, &books.positions, to).await?)
            }
            _ => Ok(()),
        }
    }

    /// A trail is sent as a price but reads back as a distance. The broker would take that distance as a price,
    /// which all but removes the stop.
    async fn check_trail(
        &self,
        visit: &Visit,
        order: Option<&Order>,
        trail: Level,
    ) -> Result<(), TradeError> {
        let id = order
            .ok_or_else(|| Rule::Changed.deny("That order is not among the working orders."))?
            .contract_id
            .as_str();
        let read = |session: Session| async move {
            tokio::try_join!(session.contract(id), session.futures_quote(id, QUOTE_PATIENCE))
        };
        let (contract, quote) = self.logins.read(visit, read).await?;
        let last = quote.and_then(|(quote, _)| quote.last_price);
        let last =
            last.ok_or_else(|| Rule::NoPrice.deny("There is no last price to measure `trailPrice` from."))?;
        let is_near = (trail.0 - last.0).abs() <= contract.tick_size.0 * Decimal::from(MAX_TRAIL_TICKS);
        Ok(Rule::PriceDistance.require(is_near, || {
            format!("`trailPrice` is a price, not a distance, and {trail} is over {MAX_TRAIL_TICKS} ticks from {last}.")
        })?)
    }

    /// Gives the contract of a new order, once its symbol and prices are found to be in order.
    async fn name_contract(
        &self,
        visit: &Visit,
        change: &mut Change,
    ) -> Result<Option<Contract>, TradeError> {
        if let Change::Close { contract_id, .. } = change {
            let name = contract_id.as_str();
            *contract_id =
                self.logins.read(visit, |session| async move { session.contract_id(name).await }).await?;
        }
        let Change::Place(ticket) = change else { return Ok(None) };
        let name = ticket.contract_id.as_str();
        let contract = self.logins.read(visit, |session| async move { session.contract(name).await }).await?;
        ticket.contract_id.clone_from(&contract.id);
        let (allowed, root) = (&self.config.futures.allowed_symbols, contract.root());
        Rule::Symbol.require(
            allowed.is_empty() || allowed.iter().any(|symbol| symbol.trim().eq_ignore_ascii_case(root)),
            || format!("{root} is not in `allowed_symbols`."),
        )?;
        for (name, price) in ticket.prices.given() {
            Rule::Terms.require(contract.is_on_tick(price), || {
                format!("`{name}` {price} is not a multiple of the tick, {}.", contract.tick_size)
            })?;
        }
        Ok(Some(contract))
    }
}

fn check_day_loss(limits: &FuturesConfig, fills: Option<&[Fill]>) -> Result<(), Denial> {
    let most = limits.max_daily_loss;
    if most == 0 {
        return Ok(());
    }
    let fills = fills
        .ok_or_else(|| Rule::DayLoss.deny("Today's fills cannot be read, so the day's loss is not known."))?;
    let (lost, most) = (-Stats::of(fills).net, Figure(most.into()));
    Rule::DayLoss.require(lost < most, || {
        let (lost, most) = (dollars(lost), dollars(most));
        format!("The daily loss limit is reached: {lost} is lost after costs, and the limit is {most}. Exits still go.")
    })
}

impl Verdict {
    /// Says whether the write only reduces risk, and completes its terms.
    pub fn judge(
        &self,
        write: &mut FuturesWrite,
        limits: &FuturesConfig,
        recent: &[Leg],
        now: DateTime<Utc>,
    ) -> Result<bool, Denial> {
        let account = write.account_id;
        let own =
            || recent.iter().filter(|leg| leg.futures().is_some_and(|other| other.account_id == account));
        let Some(books) = &self.books else {
            let is_close =
                |leg: &Leg| matches!(leg.futures(), Some(FuturesWrite { change: Change::Close { .. }, .. }));
            let may_be_last_stop =
                matches!(write.change, Change::Cancel { .. }) && own().any(|leg| leg.holds && is_close(leg));
            return check_not_closing(may_be_last_stop).map(|()| true);
        };
        let is_listed = |leg: &Leg| match leg.futures().map(|write| &write.change) {
            Some(Change::Place(ticket)) => ticket.find(&leg.tag, &books.orders).is_some(),
            _ => false,
        };
        let lagging = not_in_position(own(), &books.orders, &books.positions, now);
        let is_unseen = |leg: &&Leg| {
            lagging.contains(&leg.tag.as_str()) || !self.shown.contains(&leg.tag) && !is_listed(leg)
        };
        let unseen: Vec<_> = own().filter(is_unseen).collect();
        let exposure = |contract_id: &str, without: Option<i64>| {
            let orders = books.orders.iter().filter(|order| Some(order.id) != without);
            Exposure::of(contract_id, &books.positions, orders, &unseen, now)
        };
        let working = |id: i64| books.orders.iter().find(|order| order.id == id && order.is_working());
        match &mut write.change {
            Change::Place(ticket) => {
                let exposure = exposure(&ticket.contract_id, None);
                let reduces =
                    self.judge_order(&exposure, limits, ticket.side, ticket.kind, ticket.quantity.into())?;
                ticket.held = Some(net_position(&books.positions, &ticket.contract_id));
                let closes = exposure.closable_by(ticket.side) > 0;
                Rule::Terms.require(!closes || ticket.stop_ticks.or(ticket.target_ticks).is_none(), || {
                    "This order closes a position, so its brackets would open a new one. Send it without them.".into()
                })?;
                let has_its_tag = |leg: &Leg| {
                    matches!(leg.futures().map(|write| &write.change), Some(Change::Place(other))
                        if Some(other.tag(&leg.tag)) == ticket.custom_tag.as_deref())
                };
                // The broker would refuse the tag if the unknown order did arrive.
                if reduces && own().any(|leg| leg.is_unsettled() && has_its_tag(leg)) {
                    ticket.custom_tag = None;
                }
                Ok(reduces)
            }
            Change::Modify { order_id, size, .. } => match working(*order_id) {
                Some(order) => self.judge_change(
                    order,
                    *size,
                    &exposure(&order.contract_id, Some(order.id)),
                    books,
                    limits,
                ),
                // The broker has the words for an order that has ended, but one that we have not seen must not grow.
                None => Rule::Changed
                    .require(size.is_none(), || format!("Order {order_id} is not among the working orders."))
                    .map(|()| false),
            },
            Change::Cancel { order_id } => {
                let is_needed = working(*order_id).is_some_and(|order| {
                    let exposure = exposure(&order.contract_id, None);
                    order.kind.is_stop() && exposure.is_closing && exposure.closable_by(order.side) > 0
                });
                check_not_closing(is_needed).map(|()| true)
            }
            Change::Close { contract_id, size, held } => {
                let net = net_position(&books.positions, contract_id);
                *held = Some(net);
                if let Some(size) = *size {
                    let (exposure, side) =
                        (exposure(contract_id, None), if net > 0 { Side::Sell } else { Side::Buy });
                    check_not_closing(exposure.is_closing)?;
                    let fits = i64::from(size) <= net.abs()
                        && exposure.is_reduced_by(side, Kind::Market, size.into());
                    Rule::Exit.require(fits, || {
                        format!("{size} is more than is left to close: the position is {}, less any exit under way.", net.abs())
                    })?;
                }
                Ok(true)
            }
        }
    }

    fn judge_order(
        &self,
        exposure: &Exposure,
        limits: &FuturesConfig,
        side: Side,
        kind: Kind,
        size: i64,
    ) -> Result<bool, Denial> {
        check_not_closing(exposure.is_closing && exposure.closable_by(side) > 0)?;
        Ok(exposure.is_reduced_by(side, kind, size)
            || self.check_entry(exposure, limits, side, size).map(|()| false)?)
    }

    fn check_entry(
        &self,
        exposure: &Exposure,
        limits: &FuturesConfig,
        side: Side,
        size: i64,
    ) -> Result<(), Denial> {
        let (reached, most) = (exposure.furthest(side) + size, limits.max_position_size);
        Rule::Position.require(reached <= most.get().into(), || {
            format!("With resting orders and those in flight the position could reach {reached}, and the limit is {most}.")
        })?;
        self.against_entry.clone()
    }

    fn judge_change(
        &self,
        order: &Order,
        size: Option<u32>,
        others: &Exposure,
        books: &Books,
        limits: &FuturesConfig,
    ) -> Result<bool, Denial> {
        let closable = others.closable_by(order.side);
        check_not_closing(others.is_closing && order.kind.is_stop())?;
        let closed_since = |fill: &Fill| {
            (&fill.contract_id, fill.side) == (&order.contract_id, order.side)
                && fill.profit_and_loss.is_some()
                && fill.creation_timestamp >= order.creation_timestamp
        };
        let had_position = order.parent_order_id.is_some() || books.fills.iter().flatten().any(closed_since);
        Rule::Changed.require(
            !(order.kind.is_stop() && order.is_live() && closable == 0 && had_position),
            || {
                format!(
                    "The position behind stop {} has closed, so it would open a new one. Cancel it.",
                    order.id
                )
            },
        )?;
        let remaining = size.map_or(order.remaining(), |size| i64::from(size) - order.filled());
        if remaining > order.remaining() {
            return self.judge_order(others, limits, order.side, order.kind, remaining);
        }
        Ok(closable > 0 || !order.is_live())
    }
}

fn check_not_closing(is_closing: bool) -> Result<(), Denial> {
    Rule::OrderPending.require(!is_closing, || {
        "[order-pending] A close of this position may have gone through. For 30 seconds its stop is kept as it is, and \
         no other exit is sent. close_position still goes."
            .into()
    })
}
