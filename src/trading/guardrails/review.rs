//! Judges a request's writes one after another, against fresh facts and the caps.

use chrono::{DateTime, Utc};
use rust_decimal::{Decimal, RoundingStrategy};

use super::account::Standing;
use super::exposure::Side;
use super::terms::{Steps, check_shape, check_trigger};
use crate::broker::BrokerApp;
use crate::domain::calendar::{Calendar, Phase};
use crate::domain::catalog::{Instrument, is_isin};
use crate::domain::clock::to_ist;
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::{Figure, Money, Price};
use crate::domain::order::{OrderType, TransactionType};
use crate::domain::order_book::Order;
use crate::domain::write::{
    FundOrderSize, GttTerms, OrderChange, OrderTerms, Validity, Variety, WorkingOrder, Write,
};
use crate::trading::facts::Facts;
use crate::trading::plan::{Assessment, Item};
use crate::trading::{Denial, Rule};

/// An option's price may stray this many times further than the cap on distance allows a share's.
const OPTION_LEEWAY: u32 = 5;
/// A price this close is never too far, however cheap the instrument.
const NEAR_TICKS: i64 = 10;

pub struct Review<'a> {
    facts: &'a Facts<'a>,
    standing: &'a Standing,
    calendar: &'a Calendar,
    app: &'a BrokerApp,
    now: DateTime<Utc>,
    earlier: Vec<Write>,
}

/// How an order comes to be judged.
#[derive(Clone, Copy)]
enum Occasion<'a> {
    New,
    ChangeOf(&'a Order),
    /// It waits at the broker, and takes no part of the position meanwhile.
    Gtt {
        trigger: Price,
    },
}

