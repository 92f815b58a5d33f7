//! Standing orders. Each leg is judged as the limit order that it would place.

use super::{Occasion, Review, gone};
use crate::domain::gtt::Gtt;
use crate::domain::order::OrderType;
use crate::domain::write::{GttTerms, GttTrigger, OrderTerms};
use crate::trading::plan::Assessment;
use crate::trading::{Denial, Rule};

impl Review<'_> {
    pub(super) fn gtt(&self, terms: &GttTerms, replaces: Option<&str>) -> Result<Assessment, Denial> {
        let assess = |leg: &GttTrigger| {
            let order = OrderTerms::new(
                terms.key.clone(),
                terms.transaction_type,
                OrderType::Limit,
                terms.product,
                leg.quantity,
            );
            let occasion = Occasion::Gtt { trigger: leg.trigger_price, replaces };
            self.order(&OrderTerms { price: Some(leg.price), ..order }, occasion)
        };
        let legs = terms.triggers.iter().map(assess).collect::<Result<Vec<_>, _>>()?;
        // Only one leg can fire, so the riskier counts.
        let riskiest = legs.into_iter().max_by_key(|leg| (!leg.reduces_risk, leg.value));
        let mut assessed = riskiest.ok_or_else(|| Rule::Terms.deny("A GTT needs a trigger."))?;
        if let ([lower, upper], Some(last)) = (terms.triggers.as_slice(), assessed.last_price) {
            Rule::Terms.require(lower.trigger_price < last && last < upper.trigger_price, || {
                format!("One trigger must be below the last price of {last}, and the other above it.")
            })?;
        }
        if assessed.opens_nothing() && !terms.product.is_delivery() {
            let outlives =
                "If the position is closed another way, delete this GTT, or it will open the opposite one.";
            assessed.notes.push(outlives.into());
        }
        Ok(assessed)
    }

    pub(super) fn change_gtt(
        &self,
        id: &str,
        before: &GttTerms,
        terms: &GttTerms,
    ) -> Result<Assessment, Denial> {
        GttTerms::of(self.active_gtt(id)?).filter(|now| now.is_same_as(before)).ok_or_else(|| gone("GTT"))?;
        Rule::Terms.require(!terms.is_same_as(before), || "That would change nothing in the GTT.".into())?;
        self.gtt(terms, Some(id))
    }

    pub(super) fn active_gtt(&self, id: &str) -> Result<&Gtt, Denial> {
        self.facts
            .gtts
            .iter()
            .flatten()
            .find(|gtt| gtt.id == id && gtt.is_active())
            .ok_or_else(|| gone("GTT"))
    }
}
