//! The made-up GTTs on an account's holdings.

use chrono::Days;

use super::{Firing, Gtt, Status, Trigger, first_id};
use crate::sandbox::kite::caller::Caller;
use crate::sandbox::kite::flaw::Flaw;
use crate::sandbox::kite::holdings::Holding;
use crate::sandbox::kite::market::{Exchange, Instrument, Tick};
use crate::sandbox::kite::order::{Leg, Product, Side};

/// Status, and triggers against the share's level: further out than its price wanders.
const PLANS: [(Status, &[f64]); 5] = [
    (Status::Active, &[0.78, 1.28]),
    (Status::Active, &[0.8]),
    (Status::Active, &[1.25]),
    (Status::Triggered, &[]),
    (Status::Cancelled, &[0.75]),
];

impl Gtt {
    pub fn seeded(caller: &Caller, holdings: &[Holding]) -> Vec<Self> {
        let sellable = holdings.iter().filter(|holding| holding.free > 0);
        let plans = PLANS.into_iter().cycle().take(PLANS.len() * caller.scale());
        (0..)
            .zip(sellable.zip(plans))
            .map(|(number, (holding, plan))| gtt(caller, number, (holding.share, holding.free), plan))
            .collect()
    }

    /// One that can fire and whose stop sells at market, and a cancelled one with no quantity.
    pub fn odd(caller: &Caller) -> Vec<Self> {
        let share = |symbol| Instrument::share(Exchange::Nse, symbol);
        let mut armed = Self { seeded: false, ..gtt(caller, 0, (share("LT"), 25), PLANS[0]) };
        let stop = &mut armed.triggers[0];
        (stop.order.price, stop.market_protection) = (0.0, Some(-1.0));
        let cancelled = gtt(caller, 1, (share("COALINDIA"), 10), PLANS[4]);
        vec![armed, Self { leg_flaw: Some(Flaw::NullQuantity), ..cancelled }]
    }
}

fn gtt(
    caller: &Caller,
    number: u64,
    (share, quantity): (Instrument, u32),
    (status, levels): (Status, &[f64]),
) -> Gtt {
    let created = Tick::close_before(caller.now.date() - Days::new(20 + number));
    let ended = (status != Status::Active).then(|| Tick::close_before(caller.now.date() - Days::new(7)));
    let fired = ended.filter(|_| status == Status::Triggered);
    let last_price = share.price(created);
    let waiting = levels.iter().map(|level| share.on_tick(share.asset.level * level));
    let triggers = waiting.chain(fired.map(|tick| share.price(tick))).map(|price| {
        let side = if levels.len() < 2 && price < last_price { Side::Buy } else { Side::Sell };
        // Its limit is a little past the trigger, so that it fills.
        let limit = share.on_tick(price * (1.0 + side.sign() * 0.005));
        let order = Leg { instrument: share, product: Product::Cnc, side, quantity, price: limit };
        let firing = fired
            .map(|tick| Firing { price, outcome: Ok(caller.first_order_id(tick.date) + 1_000 + number) });
        Trigger { price, order, market_protection: None, firing }
    });
    Gtt {
        id: first_id(caller) + number,
        status,
        seeded: true,
        created_at: created.time(),
        updated_at: ended.unwrap_or(created).time(),
        last_price,
        triggers: triggers.collect(),
        leg_flaw: None,
    }
}
