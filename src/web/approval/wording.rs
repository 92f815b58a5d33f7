//! Where a request stands, in words for its owner. The tools' own messages are written for a model.

use crate::domain::money::{Figure, Money, Price};
use crate::domain::write::WriteState;
use crate::trading::{FollowUp, LegResult, LegView, RequestStatus, RequestView, StopState, Verdict};

/// A few words, and the CSS class that colours them.
pub struct Label {
    pub words: &'static str,
    pub tone: &'static str,
}

pub struct Banner {
    pub label: Label,
    pub explanation: String,
}

pub fn verdict(view: &RequestView) -> Banner {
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
        RequestStatus::Approved => approved(view.verdict),
    };
    let tone = if view.stop_state.is_some() { "bad" } else { tone };
    let explanation = [explanation].into_iter().chain(view.stop_state.map(StopState::words));
    Banner { label: Label { words, tone }, explanation: explanation.collect::<Vec<_>>().join(" ") }
}

fn approved(verdict: Verdict) -> (&'static str, &'static str, &'static str) {
    const SENT: &str = "Sent to your broker";
    match verdict {
        Verdict::Unknown => (
            "Outcome unknown",
            "caution",
            "Your broker gave no clear answer, so it may or may not have this. We keep looking, and never send it \
             twice. Look in your broker's own app before you ask for it again.",
        ),
        Verdict::EndNotKnown => (
            "Result not known",
            "caution",
            "This reached your broker, but we cannot see whether it filled, was rejected or was cancelled. Look in \
             your broker's own app before you ask for it again.",
        ),
        Verdict::Working => {
            (SENT, "caution", "Your broker accepted this. It is still open, and has not finished.")
        }
        Verdict::Filled => {
            (SENT, "good", "Your broker accepted this, and it has filled. You can go back to your assistant.")
        }
        Verdict::Done => (SENT, "good", "Your broker accepted this. You can go back to your assistant."),
        Verdict::Partial => (
            "Only partly sent",
            "bad",
            "Some of this went through and the rest never will. What went through has not been undone.",
        ),
        Verdict::Cancelled => {
            ("Cancelled", "", "This was cancelled with nothing filled, and will not be sent again.")
        }
        Verdict::Failed => ("Not placed", "bad", "This did not go through, and will not be sent again."),
    }
}

pub fn outcome(leg: &LegView) -> Label {
    let (words, tone) = match (leg.outcome, leg.result) {
        (WriteState::Queued, _) => ("Waiting its turn", "caution"),
        (WriteState::Sending, _) => ("Sending", "caution"),
        (WriteState::Unknown, _) => ("Unknown", "caution"),
        (WriteState::Denied, _) => ("Denied by a safety check", "bad"),
        (WriteState::NotSent, _) => ("Not sent", "bad"),
        (WriteState::Refused, _) => ("Refused by your broker", "bad"),
        (_, Some(LegResult::Rejected)) => ("Rejected", "bad"),
        (_, Some(LegResult::Filled)) => ("Filled", "good"),
        (_, Some(LegResult::PartlyFilled)) => ("Only partly filled", "bad"),
        (_, Some(LegResult::FilledBeforeCancel)) => ("Filled before it could be cancelled", "bad"),
        (_, Some(LegResult::Cancelled)) => ("Cancelled", ""),
        (_, Some(LegResult::Working)) => ("Accepted, not yet complete", "caution"),
        (_, Some(LegResult::Done)) if leg.order_status.is_some() => ("Cancelled", "good"),
        (_, Some(LegResult::Done)) => ("Accepted", "good"),
        (_, Some(LegResult::NotKnown) | None) => ("Result not known", "caution"),
    };
    Label { words, tone }
}

pub fn follow_up(kind: &FollowUp) -> &'static str {
    match kind {
        FollowUp::CancelStop => "Your broker would not change the stop, so it makes way for the exit",
        FollowUp::PlaceExit => "The exit, as a new order",
        FollowUp::CancelExit => "The exit did not fill in time",
        FollowUp::RestoreStop => "Your stop, placed again",
        FollowUp::DeleteGtt => "The exit filled later, so its GTT is deleted",
    }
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
