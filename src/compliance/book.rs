//! Our orders against the broker's book for the day.

use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use clap::Args;
use serde::{Deserialize, Serialize};
use sqlx::QueryBuilder;
use sqlx::types::Json;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::reports::start_of;
use super::{Desk, Refusal, Role, Task};
use crate::domain::order_book::{Order, StatusClass};
use crate::domain::write::{OrderTerms, Variety, Write, WriteState};
use crate::logins::{AccessError, Visit};

const BROKER_PATIENCE: Duration = Duration::from_secs(10);
/// An order placed after the close stays in the book until the next session.
const LOOK_BACK: TimeDelta = TimeDelta::days(7);

/// Compare today's orders with the broker's book, read through the user's own login
#[derive(Args, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CompareBook {
    /// The broker's user id
    #[arg(long)]
    user: String,
}

#[derive(Serialize, ToSchema)]
pub struct Comparison {
    day: NaiveDate,
    /// Why the broker's book could not be read. If set, nothing was compared.
    not_compared: Option<String>,
    /// How many of our orders need a look. Null if nothing was compared.
    discrepancies: Option<usize>,
    orders: Vec<Line>,
}

#[derive(Serialize, ToSchema)]
pub struct Line {
    finding: Finding,
    order_id: Option<String>,
    request_id: Option<String>,
    /// Our terms, as they were sent.
    ours: Option<String>,
    our_outcome: Option<String>,
    /// The order as the broker lists it.
    theirs: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Agrees,
    TermsDiffer,
    MissingAtBroker,
    UnexpectedAtBroker,
    Duplicated,
    Unsettled,
    PlacedElsewhere,
    NotCompared,
}

#[derive(PartialEq, sqlx::FromRow)]
struct Ours {
    request_id: String,
    tag: String,
    terms: Json<Write>,
    #[sqlx(try_from = "String")]
    outcome: WriteState,
    order_id: Option<String>,
    is_of_today: bool,
}

impl Task for CompareBook {
    const NAME: &'static str = "book";
    const ROLES: &'static [Role] = Role::COMPLIANCE;
    type Answer = Comparison;

    fn user(&self) -> Option<&str> {
        Some(&self.user)
    }

    async fn run(&self, desk: &Desk) -> Result<Comparison, Refusal> {
        let day = desk.services.clock.today();
        let before = our_writes(desk, day).await?;
        let book = read_book(desk).await?;
        let ours = our_writes(desk, day).await?;
        let book = match ours == before {
            true => book,
            false => Err("an order was under way while the book was read: ask again".into()),
        };
        let orders = lines(&ours, book.as_deref().ok());
        let is_odd = |line: &&Line| !matches!(line.finding, Finding::Agrees | Finding::PlacedElsewhere);
        let discrepancies = book.is_ok().then(|| orders.iter().filter(is_odd).count());
        Ok(Comparison { day, not_compared: book.err(), discrepancies, orders })
    }
}

async fn our_writes(desk: &Desk, day: NaiveDate) -> Result<Vec<Ours>, Refusal> {
    let mut query = QueryBuilder::new("SELECT *, coalesce(sent_at, approved_at) >= ");
    query.push_bind(start_of(day)).push(" AS is_of_today FROM compliance_orders");
    query.push(" WHERE action IN ('place_order', 'modify_order') AND approved_at >= ");
    query.push_bind(start_of(day) - LOOK_BACK);
    desk.rows(query, "approved_at, request_id, leg").await
}

/// The inner error says why there is no book.
async fn read_book(desk: &Desk) -> Result<Result<Vec<Order>, String>, Refusal> {
    for account in desk.services.logins.accounts_of(desk.user()?).await? {
        if account.app.takes_key() {
            return Ok(Err("a futures account's book is not compared".into()));
        }
        match desk.services.portfolio.orders(&Visit::new(account, Instant::now() + BROKER_PATIENCE)).await {
            Err(AccessError::LoginRequired) => {}
            read => return Ok(read.map_err(|error| format!("the broker's book cannot be read: {error}"))),
        }
    }
    Ok(Err("the user has no live login, and the broker's book can be read only through one".into()))
}

