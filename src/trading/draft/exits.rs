//! The orders that close positions.

use std::fmt::Display;

use chrono::NaiveDate;

use super::{Draft, Target, sequence, usual_protection};
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::Percent;
use crate::domain::order::{OrderType, Product, TransactionType};
use crate::domain::order_book::Order;
use crate::domain::positions::Position;
use crate::domain::word::{from_word, word};
use crate::domain::write::{OrderTerms, Write};
use crate::trading::facts::Facts;
use crate::trading::guardrails::{Side, bares_short};
use crate::trading::ledger::Leg;
use crate::trading::{Rule, TradeError};

pub struct ExitWish {
    /// Absent for every position.
    pub targets: Option<Vec<Target>>,
    pub product: Option<Product>,
    /// Part of a single position.
    pub quantity: Option<i64>,
    pub market_protection: Option<Percent>,
}

impl ExitWish {
    pub(super) async fn draft(self, facts: &mut Facts<'_>, today: NaiveDate) -> Result<Draft, TradeError> {
        let positions = self.choose(facts, today).await?;
        let unsettled = facts.read_unsettled().await?;
        let has_gtts = facts.try_read_gtts().await;
        let mut draft = Draft::default();
        let mut exits = Vec::new();
        for position in &positions {
            match self.exit_of(position, facts, &unsettled) {
                Ok(terms) => exits.push((facts.instrument(&position.key), terms)),
                Err(why) => draft.notes.push(left_note(&position.key, &position.product, &why)),
            }
        }
        exits.sort_by_key(|(_, terms)| terms.transaction_type == TransactionType::Sell);

        let mut placed_at = Vec::new();
        for (terms, hedges) in sequence::hedges_first(exits) {
            let mut awaits: Vec<usize> = hedges.into_iter().map(|hedge| placed_at[hedge]).collect();
            // A stop that stayed would later open the opposite position. It goes only just before its exit.
            let stops = closing_orders(facts, &terms).filter(|order| self.cancels(order));
            let cancels: Vec<_> = stops.map(|stop| Write::CancelOrder { order: stop.into() }).collect();
            let earlier = draft.writes.iter().chain(&cancels);
            let covered = |side: Side<'_>| side.covered(facts, &unsettled, earlier.clone(), None);
            // A denial of this sale would hold back every other exit. Options are sold last, so none waits for it.
            if self.targets.is_none() && bares_short(facts, &terms, earlier.clone(), covered) {
                let why = "it hedges a short option that stays open";
                draft.notes.push(left_note(&terms.key, word(terms.product), why));
                continue;
            }
            let cancels: Vec<_> =
                cancels.into_iter().map(|cancel| draft.push(cancel, awaits.clone())).collect();
            awaits.extend(cancels);
            placed_at.push(draft.push(Write::PlaceOrder(terms), awaits));
        }
        Rule::Exit.require(!draft.writes.is_empty(), || {
            format!("There is nothing to exit. {}", draft.notes.join(" ")).trim_end().into()
        })?;
        if draft.writes.iter().any(Write::is_cancel) {
            draft.notes.push(
                "Stops are cancelled first. If an exit then fails, its position is left with no stop.".into(),
            );
        }
        if !has_gtts {
            draft.notes.push(
                "GTTs could not be read. One that closes these positions would now open the opposite ones."
                    .into(),
            );
        }
        retire_gtts(&mut draft, facts);
        draft.notes.push("Holdings, other GTTs and other open orders stay as they are.".into());
        Ok(draft)
    }

    async fn choose(&self, facts: &mut Facts<'_>, today: NaiveDate) -> Result<Vec<Position>, TradeError> {
        let list = facts.read_list().await?;
        let mut positions = facts.read_positions().await?.clone();
        positions
            .retain(|row| row.is_open() && self.product.is_none_or(|product| word(product) == row.product));
        if let Some(targets) = &self.targets {
            let find = |target: &Target| {
                list.find(target.exchange.as_deref(), &target.name, today).map(|found| found.to_key())
            };
            let keys = targets.iter().map(find).collect::<Result<Vec<_>, _>>()?;
            if let Some(key) = keys.iter().find(|key| positions.iter().all(|row| row.key != **key)) {
                return Err(Rule::Exit
                    .deny(format!("There is no open position in {key}. Holdings are sold with place_order."))
                    .into());
            }
            positions.retain(|row| keys.contains(&row.key));
        }
        let is_clear = self.quantity.is_none() || positions.len() == 1;
        Rule::Terms.require(is_clear, || {
            format!("`quantity` needs exactly one position, and {} were named.", positions.len())
        })?;
        Ok(positions)
    }