impl<'a> Review<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        standing: &'a Standing,
        calendar: &'a Calendar,
        app: &'a BrokerApp,
        now: DateTime<Utc>,
    ) -> Self {
        Self { facts, standing, calendar, app, now, earlier: Vec::new() }
    }

    pub fn assess(&mut self, write: &Write) -> Result<Assessment, Denial> {
        let withdrawal = Assessment { reduces_risk: true, ..Assessment::default() };
        let still = |holds: bool, what: &str| {
            Rule::Changed.require(holds, || format!("That {what} is no longer active, or has changed."))
        };
        let facts = self.facts;
        let active_gtt = |id: &str| facts.gtts.iter().flatten().find(|gtt| gtt.id == id && gtt.is_active());
        let assessed = match write {
            Write::PlaceOrder(terms) => self.new_order(terms)?,
            Write::ModifyOrder { order, change } => self.change(order, change)?,
            Write::CancelOrder { order } => {
                self.working(order)?;
                let exits =
                    "This is a cover order's stop: the broker closes the position when it is cancelled.";
                Assessment {
                    notes: order
                        .parent_order_id
                        .iter()
                        .filter(|_| order.variety == "co")
                        .map(|_| exits.into())
                        .collect(),
                    ..withdrawal
                }
            }
            Write::CreateGtt(terms) => self.gtt(terms)?,
            Write::ModifyGtt { gtt_id, before, terms } => {
                still(
                    active_gtt(gtt_id).and_then(GttTerms::of).is_some_and(|now| now.is_same_as(before)),
                    "GTT",
                )?;
                Rule::Terms
                    .require(!terms.is_same_as(before), || "That would change nothing in the GTT.".into())?;
                self.gtt(terms)?
            }
            Write::DeleteGtt { gtt_id, .. } => {
                still(active_gtt(gtt_id).is_some(), "GTT").map(|()| withdrawal)?
            }
            Write::PlaceFundOrder(terms) => self.fund_order(&terms.isin, terms.size)?,
            Write::CreateSip(terms) => self.fund_order(&terms.isin, FundOrderSize::Buy(terms.amount))?,
            Write::CancelFundOrder { order_id, .. } => {
                let is_open = facts
                    .fund_orders
                    .iter()
                    .flatten()
                    .any(|order| order.order_id == *order_id && order.is_open());
                still(is_open, "fund order").map(|()| withdrawal)?
            }
            Write::CancelSip { sip_id, .. } => {
                let is_live = facts
                    .sips
                    .iter()
                    .flatten()
                    .any(|sip| sip.sip_id == *sip_id && !sip.status.eq_ignore_ascii_case("cancelled"));
                still(is_live, "SIP").map(|()| withdrawal)?
            }
        };
        self.earlier.push(write.clone());
        Ok(assessed)
    }

    fn new_order(&self, terms: &OrderTerms) -> Result<Assessment, Denial> {
        // The sandbox keeps its own hours, and says so itself.
        let is_closed = !self.app.is_sandbox
            && matches!(self.calendar.phase(terms.key.exchange(), self.now), Phase::Closed(_));
        Rule::MarketClosed.require(!is_closed || terms.variety == Variety::Amo, || {
            format!(
                "{} is closed. To queue this for the next session, ask for it with the variety amo.",
                terms.key.exchange()
            )
        })?;
        self.order(terms, Occasion::New)
    }

    fn change(&self, shown: &WorkingOrder, change: &OrderChange) -> Result<Assessment, Denial> {
        let order = self.working(shown)?;
        Rule::Changed.require(WorkingOrder::from(order) == *shown, || {
            format!("Order {} has been changed meanwhile.", shown.order_id)
        })?;
        let terms = shown
            .changed_by(change)
            .ok_or_else(|| Rule::Terms.deny("That kind of order can be changed only in the broker's app."))?;
        let is_whole = change.price.is_none_or(|_| terms.price.is_some())
            && change.trigger_price.is_none_or(|_| terms.trigger_price.is_some());
        Rule::Terms.require(is_whole, || {
            format!("A {} order does not take that price.", terms.order_type.as_str())
        })?;
        Rule::Terms.require(change.validity != Some(Validity::Ttl), || {
            "`validity` can be changed only to DAY or IOC.".into()
        })?;
        Rule::Terms.require(terms.quantity > order.filled_quantity, || {
            format!("`quantity` is the new total, and {} has filled already.", order.filled_quantity)
        })?;
        if *change
            == (OrderChange {
                quantity: change.quantity.filter(|quantity| *quantity < order.quantity),
                market_protection: change.market_protection,
                ..Default::default()
            })
        {
            check_shape(&terms, Steps::of(self.instrument(&terms.key)?, terms.product)?)?;
            return Ok(Assessment { reduces_risk: true, ..Assessment::default() });
        }
        self.order(&terms, Occasion::ChangeOf(order))
    }

    fn gtt(&self, terms: &GttTerms) -> Result<Assessment, Denial> {
        let mut legs = Vec::new();
        for leg in &terms.triggers {
            let order = OrderTerms::new(
                terms.key.clone(),
                terms.transaction_type,
                OrderType::Limit,
                terms.product,
                leg.quantity,
            );
            legs.push(self.order(
                &OrderTerms { price: Some(leg.price), ..order },
                Occasion::Gtt { trigger: leg.trigger_price },
            )?);
        }
        let reduces_risk = legs.iter().all(|leg| leg.reduces_risk);
        // Only one leg can fire, so the larger counts.
        let largest = legs
            .into_iter()
            .max_by_key(|leg| leg.value)
            .ok_or_else(|| Rule::Terms.deny("A GTT needs a trigger."))?;
        if let ([lower, upper], Some(last)) = (terms.triggers.as_slice(), largest.last_price) {
            let straddles = lower.trigger_price < last && last < upper.trigger_price;
            Rule::Terms.require(straddles, || {
                format!("One trigger must be below the last price of {last}, and the other above it.")
            })?;
        }
        Ok(Assessment { reduces_risk, ..largest })
    }

    fn order(&self, terms: &OrderTerms, occasion: Occasion<'_>) -> Result<Assessment, Denial> {
        let instrument = self.instrument(&terms.key)?;
        let steps = Steps::of(instrument, terms.product)?;
        check_shape(terms, steps)?;
        let (reduces_risk, note) = self.stance(terms, occasion)?;
        let last_price = self.last_price(&terms.key, reduces_risk)?;
        let fires_at = match occasion {
            Occasion::Gtt { trigger } => {
                steps.check_price("trigger_price", Some(trigger))?;
                let is_clear = (trigger.0 - last_price.0).abs() * Decimal::from(400) > last_price.0;
                Rule::Terms.require(is_clear, || {
                    format!("`trigger_price` must be over 0.25% from the last price of {last_price}.")
                })?;
                trigger
            }
            // A stop that has fired works on as a limit order, with its trigger behind it.
            Occasion::ChangeOf(order)
                if order.trigger_price == terms.trigger_price && order.status == "OPEN" =>
            {
                last_price
            }
            _ => {
                check_trigger(terms, last_price)?;
                terms.trigger_price.filter(|_| terms.order_type.has_trigger()).unwrap_or(last_price)
            }
        };
        let worst_price = terms
            .market_protection
            .map(|protection| steps.worst_price(fires_at, terms.transaction_type, protection));
        if let Some(price) = terms.price {
            // A far target cannot hurt an exit. A price far through the market can hurt anyone.
            let crosses = (price > fires_at) == (terms.transaction_type == TransactionType::Buy);
            if crosses || !reduces_risk {
                self.check_distance(instrument, steps, "price", price, fires_at)?;
            }
        }
        let is_derivative = instrument.kind().is_derivative();
        let lots = is_derivative.then(|| terms.quantity / steps.lot);
        let mut value = Money::ZERO;
        if !reduces_risk {
            if !matches!(occasion, Occasion::Gtt { .. }) {
                self.check_distance(instrument, steps, "trigger_price", fires_at, last_price)?;
            }
            value = self.check_entry(
                instrument,
                terms,
                terms.price.or(worst_price).unwrap_or(fires_at),
                fires_at,
                lots,
            )?;
        }
        if let Occasion::ChangeOf(order) = occasion {
            let counted = order
                .price
                .zip(terms.price)
                .map_or(Decimal::ONE, |(old, new)| (old.0 / new.0).min(Decimal::ONE));
            value = Figure(
                (value.0 - value.0 * counted * Decimal::from(order.quantity) / Decimal::from(terms.quantity))
                    .max(Decimal::ZERO),
            );
        }
        let freeze_limit = instrument
            .name()
            .filter(|_| is_derivative)
            .and_then(|name| self.calendar.freeze_limit(name, to_ist(self.now).date_naive()));
        let slices = steps.slices(
            terms.iceberg_quantity.unwrap_or(terms.quantity),
            freeze_limit.map(|limit| limit as i64),
        )?;
        let may_slice = matches!(occasion, Occasion::New)
            && matches!(terms.variety, Variety::Regular | Variety::Amo)
            && terms.disclosed_quantity.is_none();
        Rule::Terms.require(slices.is_empty() || may_slice, || {
            format!("That is above the freeze limit of {}.", freeze_limit.unwrap_or_default())
        })?;
        Ok(Assessment {
            reduces_risk,
            value,
            lots,
            last_price: Some(last_price),
            worst_price,
            slices,
            notes: note.into_iter().collect(),
        })
    }

    /// Whether the order only closes. One that is sized as an exit must fit as one.
    fn stance(&self, terms: &OrderTerms, occasion: Occasion<'_>) -> Result<(bool, Option<String>), Denial> {
        let side = Side::from(terms);
        let held = side.held(self.facts);
        let (quantity, changed) = match occasion {
            Occasion::ChangeOf(order) => {
                (terms.quantity - order.filled_quantity, Some(order.order_id.as_str()))
            }
            _ => (terms.quantity, None),
        };
        let is_excused = |order: &Order| {
            let is_cancelled = |write: &Write| write.is_cancel() && write.target() == Some(&order.order_id);
            changed == Some(&order.order_id) || self.earlier.iter().any(is_cancelled)
        };
        let under_way = match occasion {
            Occasion::Gtt { .. } => 0,
            _ => {
                side.under_way(self.facts, &self.standing.recent, is_excused)
                    + self.earlier.iter().map(|write| side.added_by(write)).sum::<i64>()
            }
        };
        // A cover order brings a stop of its own, which would open a position if the order were an exit.
        if quantity <= held - under_way && terms.variety != Variety::Co {
            return Ok((true, None));
        }
        Rule::Exit.require(quantity > held && !side.sells_delivery(), || {
            format!(
                "{quantity} of {} ({}) cannot be closed: {held} is held, and orders that are unfilled or unknown cover {under_way}.",
                terms.key,
                terms.product.as_str()
            )
        })?;
        Ok((
            false,
            (held > 0).then(|| {
                format!(
                    "This is more than the {held} held in {}, so it opens the opposite position.",
                    terms.key
                )
            }),
        ))
    }

    /// Holds an order that adds risk to the caps, and gives its value.
    fn check_entry(
        &self,
        instrument: Instrument<'_>,
        terms: &OrderTerms,
        limit: Price,
        market: Price,
        lots: Option<i64>,
    ) -> Result<Money, Denial> {
        let (caps, key) = (&self.standing.caps, &terms.key);
        Rule::Exchange.require(caps.allows_exchange(key.exchange()), || {
            format!("New positions are not allowed on {}.", key.exchange())
        })?;
        Rule::Product.require(caps.products.contains(&terms.product), || {
            format!("New {} positions are not allowed.", terms.product.as_str())
        })?;
        Rule::Lots.require(lots.is_none_or(|lots| lots <= caps.max_lots.get().into()), || {
            format!(
                "That is {} lots, and the limit is {} in one order.",
                lots.unwrap_or_default(),
                caps.max_lots
            )
        })?;
        let is_counted_in_units = !instrument.kind().is_derivative()
            || instrument.underlying().is_some_and(|underlying| underlying.is_equity());
        let multiplier = if is_counted_in_units {
            Some(Decimal::ONE)
        } else {
            self.facts.positions_in(key).next().map(|position| position.multiplier)
        };
        let multiplier = multiplier.ok_or_else(|| {
            Rule::OrderValue
                .deny(format!("The contract size of {key} is not known, so it cannot be held to the limits."))
        })?;
        let (price, basis) = match (terms.transaction_type, instrument.strike()) {
            (TransactionType::Buy, _) => (limit, ""),
            (TransactionType::Sell, Some(strike)) => (strike.max(market), " at notional, as a short option"),
            (TransactionType::Sell, None) => (limit.max(market), ""),
        };
        self.check_value(price.times(Decimal::from(terms.quantity) * multiplier), basis)
    }

    fn check_value(&self, value: Money, basis: &str) -> Result<Money, Denial> {
        let cap = self.standing.caps.max_order_value;
        Rule::OrderValue.require(value.0 <= cap.get().into(), || {
            format!("This order is worth ₹{value}{basis}, and the limit is ₹{cap}.")
        })?;
        Ok(value)
    }

    fn check_distance(
        &self,
        instrument: Instrument<'_>,
        steps: Steps,
        field: &str,
        price: Price,
        from: Price,
    ) -> Result<(), Denial> {
        let leeway = if instrument.kind().is_option() { OPTION_LEEWAY } else { 1 };
        let percent = self.standing.caps.max_price_distance_percent.get().saturating_mul(leeway);
        let allowed = (from.0 * Decimal::from(percent) / Decimal::ONE_HUNDRED)
            .max(steps.tick * Decimal::from(NEAR_TICKS));
        Rule::PriceDistance.require((price.0 - from.0).abs() <= allowed, || {
            format!("`{field}` {price} is more than {percent}% away from {from}.")
        })
    }

    fn fund_order(&self, isin: &str, size: FundOrderSize) -> Result<Assessment, Denial> {
        Rule::Terms.require(is_isin(isin), || "`tradingsymbol` must be the fund's ISIN.".into())?;
        match size {
            FundOrderSize::Buy(amount) => {
                Rule::Terms
                    .require(amount.0 == amount.rounded(), || "`amount` must be in whole paise.".into())?;
                Ok(Assessment { value: self.check_value(amount, "")?, ..Assessment::default() })
            }
            FundOrderSize::SellUnits(units) => {
                Rule::Terms.require(units.0 == units.rounded(), || {
                    "`quantity` must have at most four decimal places.".into()
                })?;
                let holdings =
                    self.facts.fund_holdings.iter().flatten().filter(|holding| holding.tradingsymbol == isin);
                let held: Figure<4> = holdings.map(|holding| holding.quantity).sum();
                Rule::Exit
                    .require(units <= held, || format!("{units} units cannot be sold: {held} are held."))?;
                // Not an exit: units that are being redeemed still show as held, so a repeat would go through.
                Ok(Assessment::default())
            }
        }
    }

    fn working(&self, shown: &WorkingOrder) -> Result<&'a Order, Denial> {
        let order = self.facts.order(&shown.order_id);
        order.filter(|order| order.may_be_working()).ok_or_else(|| {
            Rule::Changed.deny(format!(
                "Order {} is no longer open: it is {}.",
                shown.order_id,
                order.map_or("not in today's book", |order| &order.status)
            ))
        })
    }

    fn instrument(&self, key: &InstrumentKey) -> Result<Instrument<'a>, Denial> {
        let live = self
            .facts
            .instrument(key)
            .filter(|instrument| !instrument.has_expired(to_ist(self.now).date_naive()));
        live.ok_or_else(|| Rule::Terms.deny(format!("{key} has expired, or is not in the instrument list.")))
    }

    /// An exit may go on the price in the broker's own books, so that it does not depend on quotes.
    fn last_price(&self, key: &InstrumentKey, is_exit: bool) -> Result<Price, Denial> {
        let booked = || {
            self.facts
                .positions_in(key)
                .find_map(|position| position.last_price)
                .or_else(|| self.facts.holding(key)?.last_price)
        };
        let price = self.facts.prices.get(key).copied().or_else(|| booked().filter(|_| is_exit));
        price.ok_or_else(|| {
            Rule::NoPrice.deny(format!("The broker has no price for {key}, so the order cannot be checked."))
        })
    }
}