fn lines(ours: &[Ours], book: Option<&[Order]>) -> Vec<Line> {
    let mut others: Vec<&Order> = book.unwrap_or_default().iter().collect();
    let mut lines = Vec::new();
    for write in ours {
        let Write::PlaceOrder(terms) = &*write.terms else { continue };
        let is_this = |order: &mut &Order| {
            order.has_tag(&write.tag) || write.order_id.as_ref() == Some(&order.order_id)
        };
        let mut listed: Vec<_> = others.extract_if(.., is_this).collect();
        // A cover order's stop and an iceberg's later parts repeat the tag.
        listed.retain(|order| {
            order.parent_order_id.is_none() || write.order_id.as_ref() == Some(&order.order_id)
        });
        if listed.is_empty() && !write.is_of_today {
            continue;
        }
        let theirs: Vec<_> = listed.iter().map(|order| describe(order)).collect();
        lines.push(Line {
            finding: book.map_or(Finding::NotCompared, |_| judge(write.outcome, terms, &listed, ours)),
            order_id: write.order_id.clone().or(listed.first().map(|order| order.order_id.clone())),
            request_id: Some(write.request_id.clone()),
            ours: Some(write.terms.to_string()),
            our_outcome: Some(write.outcome.as_str().into()),
            theirs: (!theirs.is_empty()).then(|| theirs.join("; ")),
        });
    }
    lines.extend(others.into_iter().map(|order| Line {
        finding: Finding::PlacedElsewhere,
        order_id: Some(order.order_id.clone()),
        request_id: None,
        ours: None,
        our_outcome: None,
        theirs: Some(describe(order)),
    }));
    lines
}

fn judge(outcome: WriteState, terms: &OrderTerms, listed: &[&Order], ours: &[Ours]) -> Finding {
    match (outcome, listed) {
        (_, [_, _, ..]) => Finding::Duplicated,
        (WriteState::Queued | WriteState::Sending | WriteState::Unknown, _) => Finding::Unsettled,
        (WriteState::Accepted, []) => Finding::MissingAtBroker,
        (WriteState::Accepted, [order]) if has_terms(order, terms.clone(), ours) => Finding::Agrees,
        (WriteState::Accepted, _) => Finding::TermsDiffer,
        (WriteState::Refused, [order]) if order.class() == StatusClass::Rejected => Finding::Agrees,
        (_, [_]) => Finding::UnexpectedAtBroker,
        (_, []) => Finding::Agrees,
    }
}

/// Whether the order is as we placed it, after the changes that we made to it.
fn has_terms(order: &Order, mut terms: OrderTerms, ours: &[Ours]) -> bool {
    for write in ours.iter().filter(|write| write.outcome == WriteState::Accepted) {
        if let Write::ModifyOrder { order: changed, change } = &*write.terms
            && changed.order_id == order.order_id
        {
            terms.order_type = change.order_type.unwrap_or(terms.order_type);
            terms.quantity = change.quantity.unwrap_or(terms.quantity);
            terms.price = change.price.or(terms.price);
        }
    }
    order.key == terms.key
        && order.transaction_type == terms.transaction_type
        // The book lists an iceberg part by part, and a protected market order at the broker's own price.
        && (terms.variety == Variety::Iceberg || order.quantity == terms.quantity)
        && (!terms.order_type.has_limit() || order.price == terms.price)
}

fn describe(order: &Order) -> String {
    let Order { order_id, key, quantity, filled_quantity, status, .. } = order;
    let price = order.price.map(|price| format!(" at {price}")).unwrap_or_default();
    let side = order.transaction_type.as_str();
    format!("{order_id}: {side} {quantity} {key}{price}, {status}, {filled_quantity} filled")
}
