//! The stop that goes back after its exit failed. It is held to no cap, and only to what is there to protect.

use super::exposure::Side;
use super::terms::{Steps, usual_protection};
use super::unreadable::check_readable;
use crate::domain::order::{OrderType, TransactionType};
use crate::domain::write::OrderTerms;
use crate::trading::Denial;
use crate::trading::facts::Facts;
use crate::trading::ledger::Leg;

/// Takes the stop as it was, for the quantity that did not exit. Nothing if other orders have closed or cover that.
/// `is_past_trigger` is the broker's word from an earlier try, for when there is no quote.
pub fn stop_to_restore(
    mut stop: OrderTerms,
    is_past_trigger: bool,
    facts: &Facts<'_>,
    recent: &[Leg],
) -> Result<Option<OrderTerms>, Denial> {
    let side = Side::from(&stop);
    check_readable(facts, side, false)?;
    stop.quantity = stop.quantity.min(side.held(facts) - side.covered(facts, recent, [].into_iter(), None));
    let Some(trigger) = stop.trigger_price.filter(|_| stop.quantity > 0) else { return Ok(None) };

    let (instrument, side) = (facts.instrument(&stop.key), stop.transaction_type);
    let protection = usual_protection(instrument);
    // Only a quote will do: by an old price, a stop that has not fired could turn into a sale.
    let has_fired = facts.prices.get(&stop.key).map_or(is_past_trigger, |&last| match side {
        TransactionType::Buy => last >= trigger,
        TransactionType::Sell => last <= trigger,
    });
    // The broker takes no stop whose trigger has been passed, so it goes as the order that it would have become.
    if has_fired {
        let steps = instrument.map(|instrument| Steps::of(instrument, stop.product)).transpose()?;
        stop.price = stop.price.or(steps.map(|steps| steps.worst_price(trigger, side, protection)));
        stop.trigger_price = None;
    }
    stop.order_type = match (has_fired, stop.price) {
        (true, Some(_)) => OrderType::Limit,
        (true, None) => OrderType::Market,
        (false, Some(_)) => OrderType::StopLimit,
        (false, None) => OrderType::StopMarket,
    };
    stop.market_protection = stop.price.is_none().then_some(protection);
    Ok(Some(stop))
}