/// Holds a fresh assessment to what the user was shown, and gives the write as it must now be sent.
pub fn ready_to_send(shown: &Item, fresh: &Assessment) -> Result<Write, Denial> {
    let mut write = shown.write.clone();
    Rule::Exit.require(fresh.reduces_risk || !shown.assessed.reduces_risk, || {
        format!("The position is no longer there to close, so this would open the opposite one: {write}.")
    })?;
    let (side, protection) = match &mut write {
        Write::PlaceOrder(terms) => (terms.transaction_type, &mut terms.market_protection),
        Write::ModifyOrder { order, change } => (order.transaction_type, &mut change.market_protection),
        Write::CreateGtt(terms) | Write::ModifyGtt { terms, .. } => {
            // The broker takes the direction from this price, so one that has crossed a trigger turns it round.
            let keeps_direction = terms.triggers.iter().all(|leg| {
                (Some(leg.trigger_price) > fresh.last_price)
                    == (Some(leg.trigger_price) > shown.assessed.last_price)
            });
            Rule::PriceMoved.require(keeps_direction, || {
                "The market has moved past the trigger since this was proposed.".into()
            })?;
            terms.last_price = fresh.last_price;
            return Ok(write);
        }
        _ => return Ok(write),
    };
    let direction = Decimal::from(side.signed(1));
    if let (Some(worst), Some(worst_now), Some(last)) =
        (shown.assessed.worst_price, fresh.worst_price, fresh.last_price)
        && (worst_now.0 - worst.0) * direction > Decimal::ZERO
    {
        let room = ((worst.0 - last.0) * direction * Decimal::ONE_HUNDRED / last.0)
            .round_dp_with_strategy(2, RoundingStrategy::ToZero);
        Rule::PriceMoved.require(room > Decimal::ZERO, || {
            format!("The market has moved to {last}, past the worst price of {worst} that was shown.")
        })?;
        *protection = Some(Figure(room));
    }
    Ok(write)
}
