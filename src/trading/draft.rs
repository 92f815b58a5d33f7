//! Turns what an assistant asked for into exact writes.

mod exits;
mod sequence;

use chrono::NaiveDate;
use rust_decimal::dec;

pub use self::exits::ExitWish;
use super::facts::Facts;
use super::{Denial, Rule, TradeError};
use crate::domain::catalog::Instrument;
use crate::domain::gtt::Gtt;
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::{Figure, Percent};
use crate::domain::order::{Product, TransactionType};
use crate::domain::order_book::Order;
use crate::domain::text::clip;
use crate::domain::word::word;
use crate::domain::write::{
    FundOrderTerms, GttTerms, GttTrigger, OrderChange, OrderTerms, SipTerms, Variety, WorkingOrder, Write,
};

pub enum Wish {
    /// One order, or a basket.
    Orders(Vec<OrderWish>),
    Modify {
        order_id: String,
        change: OrderChange,
    },
    Cancel {
        order_id: String,
    },
    Exit(ExitWish),
    CreateGtt(GttWish),
    ModifyGtt {
        gtt_id: String,
        triggers: Vec<GttTrigger>,
    },
    DeleteGtt {
        gtt_id: String,
    },
    FundOrder(FundOrderTerms),
    CancelFundOrder {
        order_id: String,
    },
    CreateSip(SipTerms),
    CancelSip {
        sip_id: String,
    },
}

/// An instrument as it was typed.
pub struct Target {
    pub exchange: Option<String>,
    pub name: String,
}

pub struct OrderWish {
    pub target: Target,
    /// Takes the instrument, once that is known.
    pub terms: Box<dyn FnOnce(InstrumentKey) -> OrderTerms + Send + Sync>,
}

pub struct GttWish {
    pub target: Target,
    pub transaction_type: TransactionType,
    pub product: Product,
    pub triggers: Vec<GttTrigger>,
}

#[derive(Default)]
pub struct Draft {
    pub writes: Vec<Write>,
    /// For each write, the earlier ones that it waits for.
    pub awaits: Vec<Vec<usize>>,
    pub notes: Vec<String>,
}

impl Draft {
    fn push(&mut self, write: Write, awaits: Vec<usize>) -> usize {
        self.writes.push(write);
        self.awaits.push(awaits);
        self.writes.len() - 1
    }
}

impl Wish {
    pub(super) async fn draft(self, facts: &mut Facts<'_>, today: NaiveDate) -> Result<Draft, TradeError> {
        let write = match self {
            Self::Orders(wishes) => return orders(wishes, facts, today).await,
            Self::Exit(wish) => return wish.draft(facts, today).await,
            Self::Modify { order_id, change } => modify(facts, &order_id, change).await?,
            Self::Cancel { order_id } => {
                Write::CancelOrder { order: find_order(facts.read_orders().await?, &order_id)?.into() }
            }
            Self::CreateGtt(GttWish { target, transaction_type, product, triggers }) => {
                let key =
                    facts.read_list().await?.find(target.exchange.as_deref(), &target.name, today)?.to_key();
                Write::CreateGtt(GttTerms {
                    key,
                    transaction_type,
                    product,
                    triggers: lower_first(triggers),
                    last_price: None,
                })
            }
            Self::ModifyGtt { gtt_id, triggers } => {
                let before = GttTerms::of(find_gtt(facts.read_gtts().await?, &gtt_id)?);
                let before = before.ok_or_else(|| {
                    Rule::Terms.deny("That kind of GTT can be changed only in the broker's app.")
                })?;
                Write::ModifyGtt {
                    gtt_id,
                    terms: GttTerms { triggers: lower_first(triggers), ..before.clone() },
                    before,
                }
            }
            Self::DeleteGtt { gtt_id } => {
                Write::DeleteGtt { key: find_gtt(facts.read_gtts().await?, &gtt_id)?.key.clone(), gtt_id }
            }
            Self::FundOrder(terms) => Write::PlaceFundOrder(terms),
            Self::CancelFundOrder { order_id } => {
                let order = facts.read_fund_orders().await?.iter().find(|order| order.order_id == order_id);
                Write::CancelFundOrder {
                    fund: clip(&order.ok_or_else(|| none_such("fund order", &order_id))?.fund, 100),
                    order_id,
                }
            }
            Self::CreateSip(terms) => Write::CreateSip(terms),
            Self::CancelSip { sip_id } => {
                let sip = facts.read_sips().await?.iter().find(|sip| sip.sip_id == sip_id);
                Write::CancelSip {
                    fund: clip(&sip.ok_or_else(|| none_such("SIP", &sip_id))?.fund, 100),
                    sip_id,
                }
            }
        };
        Ok(Draft { writes: vec![write], awaits: vec![Vec::new()], notes: Vec::new() })
    }
}

