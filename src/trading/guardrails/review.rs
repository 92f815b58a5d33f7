//! Judges a request's writes one after another, against fresh facts and the caps.

mod caps;
mod change;
mod funds;
mod gtt;
mod order;
mod stance;

use chrono::{DateTime, Utc};

pub use self::stance::with_way_out;
use super::account::Standing;
use crate::domain::calendar::Calendar;
use crate::domain::catalog::Instrument;
use crate::domain::clock::to_ist;
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::Price;
use crate::domain::order_book::Order;
use crate::domain::write::{FundOrderSize, Write};
use crate::trading::facts::Facts;
use crate::trading::plan::Assessment;
use crate::trading::{Denial, Rule};

pub struct Review<'a> {
    facts: &'a Facts<'a>,
    standing: &'a Standing,
    calendar: &'a Calendar,
    now: DateTime<Utc>,
    /// This request's writes so far.
    earlier: Vec<(Write, Assessment)>,
}

/// How an order comes to be judged.
#[derive(Clone, Copy)]
enum Occasion<'a> {
    New,
    ChangeOf(&'a Order),
    Gtt { trigger: Price, replaces: Option<&'a str> },
}

impl<'a> Review<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        standing: &'a Standing,
        calendar: &'a Calendar,
        now: DateTime<Utc>,
    ) -> Self {
        Self { facts, standing, calendar, now, earlier: Vec::new() }
    }

    pub fn assess(&mut self, write: &Write) -> Result<Assessment, Denial> {
        let assessed = match write {
            Write::PlaceOrder(terms) => self.new_order(terms),
            Write::ModifyOrder { order, change } => self.change(order, change),
            Write::CancelOrder { order } => self.cancel(order),
            Write::CreateGtt(terms) => self.gtt(terms, None),
            Write::ModifyGtt { gtt_id, before, terms } => self.change_gtt(gtt_id, before, terms),
            Write::DeleteGtt { gtt_id, .. } => self.active_gtt(gtt_id).map(|_| Assessment::withdrawal()),
            Write::PlaceFundOrder(terms) => self.fund_order(&terms.isin, terms.size),
            Write::CreateSip(terms) => self.fund_order(&terms.isin, FundOrderSize::Buy(terms.amount)),
            Write::CancelFundOrder { order_id, .. } => self.cancel_fund_order(order_id),
            Write::CancelSip { sip_id, .. } => self.cancel_sip(sip_id),
            Write::Futures(_) => {
                Err(crate::trading::Rule::Terms.deny("Futures orders have guardrails of their own."))
            }
        }?;
        self.earlier.push((write.clone(), assessed.clone()));
        Ok(assessed)
    }

    fn instrument(&self, key: &InstrumentKey) -> Result<Instrument<'a>, Denial> {
        let live = self
            .facts
            .instrument(key)
            .filter(|instrument| !instrument.has_expired(to_ist(self.now).date_naive()));
        live.ok_or_else(|| Rule::Terms.deny(format!("{key} has expired, or is not in the instrument list.")))
    }
}

fn gone(what: &str) -> Denial {
    Rule::Changed.deny(format!("That {what} is no longer active, or has changed."))
}
