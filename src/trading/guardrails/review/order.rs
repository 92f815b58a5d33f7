//! One order against the market: where it fires, how far it may fill, and in what slices it goes.

use rust_decimal::Decimal;

use super::stance::{BARES_SHORT, Stance, with_way_out};
use super::{Occasion, Review};
use crate::domain::catalog::Instrument;
use crate::domain::clock::to_ist;
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::Price;
use crate::domain::order::{OrderType, TransactionType};
use crate::domain::write::{OrderTerms, Variety};
use crate::trading::guardrails::exposure::Side;
use crate::trading::guardrails::terms::{Steps, check_shape, check_trigger};
use crate::trading::guardrails::unreadable::check_readable;
use crate::trading::plan::Assessment;
use crate::trading::{Denial, Rule};

/// An order beside its instrument and the market.
pub struct Priced<'a> {
    pub terms: &'a OrderTerms,
    pub instrument: Instrument<'a>,
    pub steps: Steps,
    pub last_price: Price,
    /// The market price at which it starts to work: its trigger, or the last price.
    pub fires_at: Price,
}

impl Priced<'_> {
    fn worst_price(&self) -> Option<Price> {
        let protection = self.terms.market_protection?;
        Some(self.steps.worst_price(self.fires_at, self.terms.transaction_type, protection))
    }

    pub fn limit(&self) -> Price {
        self.terms.price.or(self.worst_price()).unwrap_or(self.fires_at)
    }

    pub fn lots(&self) -> Option<i64> {
        self.instrument.kind().is_derivative().then(|| self.terms.quantity / self.steps.lot)
    }
}

impl Review<'_> {
    pub(super) fn new_order(&self, terms: &OrderTerms) -> Result<Assessment, Denial> {
        Rule::MarketClosed.require(!self.facts.is_closed(&terms.key) || terms.variety == Variety::Amo, || {
            format!(
                "The market for {} is closed. To queue an order for the next session, use place_order with the variety amo.",
                terms.key
            )
        })?;
        self.order(terms, Occasion::New)
    }

    pub(super) fn order(&self, terms: &OrderTerms, occasion: Occasion<'_>) -> Result<Assessment, Denial> {
        let instrument = self.instrument(&terms.key)?;
        let steps = Steps::of(instrument, terms.product)?;
        check_shape(terms, steps)?;
        Rule::Terms.require(terms.order_type != OrderType::StopMarket || !instrument.kind().is_option(), || {
            "The exchanges take no SL-M order on an option. Use SL, with a `price` a little past the trigger.".into()
        })?;
        check_readable(self.facts, Side::from(terms), matches!(occasion, Occasion::Gtt { .. }))?;
        let (is_exit, bares_short, mut notes) = match self.stance(terms, occasion)? {
            Stance::Exit => (true, false, Vec::new()),
            Stance::BaresShort => (false, true, vec![BARES_SHORT.into()]),
            Stance::Entry(warning) => (false, false, Vec::from_iter(warning)),
        };
        let last_price = self.last_price(&terms.key, is_exit)?;
        let has_no_quote = !self.facts.prices.contains_key(&terms.key);
        if has_no_quote {
            notes.push(format!(
                "There is no quote for {}. Its prices here come from the broker's books, and may be old.",
                terms.key
            ));
        }
        let fires_at = fires_at(terms, occasion, steps, last_price)?;
        let order = Priced { terms, instrument, steps, last_price, fires_at };
        if let Some(price) = terms.price {
            // A far target cannot hurt an exit. A price far through the market can hurt anyone.
            let crosses = (price > fires_at) == (terms.transaction_type == TransactionType::Buy);
            if crosses || !is_exit {
                self.check_distance(&order, "price", price, fires_at)?;
            }
        }
        let circuit =
            self.facts.circuits.get(&terms.key).filter(|(low, high)| (*low..=*high).contains(&last_price));
        let protected_price =
            order.worst_price().map(|worst| circuit.map_or(worst, |(low, high)| worst.clamp(*low, *high)));
        let mut worst_price = protected_price;
        if worst_price.take_if(|_| waits_for_the_open(terms, occasion)).is_some() {
            notes.push(
                "The protection counts from the price at the next opening, so no worst price can be given."
                    .into(),
            );
        }
        let values = if is_exit { Ok(Default::default()) } else { self.check_entry(&order, occasion) };
        let (whole_value, value) = values.map_err(|denial| with_way_out(denial, bares_short))?;
        Ok(Assessment {
            reduces_risk: is_exit,
            bares_short,
            value,
            whole_value: Some(whole_value).filter(|whole| *whole != value),
            lots: order.lots(),
            last_price: Some(last_price),
            has_no_quote,
            worst_price,
            protected_price,
            slices: self.slices(&order, occasion)?,
            notes,
        })
    }

    fn slices(&self, order: &Priced<'_>, occasion: Occasion<'_>) -> Result<Vec<i64>, Denial> {
        let Priced { terms, instrument, steps, .. } = order;
        // The broker has taken this quantity already, whatever our table says.
        if matches!(occasion, Occasion::ChangeOf(before) if terms.quantity <= before.quantity) {
            return Ok(Vec::new());
        }
        let underlying = instrument.name().filter(|_| instrument.kind().is_derivative());
        let freeze_limit =
            underlying.and_then(|name| self.calendar.freeze_limit(name, to_ist(self.now).date_naive()));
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
        Ok(slices)
    }

    /// An exit may go on the price in the broker's own books, so that it does not depend on quotes.
    fn last_price(&self, key: &InstrumentKey, is_exit: bool) -> Result<Price, Denial> {
        let price = if is_exit { self.facts.any_price(key) } else { self.facts.prices.get(key).copied() };
        price.ok_or_else(|| {
            Rule::NoPrice.deny(format!("The broker has no price for {key}, so the order cannot be checked."))
        })
    }
}

fn fires_at(
    terms: &OrderTerms,
    occasion: Occasion<'_>,
    steps: Steps,
    last_price: Price,
) -> Result<Price, Denial> {
    match occasion {
        Occasion::Gtt { trigger, .. } => {
            steps.check_price("trigger_price", Some(trigger))?;
            let is_clear = (trigger.0 - last_price.0).abs() * Decimal::from(400) > last_price.0;
            Rule::Terms.require(is_clear, || {
                format!("`trigger_price` must be over 0.25% from the last price of {last_price}.")
            })?;
            Ok(trigger)
        }
        // A stop that has fired works on as a limit order, with its trigger behind it.
        Occasion::ChangeOf(order) if order.trigger_price == terms.trigger_price && order.status == "OPEN" => {
            Ok(last_price)
        }
        _ => {
            check_trigger(terms, last_price)?;
            Ok(terms.trigger_price.filter(|_| terms.order_type.has_trigger()).unwrap_or(last_price))
        }
    }
}

fn waits_for_the_open(terms: &OrderTerms, occasion: Occasion<'_>) -> bool {
    let is_queued = match occasion {
        Occasion::ChangeOf(order) => order.status.contains("AMO"),
        _ => terms.variety == Variety::Amo,
    };
    is_queued && !terms.order_type.has_trigger()
}