async fn orders(
    wishes: Vec<OrderWish>,
    facts: &mut Facts<'_>,
    today: NaiveDate,
) -> Result<Draft, TradeError> {
    let list = facts.read_list().await?;
    let mut orders = Vec::new();
    for OrderWish { target, terms } in wishes {
        let instrument = list.find(target.exchange.as_deref(), &target.name, today)?;
        let mut terms = terms(instrument.to_key());
        if !terms.order_type.has_limit() {
            terms.market_protection.get_or_insert(usual_protection(Some(instrument)));
        }
        orders.push((Some(instrument), terms));
    }
    let mut draft = Draft::default();
    for (terms, awaits) in sequence::hedges_first(orders) {
        // An iceberg's first part would pass for the whole, and an after-market order cannot fill in time.
        let cannot_be_awaited = |index: &usize| matches!(&draft.writes[*index], Write::PlaceOrder(hedge) if matches!(hedge.variety, Variety::Amo | Variety::Iceberg));
        Rule::Terms.require(!awaits.iter().any(cannot_be_awaited), || {
            format!("{} must wait for its hedge to fill, so that hedge cannot be an after-market or iceberg order.", terms.key)
        })?;
        draft.push(Write::PlaceOrder(terms), awaits);
    }
    Ok(draft)
}

/// Drops what would not change, so that the user sees, and the broker gets, only what does.
async fn modify(facts: &mut Facts<'_>, order_id: &str, asked: OrderChange) -> Result<Write, TradeError> {
    facts.read_list().await?;
    let found = find_order(facts.read_orders().await?, order_id)?;
    let order = WorkingOrder::from(found);
    let mut change = OrderChange {
        order_type: asked.order_type.filter(|kind| word(kind) != order.order_type),
        quantity: asked.quantity.filter(|quantity| *quantity != order.quantity),
        price: asked.price.filter(|price| Some(*price) != order.price),
        trigger_price: asked.trigger_price.filter(|trigger| Some(*trigger) != order.trigger_price),
        disclosed_quantity: asked.disclosed_quantity.filter(|shown| Some(*shown) != found.disclosed_quantity),
        validity: asked.validity.filter(|validity| word(validity) != order.validity),
        market_protection: None,
    };
    Rule::Terms
        .require(change != OrderChange::default(), || format!("That would change nothing in {order}."))?;
    let is_market = order.changed_by(&change).is_some_and(|terms| !terms.order_type.has_limit());
    change.market_protection =
        asked.market_protection.or(is_market.then(|| usual_protection(facts.instrument(&order.key))));
    Ok(Write::ModifyOrder { order, change })
}

/// Options move further in a moment than their underlying does.
fn usual_protection(instrument: Option<Instrument<'_>>) -> Percent {
    Figure(if instrument.is_some_and(|instrument| instrument.kind().is_option()) { dec!(5) } else { dec!(2) })
}

fn lower_first(mut triggers: Vec<GttTrigger>) -> Vec<GttTrigger> {
    triggers.sort_by_key(|leg| leg.trigger_price);
    triggers
}

fn find_order<'a>(orders: &'a [Order], id: &str) -> Result<&'a Order, Denial> {
    orders.iter().find(|order| order.order_id == id).ok_or_else(|| none_such("order today", id))
}

fn find_gtt<'a>(gtts: &'a [Gtt], id: &str) -> Result<&'a Gtt, Denial> {
    gtts.iter().find(|gtt| gtt.id == id).ok_or_else(|| none_such("GTT", id))
}

fn none_such(what: &str, id: &str) -> Denial {
    Rule::Terms.deny(format!("This account has no {what} with the id {:?}.", clip(id, 64)))
}
