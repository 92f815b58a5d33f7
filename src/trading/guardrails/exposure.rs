//! How much of a position is still there to close.

use crate::domain::gtt::Gtt;
use crate::domain::instrument::InstrumentKey;
use crate::domain::order::{Product, TransactionType};
use crate::domain::order_book::Order;
use crate::domain::positions::Position;
use crate::domain::word::word;
use crate::domain::write::{OrderTerms, Write};
use crate::trading::facts::Facts;
use crate::trading::ledger::Leg;

/// One side of one position.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub key: &'a InstrumentKey,
    pub product: Product,
    pub transaction_type: TransactionType,
}

impl<'a> From<&'a OrderTerms> for Side<'a> {
    fn from(terms: &'a OrderTerms) -> Self {
        Self { key: &terms.key, product: terms.product, transaction_type: terms.transaction_type }
    }
}

impl Side<'_> {
    pub fn sells_delivery(self) -> bool {
        self.product.is_delivery() && self.transaction_type == TransactionType::Sell
    }

    /// What orders on this side could close, if none were working.
    pub fn held(self, facts: &Facts<'_>) -> i64 {
        let quantity = self.position(facts).map_or(0, |position| position.quantity);
        let closable = (-self.transaction_type.signed(quantity)).max(0);
        let holding = facts.holding(self.key);
        match (self.product, self.transaction_type) {
            (Product::Cnc, TransactionType::Sell) => {
                let sold = holding.and_then(|holding| holding.sold_today_quantity);
                closable + holding.map_or(0, |holding| self.left_of(facts, holding.sellable_quantity(), sold))
            }
            (Product::Mtf, TransactionType::Sell) => {
                let funded = holding.and_then(|holding| holding.margin_funded);
                closable
                    + funded.map_or(0, |funded| {
                        self.left_of(facts, funded.quantity, Some(funded.sold_today_quantity))
                    })
            }
            // A negative delivery position is today's sale, and buying it back is a purchase.
            (Product::Cnc | Product::Mtf, TransactionType::Buy) => 0,
            (Product::Mis | Product::Nrml, _) => closable,
        }
    }

    /// A holding's quantity, less sales that the positions show and the holding does not yet.
    fn left_of(self, facts: &Facts<'_>, quantity: i64, sold_today: Option<i64>) -> i64 {
        let own = facts
            .positions
            .iter()
            .flatten()
            .filter(|row| self.is(&row.key, &row.product, self.transaction_type));
        let sold: i64 = own.map(|row| (-row.quantity).max(0)).sum();
        (quantity - (sold - sold_today.unwrap_or(0)).max(0)).max(0)
    }

    /// How much of the position other orders would close, once a request's `earlier` writes have gone.
    /// `changed` names an order that is being judged again.
    pub fn covered<'w>(
        self,
        facts: &Facts<'_>,
        recent: &[Leg],
        earlier: impl Iterator<Item = &'w Write> + Clone,
        changed: Option<&str>,
    ) -> i64 {
        let is_excused = |order: &Order| {
            let id = Some(order.order_id.as_str());
            changed == id || earlier.clone().any(|write| write.is_cancel() && write.target() == id)
        };
        self.under_way(facts, recent, is_excused) + earlier.map(|write| self.changed_by(write)).sum::<i64>()
    }

    /// What is already on its way: working orders, our writes that the book does not show yet, and fills that
    /// the position does not show yet. Orders for which `is_excused` holds are left out.
    fn under_way(self, facts: &Facts<'_>, recent: &[Leg], is_excused: impl Fn(&Order) -> bool) -> i64 {
        let working: i64 =
            self.orders(facts).filter(|order| !is_excused(order)).map(Order::quantity_to_come).sum();
        let booked = self.position(facts).and_then(|position| position.traded_today(self.transaction_type));
        let filled: i64 = self
            .orders(facts)
            .filter(|order| order.key == *self.key)
            .map(|order| order.filled_quantity)
            .sum();
        working + self.unlisted(facts, recent) + booked.map_or(0, |booked| (filled - booked).max(0))
    }

    /// What these writes of ours would trade on this side, beyond what the book shows.
    pub fn unlisted(self, facts: &Facts<'_>, legs: &[Leg]) -> i64 {
        let is_unlisted = |leg: &&Leg| match &*leg.terms {
            Write::PlaceOrder(_) => {
                let is_own = |id: Option<&String>| id.is_some() && id == leg.broker_id.as_ref();
                let mut unreadable = facts.orders.iter().flat_map(|orders| &orders.unreadable);
                !self.orders(facts).any(|order| order.has_tag(&leg.tag) || is_own(Some(&order.order_id)))
                    && !unreadable.any(|row| row.is_void && is_own(row.id.as_ref()))
            }
            Write::ModifyOrder { order, .. } => facts
                .order(&order.order_id)
                .is_some_and(|now| now.may_be_working() && now.quantity == order.quantity),
            _ => false,
        };
        let own = legs.iter().filter(|leg| self.added_by(&leg.terms) > 0);
        own.filter(is_unlisted).map(|leg| self.added_by(&leg.terms)).sum()
    }

    /// The most that a GTT would trade on this side. Only one of its legs can fire.
    pub fn in_gtt(self, gtt: &Gtt) -> Option<i64> {
        let legs = gtt.legs.iter().filter(|leg| self.is(&gtt.key, &leg.product, leg.transaction_type));
        legs.map(|leg| leg.quantity).max()
    }

    /// What GTTs other than `except` would trade on this side, with ours that the list does not show yet.
    pub fn in_gtts(self, facts: &Facts<'_>, recent: &[Leg], except: Option<&str>) -> i64 {
        let gtts = || facts.gtts.iter().flatten();
        let unlisted = |leg: &Leg| {
            let Write::CreateGtt(terms) = &*leg.terms else { return None };
            let is_listed = gtts().any(|gtt| Some(&gtt.id) == leg.broker_id.as_ref());
            // An older one that is not listed has been deleted since.
            let is_new = leg.is_unsettled() || leg.sent_at.is_some_and(|sent| facts.may_predate(sent));
            let counts =
                is_new && !is_listed && self.is(&terms.key, word(terms.product), terms.transaction_type);
            terms.triggers.iter().map(|leg| leg.quantity).max().filter(|_| counts)
        };
        let others = gtts().filter(|gtt| gtt.is_active() && Some(gtt.id.as_str()) != except);
        others.filter_map(|gtt| self.in_gtt(gtt)).chain(recent.iter().filter_map(unlisted)).sum()
    }

    /// How much more a write would trade on this side.
    pub fn added_by(self, write: &Write) -> i64 {
        self.changed_by(write).max(0)
    }

    /// The same, but negative for a change that makes an order smaller.
    fn changed_by(self, write: &Write) -> i64 {
        match write {
            Write::PlaceOrder(terms) if self.is(&terms.key, word(terms.product), terms.transaction_type) => {
                terms.quantity
            }
            Write::ModifyOrder { order, change }
                if self.is(&order.key, &order.product, order.transaction_type) =>
            {
                change.quantity.map_or(0, |quantity| quantity - order.quantity)
            }
            _ => 0,
        }
    }

    fn position<'f>(self, facts: &'f Facts<'_>) -> Option<&'f Position> {
        let mut positions = facts.positions.iter().flatten();
        positions.find(|position| position.key == *self.key && position.product == word(self.product))
    }

    fn orders<'f>(self, facts: &'f Facts<'_>) -> impl Iterator<Item = &'f Order> {
        facts
            .orders
            .iter()
            .flatten()
            .filter(move |order| self.is(&order.key, &order.product, order.transaction_type))
    }

    fn is(self, key: &InstrumentKey, product: &str, transaction_type: TransactionType) -> bool {
        let is_same_stock = self.product.is_delivery() && key.share_name() == self.key.share_name();
        (key == self.key || is_same_stock)
            && product == word(self.product)
            && transaction_type == self.transaction_type
    }
}
