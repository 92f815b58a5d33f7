//! Our orders against the broker's book for the day.

mod rows;

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use clap::Args;
use serde::{Deserialize, Serialize};
use sqlx::QueryBuilder;
use sqlx::types::Json;
use tokio::time::Instant;
use utoipa::ToSchema;

use self::rows::{Listed, Made};
use super::reports::start_of;
use super::{Desk, Refusal, Role, Task};
use crate::broker::{BrokerError, Session};
use crate::domain::futures::{CLOCK_SLACK, trading_day_start};
use crate::domain::word::word;
use crate::domain::write::{Write, WriteState};
use crate::logins::{AccessError, Account, Visit};
use crate::trading::tags;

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
        let (accounts, clock) = (desk.services.logins.accounts_of(desk.user()?).await?, &desk.services.clock);
        let (day, start) = match accounts.iter().any(|account| account.app.takes_key()) {
            // A futures day is named for the date on which it ends.
            true => {
                let start = trading_day_start(clock.now());
                ((start + TimeDelta::days(1)).date_naive(), start)
            }
            false => (clock.today(), start_of(clock.today())),
        };
        let before = our_writes(desk, start).await?;
        let book = read_book(desk, accounts, &before, start).await;
        let ours = our_writes(desk, start).await?;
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

async fn our_writes(desk: &Desk, start: DateTime<Utc>) -> Result<Vec<Ours>, Refusal> {
    let mut query = QueryBuilder::new("SELECT *, coalesce(sent_at, approved_at) >= ");
    query.push_bind(start).push(" AS is_of_today FROM compliance_orders");
    query.push(" WHERE action IN ('place_order', 'modify_order', 'futures') AND approved_at >= ");
    query.push_bind(start - LOOK_BACK);
    desk.rows(query, "approved_at, request_id, leg").await
}

/// The error says why there is no book.
async fn read_book(
    desk: &Desk,
    accounts: Vec<Account>,
    ours: &[Ours],
    start: DateTime<Utc>,
) -> Result<Vec<Listed>, String> {
    for account in accounts {
        let (services, visit) = (&desk.services, Visit::new(account, Instant::now() + BROKER_PATIENCE));
        let read = match visit.account.app.takes_key() {
            true => services.logins.read(&visit, |session| futures_book(session, ours, start)).await,
            false => services.portfolio.orders(&visit).await.map(Listed::all),
        };
        if !matches!(read, Err(AccessError::LoginRequired)) {
            return read.map_err(|error| format!("the broker's book cannot be read: {error}"));
        }
    }
    Err("the user has no live login, and the broker's book can be read only through one".into())
}

/// Of the login's active accounts, and any other in which the broker took a write of ours today.
async fn futures_book(
    session: Session,
    ours: &[Ours],
    start: DateTime<Utc>,
) -> Result<Vec<Listed>, BrokerError> {
    let listed = session.futures_accounts(true).await?;
    let unreadable = listed.unreadable.iter().filter_map(|row| row.id.as_ref()?.parse().ok());
    let mut accounts: BTreeSet<_> = listed.rows.iter().map(|account| account.id).chain(unreadable).collect();
    for write in ours.iter().filter(|write| write.is_of_today && write.outcome == WriteState::Accepted) {
        if let Write::Futures(write) = &*write.terms {
            accounts.insert(write.account_id);
        }
    }
    let mut book = Vec::new();
    for account in accounts {
        book.extend(Listed::all_in(account, session.orders_around(account, start - CLOCK_SLACK).await?));
    }
    Ok(book)
}

fn lines(ours: &[Ours], book: Option<&[Listed]>) -> Vec<Line> {
    let mut others: Vec<&Listed> = book.unwrap_or_default().iter().collect();
    let claimed: HashSet<&String> = ours.iter().filter_map(|write| write.order_id.as_ref()).collect();
    let mut lines = Vec::new();
    for write in ours {
        let Some(made) = Made::by(&write.terms, &write.tag) else { continue };
        let listed = take_own(&mut others, write, &made, &claimed);
        if listed.is_empty() && !write.is_of_today {
            continue;
        }
        let theirs: Vec<_> = listed.iter().map(|order| order.words.as_str()).collect();
        let known_id = write.order_id.clone().filter(|_| !made.is_close);
        lines.push(Line {
            finding: book.map_or(Finding::NotCompared, |_| judge(write.outcome, &made, &listed, ours)),
            order_id: known_id.or(listed.first().map(|order| order.id.clone())),
            request_id: Some(write.request_id.clone()),
            ours: Some(write.terms.to_string()),
            our_outcome: Some(word(write.outcome).into()),
            theirs: (!theirs.is_empty()).then(|| theirs.join("; ")),
        });
    }
    lines.extend(others.into_iter().map(|order| Line {
        // A restore can lose our record of an order.
        finding: match order.tags.iter().any(|tag| tags::looks_like_ours(tag)) {
            true => Finding::UnexpectedAtBroker,
            false => Finding::PlacedElsewhere,
        },
        order_id: Some(order.id.clone()),
        request_id: None,
        ours: None,
        our_outcome: None,
        theirs: Some(order.words.clone()),
    }));
    lines
}

/// Takes a write's orders out of the book. A futures client may reuse a tag, so one that is `claimed` by its id
/// goes to no other write.
fn take_own<'a>(
    book: &mut Vec<&'a Listed>,
    write: &Ours,
    made: &Made,
    claimed: &HashSet<&String>,
) -> Vec<&'a Listed> {
    let has_tag = |order: &Listed| order.tags.contains(&made.tag) && !claimed.contains(&order.id);
    if made.is_close {
        let fits = |order: &mut &Listed| has_tag(order) && made.terms.are_met_by(&order.terms);
        let most = usize::from(write.is_of_today && write.outcome == WriteState::Accepted);
        return book.extract_if(.., fits).take(most).collect();
    }
    let is_ours = |id: Option<&String>| id.is_some() && id == write.order_id.as_ref();
    let is_this =
        |order: &mut &Listed| has_tag(order) || is_ours(Some(&order.id)) || is_ours(order.parent_id.as_ref());
    // A cover order's stop, an iceberg's later parts and a bracket's legs are not orders of their own.
    book.extract_if(.., is_this)
        .filter(|order| order.parent_id.is_none() || is_ours(Some(&order.id)))
        .collect()
}

fn judge(outcome: WriteState, made: &Made, listed: &[&Listed], ours: &[Ours]) -> Finding {
    match (outcome, listed) {
        (_, [_, _, ..]) => Finding::Duplicated,
        (_, [order]) if order.is_unreadable => Finding::NotCompared,
        (WriteState::Queued | WriteState::Sending | WriteState::Unknown, _) => Finding::Unsettled,
        (WriteState::Accepted, []) => Finding::MissingAtBroker,
        (WriteState::Accepted, [order]) if has_terms(order, made, ours) => Finding::Agrees,
        (WriteState::Accepted, _) => Finding::TermsDiffer,
        (WriteState::Refused, [order]) if order.is_rejected => Finding::Agrees,
        (_, [_]) => Finding::UnexpectedAtBroker,
        (_, []) => Finding::Agrees,
    }
}

/// Whether the order is as we placed it, after the changes that we made to it.
fn has_terms(order: &Listed, made: &Made, ours: &[Ours]) -> bool {
    let mut terms = made.terms.clone();
    let accepted = ours.iter().filter(|write| write.outcome == WriteState::Accepted);
    accepted.for_each(|write| terms.apply(&write.terms, &order.id));
    terms.are_met_by(&order.terms)
}
