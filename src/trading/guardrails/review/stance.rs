//! Whether an order only closes a position, or opens one.

use super::{Occasion, Review};
use crate::domain::order::Product;
use crate::domain::word::word;
use crate::domain::write::{OrderTerms, Variety};
use crate::trading::guardrails::exposure::Side;
use crate::trading::guardrails::hedges::bares_short;
use crate::trading::{Denial, Rule};

const UNKNOWN_EXIT: &str = " An earlier exit that the broker does not list may yet trade. Look in the broker's own \
    app, and close the position there if it is still open.";

pub const BARES_SHORT: &str =
    "This leaves a short option without its hedge, so it counts as selling one short.";

/// Tells how a hedge can be sold whatever the caps.
pub fn with_way_out(mut denial: Denial, bares_short: bool) -> Denial {
    if bares_short {
        denial.message +=
            &format!(" {BARES_SHORT} Close the short first, or both together with exit_positions.");
    }
    denial
}

pub enum Stance {
    Exit,
    /// It closes a long option that a short one relies on.
    BaresShort,
    /// With a warning, if it could be taken for an exit.
    Entry(Option<String>),
}

impl Review<'_> {
    /// An order that is sized as an exit must fit as one.
    pub(super) fn stance(&self, terms: &OrderTerms, occasion: Occasion<'_>) -> Result<Stance, Denial> {
        let (side, key) = (Side::from(terms), &terms.key);
        let (held, covered) = (side.held(self.facts), self.covered(side, occasion));
        let quantity = match occasion {
            Occasion::ChangeOf(order) => terms.quantity - order.filled_quantity + order.unreleased_quantity,
            _ => terms.quantity,
        };
        // A cover order brings a stop of its own, which would open a position if the order were an exit.
        if quantity <= held - covered && terms.variety != Variety::Co {
            let (rest, earlier) =
                (OrderTerms { quantity, ..terms.clone() }, self.earlier.iter().map(|(write, _)| write));
            let bares = bares_short(self.facts, &rest, earlier, |side| self.covered(side, occasion));
            return Ok(if bares { Stance::BaresShort } else { Stance::Exit });
        }
        let product = word(terms.product);
        Rule::Exit.require(quantity > held || terms.variety != Variety::Co, || {
            format!("A cover order cannot close the position in {key}: its stop would open it again.")
        })?;
        let is_gtt = matches!(occasion, Occasion::Gtt { .. });
        Rule::Exit.require((quantity > held || is_gtt) && !side.sells_delivery(), || {
            let advice = if side.unlisted(self.facts, &self.standing.recent) > 0 { UNKNOWN_EXIT } else { "" };
            let holding = self.facts.holding(key).filter(|_| terms.product == Product::Cnc);
            let pledged = match holding.and_then(|holding| holding.pledged_quantity) {
                Some(pledged @ 1..) => format!(" Another {pledged} are pledged, and must first be released in the broker's app."),
                _ => String::new(),
            };
            format!(
                "{quantity} of {key} ({product}) cannot be closed: {held} is held, and orders that are unfilled or unknown cover {covered}.{pledged}{advice}"
            )
        })?;
        Ok(Stance::Entry((held > 0).then(|| match covered {
            0 => format!("This is more than the {held} held in {key}, so it opens the opposite position."),
            _ => format!("{held} is held in {key} and other orders cover {covered}, so this can open the opposite position."),
        })))
    }

    /// How much of the position other orders would close.
    fn covered(&self, side: Side<'_>, occasion: Occasion<'_>) -> i64 {
        let changed = if let Occasion::ChangeOf(order) = occasion { Some(&*order.order_id) } else { None };
        let earlier = self.earlier.iter().map(|(write, _)| write);
        let under_way = side.covered(self.facts, &self.standing.recent, earlier, changed);
        match occasion {
            // The broker rejects a sale of shares that have gone, so such a GTT can open nothing.
            Occasion::Gtt { .. } if side.sells_delivery() => 0,
            Occasion::Gtt { replaces, .. } => {
                under_way + side.in_gtts(self.facts, &self.standing.recent, replaces)
            }
            _ => under_way,
        }
    }
}
