//! Cash and collateral, less what the positions and resting orders block.

use axum::extract::Path;
use serde_json::{Value, json};

use super::book::Book;
use super::caller::Caller;
use super::holdings::Holding;
use super::margin::{Margin, paise, premium};
use super::market::{Exchange, Tick};
use super::order::{Leg, Order};
use super::positions::Position;
use super::reply::{Refusal, Reply, data};

#[derive(Clone, Copy, PartialEq)]
enum Segment {
    Equity,
    Commodity,
}

pub async fn both_segments(caller: Caller) -> Reply {
    let book = Book::of(&caller);
    let [equity, commodity] =
        [Segment::Equity, Segment::Commodity].map(|segment| funds(&caller, &book, segment));
    data(json!({"equity": equity, "commodity": commodity}))
}

pub async fn one_segment(caller: Caller, Path(segment): Path<String>) -> Reply {
    let segment = match segment.as_str() {
        "equity" => Segment::Equity,
        "commodity" => Segment::Commodity,
        _ => return Err(Refusal::input("Invalid `segment`.")),
    };
    data(funds(&caller, &Book::of(&caller), segment))
}

/// What the equity segment has left for a new order.
pub fn spendable(caller: &Caller, book: &Book) -> f64 {
    Funds::of(caller, book, Segment::Equity).net()
}

struct Funds {
    cash: f64,
    collateral: f64,
    blocked: Margin,
}

impl Funds {
    /// Margins and collateral are valued at the previous close, so they hold through the session.
    fn of(caller: &Caller, book: &Book, segment: Segment) -> Self {
        let close = Tick::close_before(book.tick.date);
        let (usual_cash, collateral) = match segment {
            Segment::Equity => {
                (2e6, paise(Holding::all(caller).iter().map(|held| held.collateral(close)).sum()))
            }
            Segment::Commodity => (4e5, 0.0),
        };
        let cash = paise(usual_cash * caller.scale().max(1) as f64 * caller.dice("cash").between(1.0, 1.5));
        Self { cash, collateral, blocked: blocked(book, segment, close) }
    }

    fn net(&self) -> f64 {
        self.cash + self.collateral - self.blocked.total()
    }
}

fn funds(caller: &Caller, book: &Book, segment: Segment) -> Value {
    let funds = Funds::of(caller, book, segment);
    let Funds { cash, collateral, blocked } = funds;
    let debits = blocked.total();
    json!({
        "enabled": true,
        "net": funds.net(),
        "available": {
            "adhoc_margin": 0,
            "cash": cash,
            "opening_balance": cash,
            "live_balance": cash - debits,
            "collateral": collateral,
            "intraday_payin": 0,
        },
        "utilised": {
            "debits": debits,
            "exposure": blocked.exposure,
            "m2m_realised": 0,
            "m2m_unrealised": 0,
            "option_premium": blocked.option_premium,
            "payout": 0,
            "span": blocked.span,
            "holding_sales": 0,
            "turnover": 0,
            "liquid_collateral": 0,
            "stock_collateral": collateral,
            "delivery": blocked.var,
        },
    })
}

fn blocked(book: &Book, segment: Segment, close: Tick) -> Margin {
    let belongs = |leg: &Leg| (leg.instrument.exchange() == Exchange::Mcx) == (segment == Segment::Commodity);
    let open: Vec<_> = Position::all(book).iter().filter_map(Position::open).filter(belongs).collect();
    // Premiums of earlier days have already left the opening balance.
    let option_premium = premium(book.orders.iter().flat_map(Order::trades).filter(belongs));
    let held = Margin { option_premium, ..Margin::together(&open, close) };
    let resting = book.orders.iter().filter_map(Order::resting).filter(belongs);
    resting.map(|leg| Margin::alone(leg, close)).chain([held]).sum()
}
