//! Holds the gateway's ledger against what the broker received and booked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::witness::Arrival;
use crate::support::App;

pub struct Evidence {
    pub arrivals: Vec<Arrival>,
    pub book: Vec<Booked>,
    pub ledger: Vec<Entry>,
    /// The requests whose owner pressed Approve.
    pub pressed: BTreeSet<String>,
    /// Requests that were made to fail, with the last leg that may reach the broker.
    pub last_legs: Vec<(String, usize)>,
}

pub struct Booked {
    pub tag: String,
    pub id: String,
    pub account: String,
    pub quantity: i64,
}

#[derive(Debug, sqlx::FromRow)]
pub struct Entry {
    request_id: String,
    leg: i32,
    tag: String,
    state: String,
    broker_id: Option<String>,
    account: String,
    quantity: i64,
    outcome_is_audited: bool,
    was_unknown: bool,
}

pub async fn ledger(app: &App) -> Vec<Entry> {
    let query = sqlx::query_as(
        "SELECT w.request_id, leg, tag, state, broker_id, broker_user_id AS account,
             coalesce(jsonb_path_query_first(terms, '$.**.quantity')::bigint, 0) AS quantity,
             state = ANY(told) AS outcome_is_audited, 'unknown' = ANY(told) AS was_unknown
         FROM order_writes w JOIN users ON users.id = w.user_id, LATERAL (
             SELECT ARRAY(SELECT arguments::jsonb ->> 'state' FROM audit_log a
                 WHERE a.request_id = w.request_id AND tool = 'outcome' AND arguments LIKE '%' || tag || '%') AS told
         ) outcomes",
    );
    query.fetch_all(&app.database.owner).await.unwrap()
}

impl Evidence {
    /// Nothing is under way, and all that is still unknown is truly not in the book.
    pub fn is_settled(&self) -> bool {
        let booked: BTreeSet<_> = self.book.iter().map(|order| &order.tag).collect();
        self.ledger.iter().all(|entry| match entry.state.as_str() {
            "queued" | "sending" => false,
            "unknown" => !booked.contains(&entry.tag),
            _ => true,
        })
    }

    pub fn violations(&self) -> Vec<String> {
        let arrived = tally(self.arrivals.iter().map(|arrival| arrival.tag.as_str()));
        let booked = tally(self.book.iter().map(|order| order.tag.as_str()));
        let tracked = tally(self.ledger.iter().map(|entry| entry.tag.as_str()));
        let mut found = Vec::new();
        for (tag, times) in arrived.iter().chain(&booked) {
            if *times > 1 {
                found.push(format!("{tag} reached the broker {times} times"));
            }
            if !tracked.contains_key(tag) {
                found.push(format!("{tag:?} is not in the ledger"));
            }
        }
        let unrecorded = self.arrivals.iter().filter(|arrival| arrival.on_record_as.is_none());
        found.extend(unrecorded.map(|arrival| format!("{} was sent before it was on record", arrival.tag)));
        for entry in &self.ledger {
            let fault = self.fault_of(entry, arrived.contains_key(entry.tag.as_str()));
            found.extend(fault.map(|fault| format!("{fault}: {entry:?}")));
        }
        found
    }

    fn fault_of(&self, entry: &Entry, has_arrived: bool) -> Option<&'static str> {
        let order = self.book.iter().find(|order| order.tag == entry.tag);
        let agrees = match (entry.state.as_str(), order) {
            ("accepted", Some(order)) => {
                has_arrived
                    && entry.broker_id.as_ref() == Some(&order.id)
                    && (&entry.account, entry.quantity) == (&order.account, order.quantity)
            }
            ("unknown", None) => true,
            ("refused", None) => has_arrived,
            ("not_sent" | "denied", None) => !has_arrived,
            _ => false,
        };
        let follows_a_failure =
            self.last_legs.iter().any(|(id, last)| *id == entry.request_id && entry.leg as usize > *last)
                || self.ledger.iter().any(|earlier| {
                    earlier.request_id == entry.request_id
                        && earlier.leg < entry.leg
                        && earlier.state != "accepted"
                });
        let rules = [
            (self.pressed.contains(&entry.request_id), "nobody approved this"),
            (agrees, "the ledger contradicts the broker"),
            (entry.outcome_is_audited, "the audit log lacks this outcome"),
            (!(has_arrived && follows_a_failure), "this was sent after an earlier leg had failed"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let approvals = tally(self.ledger.iter().map(|entry| entry.request_id.as_str())).len();
        let states = tally(self.ledger.iter().map(|entry| entry.state.as_str()));
        let found = self.ledger.iter().filter(|entry| entry.was_unknown && entry.state == "accepted").count();
        write!(out, "{approvals} approvals, {} legs {states:?}, ", self.ledger.len())?;
        write!(out, "{} received, {} booked, {found} found by reading", self.arrivals.len(), self.book.len())
    }
}

fn tally<'a>(words: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}
