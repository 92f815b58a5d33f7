//! The day's orders, their histories and their trades.

use axum::extract::Path;
use serde_json::{Value, json};

use super::book::Book;
use super::caller::Caller;
use super::funds::spendable;
use super::order::{Leg, Order, Rejection, Status};
use super::reply::{Refusal, Reply, data, merged, timestamp};

const RECEIVING: [&str; 3] = ["PUT ORDER REQ RECEIVED", "VALIDATION PENDING", "OPEN PENDING"];

pub async fn list(caller: Caller) -> Reply {
    let book = Book::of(&caller);
    let desk = Desk::new(&caller, &book);
    data(book.orders.iter().map(|order| desk.current(order)).collect::<Value>())
}

pub async fn history(caller: Caller, Path(id): Path<String>) -> Reply {
    let book = Book::of(&caller);
    let (order, desk) = (find(&book, &id)?, Desk::new(&caller, &book));
    let earlier = earlier_states(order).into_iter().map(|state| desk.row(order, state));
    data(earlier.chain([desk.current(order)]).collect::<Value>())
}

pub async fn trades(caller: Caller) -> Reply {
    data(Book::of(&caller).orders.iter().flat_map(trade_rows).collect::<Value>())
}

pub async fn trades_of_order(caller: Caller, Path(id): Path<String>) -> Reply {
    data(trade_rows(find(&Book::of(&caller), &id)?).collect::<Value>())
}

fn find<'a>(book: &'a Book, id: &str) -> Result<&'a Order, Refusal> {
    book.orders.iter().find(|order| order.id.to_string() == id).ok_or_else(|| Refusal::unknown("order_id"))
}

/// An order at one point in its life.
#[derive(Clone, Copy)]
struct State {
    status: &'static str,
    price: f64,
    fills: usize,
}

fn earlier_states(order: &Order) -> Vec<State> {
    let placed = |status| State { status, price: order.first_price.unwrap_or(order.leg.price), fills: 0 };
    let changed = |status, fills| State { status, price: order.leg.price, fills };
    let mut states = RECEIVING.map(placed).to_vec();
    if order.first_price.is_some() {
        states.extend(["OPEN", "MODIFY VALIDATION PENDING", "MODIFY PENDING"].map(placed));
        states.push(changed("MODIFIED", 0));
    }
    states.extend((0..order.fills.len()).map(|fills| changed("OPEN", fills)));
    match order.status {
        Status::AfterMarket => states.clear(),
        Status::Rejected(_) => states.truncate(2),
        Status::Cancelled => {
            states.extend(["OPEN", "CANCEL PENDING"].map(|status| changed(status, order.fills.len())))
        }
        Status::Open | Status::TriggerPending | Status::Complete => {}
    }
    states
}

/// What an order's row says about the account.
struct Desk<'a> {
    user_id: &'a str,
    spendable: f64,
}

impl<'a> Desk<'a> {
    fn new(caller: &'a Caller, book: &Book) -> Self {
        Self { user_id: caller.user.as_str(), spendable: spendable(caller, book) }
    }

    fn current(&self, order: &Order) -> Value {
        let status = match order.status {
            Status::Open => "OPEN",
            Status::TriggerPending => "TRIGGER PENDING",
            Status::AfterMarket => "AMO REQ RECEIVED",
            Status::Complete => "COMPLETE",
            Status::Cancelled => "CANCELLED",
            Status::Rejected(_) => "REJECTED",
        };
        let row = self.row(order, State { status, price: order.leg.price, fills: order.fills.len() });
        let outcome = match order.status {
            // As on Kite, a cancelled quantity still counts as pending.
            Status::Cancelled => json!({"cancelled_quantity": row["pending_quantity"]}),
            Status::Rejected(rejection) => {
                let (message, raw) = self.explain(rejection, order.leg);
                json!({"status_message": message, "status_message_raw": raw, "pending_quantity": 0})
            }
            _ => json!({}),
        };
        merged(row, outcome)
    }

    fn explain(&self, rejection: Rejection, leg: Leg) -> (String, &'static str) {
        match rejection {
            Rejection::ShortOfFunds => {
                let (required, available) = (leg.value(), self.spendable);
                let message =
                    format!("Required margin is {required:.2} but available margin is {available:.2}.");
                (format!("Insufficient funds. {message}"), "RMS:Margin Exceeds")
            }
            Rejection::BelowCircuit => {
                (format!("The price, {}, is under the lower circuit limit.", leg.price), "RMS:Circuit Limit")
            }
        }
    }

    fn row(&self, order: &Order, state: State) -> Value {
        let fills = &order.fills[..state.fills];
        let filled: u32 = fills.iter().map(|fill| fill.quantity).sum();
        let paid: f64 = fills.iter().map(|fill| f64::from(fill.quantity) * fill.price).sum();
        let at_exchange = !RECEIVING.contains(&state.status)
            && !matches!(order.status, Status::AfterMarket | Status::Rejected(_));
        let exchange_time = at_exchange.then(|| timestamp(order.placed_at));
        let details = json!({
            "placed_by": self.user_id,
            "exchange_order_id": at_exchange.then(|| exchange_order_id(order)),
            "parent_order_id": null,
            "status": state.status,
            "status_message": null,
            "status_message_raw": null,
            "order_timestamp": timestamp(order.placed_at),
            "exchange_update_timestamp": exchange_time,
            "exchange_timestamp": exchange_time,
            "variety": if order.status == Status::AfterMarket { "amo" } else { "regular" },
            "modified": order.first_price.is_some_and(|first| first != state.price),
            "order_type": if order.trigger_price.is_some() { "SL" } else { "LIMIT" },
            "validity": "DAY",
            "quantity": order.leg.quantity,
            "disclosed_quantity": 0,
            "price": state.price,
            "trigger_price": order.trigger_price.unwrap_or(0.0),
            "average_price": paid / f64::from(filled.max(1)),
            "filled_quantity": filled,
            "pending_quantity": order.leg.quantity - filled,
            "cancelled_quantity": 0,
            "market_protection": 0,
            "meta": {},
            "tag": null,
            "guid": null,
        });
        merged(identity(order), details)
    }
}

fn trade_rows(order: &Order) -> impl Iterator<Item = Value> {
    (0..).zip(&order.fills).map(|(number, fill): (u64, _)| {
        let trade = json!({
            "trade_id": (order.id % 100_000_000 * 100 + number).to_string(),
            "exchange_order_id": exchange_order_id(order),
            "average_price": fill.price,
            "quantity": fill.quantity,
            "fill_timestamp": timestamp(order.placed_at),
            // Kite gives only the time of day here.
            "order_timestamp": order.placed_at.time().to_string(),
            "exchange_timestamp": timestamp(order.placed_at),
        });
        merged(identity(order), trade)
    })
}

fn identity(order: &Order) -> Value {
    let Leg { instrument, product, side, .. } = order.leg;
    json!({
        "order_id": order.id.to_string(),
        "exchange": instrument.exchange(),
        "tradingsymbol": instrument.symbol(),
        "instrument_token": instrument.token(),
        "product": product,
        "transaction_type": side,
    })
}

fn exchange_order_id(order: &Order) -> String {
    format!("11{:014}", order.id % 100_000_000_000_000)
}
