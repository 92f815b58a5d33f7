//! Where a request stands, in words for its owner. The tools' own messages are written for a model.

use crate::domain::money::{Figure, Money, Price};
use crate::domain::write::WriteState;
use crate::trading::{LegView, RequestStatus, RequestView};

/// A few words, and the CSS class that colours them.
pub struct Label {
    pub words: &'static str,
    pub tone: &'static str,
}

pub struct Verdict {
    pub label: Label,
    pub explanation: String,
}

pub fn verdict(view: &RequestView) -> Verdict {
    let (words, tone, explanation) = match view.status {
        RequestStatus::Pending | RequestStatus::DryRun => {
            ("Waiting for you", "caution", "Nothing goes to your broker unless you approve it here.")
        }
        RequestStatus::Expired => (
            "Expired",
            "",
            "It was not approved within five minutes. Nothing was sent. If you still want it, ask your assistant again.",
        ),
        RequestStatus::Declined => ("Declined", "", "You declined this. Nothing was sent."),
        RequestStatus::Denied => ("Denied by a safety check", "bad", view.message.as_str()),
        RequestStatus::Lost => (
            "Outcome unknown",
            "caution",
            "We lost our record of what became of this, and will not send it now. If you approved it, your broker \
             may have it. Look in your broker's own app before you ask for it again.",
        ),
        RequestStatus::Sending => (
            "Sending…",
            "caution",
            "You approved this, and it is on its way. It goes on if you close this page.",
        ),
        RequestStatus::Approved if is_unknown(view) => (
            "Outcome unknown",
            "caution",
            "Your broker gave no clear answer, so it may or may not have this. We keep looking, and never send it \
             twice. Look in your broker's own app before you ask for it again.",
        ),
        RequestStatus::Approved if view.legs.iter().all(stands) => {
            ("Sent to your broker", "good", "Your broker accepted this. You can go back to your assistant.")
        }
        RequestStatus::Approved if view.legs.iter().any(stands) => (
            "Only partly sent",
            "bad",
            "Some of this went through and the rest never will. What went through has not been undone.",
        ),
        RequestStatus::Approved => {
            ("Not placed", "bad", "This did not go through, and will not be sent again.")
        }
    };
    Verdict { label: Label { words, tone }, explanation: explanation.to_owned() }
}

pub fn outcome(leg: &LegView) -> Label {
    let (words, tone) = match (leg.outcome, leg.order_status.as_deref()) {
        (WriteState::Queued, _) => ("Waiting its turn", "caution"),
        (WriteState::Sending, _) => ("Sending", "caution"),
        (WriteState::Unknown, _) => ("Unknown", "caution"),
        (WriteState::Denied, _) => ("Denied by a safety check", "bad"),
        (WriteState::NotSent, _) => ("Not sent", "bad"),
        (WriteState::Refused, _) => ("Refused by your broker", "bad"),
        (WriteState::Accepted, Some("REJECTED")) => ("Rejected", "bad"),
        (WriteState::Accepted, Some("COMPLETE")) => ("Filled", "good"),
        (WriteState::Accepted, Some("CANCELLED")) => ("Cancelled", ""),
        (WriteState::Accepted, Some(_)) => ("Accepted, not yet complete", "caution"),
        (WriteState::Accepted, None) => ("Accepted", "good"),
    };
    Label { words, tone }
}

/// Looking again may tell more.
pub fn may_change(view: &RequestView) -> bool {
    view.status == RequestStatus::Sending || view.legs.iter().any(|leg| outcome(leg).tone == "caution")
}

/// What is traded, and then the conditions, each to be shown on its own line.
pub fn split_terms(terms: &str) -> (&str, &str) {
    terms.split_once(", for ").map_or((terms, ""), |(what, _)| (what, &terms[what.len() + ", ".len()..]))
}

/// Currency contracts are priced finer than a paisa.
pub fn price(price: &Price) -> String {
    let amount: Money = Figure(price.0);
    if price.rounded() == amount.rounded() { amount.rupees() } else { format!("₹{price}") }
}

fn is_unknown(view: &RequestView) -> bool {
    view.legs.iter().any(|leg| leg.outcome == WriteState::Unknown)
}

fn stands(leg: &LegView) -> bool {
    outcome(leg).tone != "bad"
}