    fn exit_of(
        &self,
        position: &Position,
        facts: &Facts<'_>,
        unsettled: &[Leg],
    ) -> Result<OrderTerms, String> {
        let product: Product =
            from_word(&position.product).ok_or("it can be closed only in the broker's app")?;
        if position.quantity < 0 && product.is_delivery() {
            return Err("it is today's sale from holdings, and not a short".into());
        }
        let instrument = facts.instrument(&position.key).ok_or("it is not in the instrument list")?;
        let side = if position.quantity > 0 { TransactionType::Sell } else { TransactionType::Buy };
        let mut terms = OrderTerms::new(position.key.clone(), side, OrderType::Market, product, 0);
        let staying = closing_orders(facts, &terms).filter(|order| !self.cancels(order));
        let uncovered = position.quantity.abs() - staying.map(Order::quantity_to_come).sum::<i64>();
        if uncovered <= 0 {
            return Err("open orders already close it, so change or cancel those".into());
        }
        let uncovered = uncovered - Side::from(&terms).unlisted(facts, unsettled);
        if uncovered <= 0 {
            return Err(
                "an earlier exit, whose outcome is unknown, may yet close it, so use the broker's own app"
                    .into(),
            );
        }
        if self.quantity.is_some_and(|quantity| quantity > uncovered) {
            return Err(format!(
                "only {uncovered} is left to close, and more would open the opposite position"
            ));
        }
        terms.quantity = self.quantity.unwrap_or(uncovered);
        terms.market_protection = Some(self.market_protection.unwrap_or(usual_protection(Some(instrument))));
        Ok(terms)
    }

    /// A part exit keeps the stops for the rest. Cancelling a cover order's stop is itself an exit.
    fn cancels(&self, order: &Order) -> bool {
        self.quantity.is_none() && order.status == "TRIGGER PENDING" && order.parent_order_id.is_none()
    }
}

fn left_note(key: &InstrumentKey, product: impl Display, why: &str) -> String {
    format!("{key} ({product}) is left as it is: {why}.")
}

/// A GTT that closes a position would open the opposite one after its exit. It is deleted once the exit has filled,
/// and last, so that no exit waits for it. A sale of shares that have gone is only rejected.
fn retire_gtts(draft: &mut Draft, facts: &Facts<'_>) {
    for (index, write) in draft.writes.clone().iter().enumerate() {
        let Write::PlaceOrder(exit) = write else { continue };
        let side = Side::from(exit);
        let active = facts.gtts.iter().flatten().filter(|gtt| gtt.is_active() && !side.sells_delivery());
        let (held, closing) = (side.held(facts), active.filter_map(|gtt| Some((gtt, side.in_gtt(gtt)?))));
        for (gtt, quantity) in closing {
            if exit.quantity == held && quantity <= held {
                draft.push(Write::DeleteGtt { gtt_id: gtt.id.clone(), key: gtt.key.clone() }, vec![index]);
            } else if quantity > held - exit.quantity {
                draft.notes.push(format!(
                    "GTT {} trades {quantity} of {}, more than this leaves. Change or delete it, or it can open the opposite position.",
                    gtt.id, gtt.key
                ));
            }
        }
    }
}

fn closing_orders<'a>(facts: &'a Facts<'_>, exit: &OrderTerms) -> impl Iterator<Item = &'a Order> {
    let is_alike = |order: &&Order| {
        order.key == exit.key
            && order.product == word(exit.product)
            && order.transaction_type == exit.transaction_type
    };
    facts.orders.iter().flatten().filter(is_alike).filter(|order| order.may_be_working())
}
