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
    is_new_gtt: bool,
}

pub async fn ledger(app: &App) -> Vec<Entry> {
    let query = sqlx::query_as(
        "SELECT w.request_id, leg, tag, state, broker_id, broker_user_id AS account,
             coalesce(jsonb_path_query_first(terms, '$.**.quantity')::bigint, 0) AS quantity,
             state = ANY(told) AS outcome_is_audited, 'unknown' = ANY(told) AS was_unknown,
             terms ->> 'action' = 'create_gtt' AS is_new_gtt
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
        let (booked, arrived) =
            (BTreeSet::from_iter(self.book.iter().map(|order| &order.tag)), self.arrived());
        self.ledger.iter().all(|entry| match entry.state.as_str() {
            "queued" | "sending" => false,
            "unknown" => !booked.contains(&entry.tag) || entry.cannot_be_found(entry.arrival(&arrived)),
            _ => true,
        })
    }

    pub fn violations(&self) -> Vec<String> {
        let arrived = self.arrived();
        let tracked =
            BTreeSet::from_iter(self.ledger.iter().flat_map(|entry| [&*entry.tag, &*entry.account]));
        let mut found = Vec::new();
        let received = tally(self.arrivals.iter().map(|arrival| arrival.tag.as_str()));
        for (tag, times) in
            received.into_iter().chain(tally(self.book.iter().map(|order| order.tag.as_str())))
        {
            if times > 1 {
                found.push(format!("{tag} reached the broker {times} times"));
            }
            if !tracked.contains(tag) && !arrived.get(tag).is_some_and(|arrival| arrival.may_be_lost) {
                found.push(format!("{tag:?} is not in the ledger"));
            }
        }
        let unrecorded =
            self.arrivals.iter().filter(|arrival| arrival.on_record_as.is_none() && !arrival.may_be_lost);
        found.extend(unrecorded.map(|arrival| format!("{} was sent before it was on record", arrival.tag)));

        let book = BTreeMap::from_iter(self.book.iter().map(|order| (&order.tag, order)));
        let failed = self.ledger.iter().filter(|entry| entry.state != "accepted");
        let failed = failed.map(|entry| (&entry.request_id, entry.leg as usize));
        let mut last_legs = BTreeMap::new();
        for (request, leg) in failed.chain(self.last_legs.iter().map(|(request, leg)| (request, *leg))) {
            last_legs.entry(request).and_modify(|last| *last = leg.min(*last)).or_insert(leg);
        }
        for entry in &self.ledger {
            let follows_a_failure =
                last_legs.get(&entry.request_id).is_some_and(|last| entry.leg as usize > *last);
            let fault = self.fault_of(
                entry,
                entry.arrival(&arrived),
                book.get(&entry.tag).copied(),
                follows_a_failure,
            );
            found.extend(fault.map(|fault| format!("{fault}: {entry:?}")));
        }
        found
    }

    fn arrived(&self) -> BTreeMap<&str, &Arrival> {
        self.arrivals.iter().map(|arrival| (arrival.tag.as_str(), arrival)).collect()
    }

    fn fault_of(
        &self,
        entry: &Entry,
        arrival: Option<&Arrival>,
        order: Option<&Booked>,
        follows_a_failure: bool,
    ) -> Option<&'static str> {
        let has_arrived = arrival.is_some();
        let agrees = match (entry.state.as_str(), order) {
            ("accepted", Some(order)) => {
                has_arrived
                    && entry.broker_id.as_ref() == Some(&order.id)
                    && (&entry.account, entry.quantity) == (&order.account, order.quantity)
            }
            ("unknown", None) => true,
            ("unknown", Some(_)) => entry.cannot_be_found(arrival),
            ("refused", None) => has_arrived,
            ("not_sent" | "denied", None) => !has_arrived,
            _ => false,
        };
        let rules = [
            (self.pressed.contains(&entry.request_id), "nobody approved this"),
            (agrees, "the ledger contradicts the broker"),
            (
                entry.outcome_is_audited || arrival.is_some_and(|arrival| arrival.may_be_lost),
                "the audit log lacks this outcome",
            ),
            (!(has_arrived && follows_a_failure), "this was sent after an earlier leg had failed"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}

impl Entry {
    fn arrival<'a>(&self, arrived: &BTreeMap<&str, &'a Arrival>) -> Option<&'a Arrival> {
        arrived.get(&*self.tag).or(arrived.get(&*self.account)).copied()
    }

    /// A new GTT is known only by the list from before it, which a failover can lose.
    fn cannot_be_found(&self, arrival: Option<&Arrival>) -> bool {
        self.is_new_gtt && arrival.is_some_and(|arrival| arrival.may_be_lost)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let approvals = tally(self.ledger.iter().map(|entry| entry.request_id.as_str())).len();
        let states = tally(self.ledger.iter().map(|entry| entry.state.as_str()));
        let found = self.ledger.iter().filter(|entry| entry.was_unknown && entry.state == "accepted").count();
        write!(out, "{approvals} approvals, {} legs {states:?}, ", self.ledger.len())?;
        let at_risk = self.arrivals.iter().filter(|arrival| arrival.may_be_lost).count();
        write!(out, "{at_risk} sent during a failover, ")?;
        write!(out, "{} received, {} booked, {found} found by reading", self.arrivals.len(), self.book.len())
    }
}

fn tally<'a>(words: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}
