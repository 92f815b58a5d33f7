//! What an approved request came to, judged once for the tools and the pages.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::ledger::{FollowUp, Leg};
use super::plan::Plan;
use crate::domain::write::progress::Stage;
use crate::domain::write::{Write, WriteState};

/// What came of a write that the broker accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LegResult {
    Working,
    Filled,
    PartlyFilled,
    Cancelled,
    Rejected,
    // A cancel took effect, or a write that makes no order was accepted.
    Done,
    FilledBeforeCancel,
    NotKnown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The broker may or may not have a write.
    Unknown,
    /// The broker took everything, but what became of an order is not known.
    EndNotKnown,
    Working,
    Filled,
    Done,
    Partial,
    /// Every order that the broker took was cancelled with no fill.
    Cancelled,
    Failed,
}

/// What became of the stops that exits took the place of, where an exit has not filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopState {
    Restored,
    /// The broker accepted the change, and the stop is still as it was.
    ExitNotApplied,
    /// The stop went back as a limit order, which has not filled.
    PastTrigger,
    MayBeMissing,
}

/// A request's legs, and since when their progress counts as current.
pub struct Outcomes<'a> {
    pub plan: &'a Plan,
    pub legs: &'a [&'a Leg],
    pub read_at: DateTime<Utc>,
}

impl Outcomes<'_> {
    /// Absent unless the broker accepted the leg.
    pub fn result(&self, leg: &Leg) -> Option<LegResult> {
        (leg.state == WriteState::Accepted).then_some(())?;
        if !leg.terms.has_progress() {
            return Some(LegResult::Done);
        }
        let Some(progress) = leg.progress.as_ref().filter(|_| leg.is_current(self.read_at)) else {
            return Some(LegResult::NotKnown);
        };
        // Cancelling a cover order's stop is meant to make it trade.
        let is_cover_exit = matches!(&*leg.terms, Write::CancelOrder { order } if order.is_cover_stop());
        Some(match progress.stage {
            Stage::Working => LegResult::Working,
            Stage::Filled if leg.terms.is_cancel() && !is_cover_exit => LegResult::FilledBeforeCancel,
            Stage::Filled => LegResult::Filled,
            _ if leg.terms.is_cancel() => LegResult::Done,
            Stage::PartlyFilled => LegResult::PartlyFilled,
            Stage::Cancelled => LegResult::Cancelled,
            Stage::Rejected => LegResult::Rejected,
        })
    }

    pub fn verdict(&self) -> Verdict {
        use LegResult::*;
        if self.legs.iter().any(|leg| leg.state == WriteState::Unknown) {
            return Verdict::Unknown;
        }
        let retry =
            |leg| self.follow_up(leg, FollowUp::PlaceExit).or(self.follow_up(leg, FollowUp::DeleteGtt));
        let asked = self.planned().map(|leg| retry(leg).unwrap_or(leg));
        let results: Vec<_> = asked.map(|leg| (self.result(leg), leg.has_failed_slice())).collect();
        let has = |wanted| results.iter().any(|(result, _)| *result == Some(wanted));
        let stands = |result: &Option<LegResult>| matches!(result, Some(Working | Filled | Done | NotKnown));
        if results.iter().all(|(result, has_failed_slice)| stands(result) && !has_failed_slice) {
            let found =
                [(NotKnown, Verdict::EndNotKnown), (Working, Verdict::Working), (Filled, Verdict::Filled)];
            found.into_iter().find(|(result, _)| has(*result)).map_or(Verdict::Done, |(_, verdict)| verdict)
        } else if has(PartlyFilled) || results.iter().any(|(result, _)| stands(result)) {
            Verdict::Partial
        } else if has(Cancelled) && !has(Rejected) {
            Verdict::Cancelled
        } else {
            Verdict::Failed
        }
    }

    /// The worst over the request's exits.
    pub fn stop_state(&self) -> Option<StopState> {
        let may_apply = |leg: &&Leg| matches!(leg.state, WriteState::Accepted | WriteState::Unknown);
        let state = |change: &Leg| {
            self.plan.item_of(change.leg)?.replaced_stop()?;
            let removal = Some(change).filter(may_apply).or(self.follow_up(change, FollowUp::CancelStop));
            let still_waits =
                removal.filter(may_apply)?.progress.as_ref().is_some_and(|now| now.waits_for_trigger());
            let exit = self.follow_up(change, FollowUp::PlaceExit).unwrap_or(change);
            if still_waits {
                return (change.state == WriteState::Accepted).then_some(StopState::ExitNotApplied);
            }
            if change.needs_no_stop || self.result(exit) == Some(LegResult::Filled) {
                return None;
            }
            let Some(restored) = self.follow_up(change, FollowUp::RestoreStop) else {
                return Some(StopState::MayBeMissing);
            };
            let has_trigger = restored.terms.order_terms().is_some_and(|terms| terms.trigger_price.is_some());
            match self.result(restored) {
                None | Some(LegResult::Rejected) => Some(StopState::MayBeMissing),
                Some(_) if has_trigger => Some(StopState::Restored),
                Some(LegResult::Filled) => None,
                Some(_) => Some(StopState::PastTrigger),
            }
        };
        self.planned().filter_map(state).max()
    }

    fn planned(&self) -> impl Iterator<Item = &Leg> {
        self.legs.iter().copied().filter(|leg| leg.follows.is_none())
    }

    /// The latest of this kind.
    fn follow_up(&self, after: &Leg, kind: FollowUp) -> Option<&Leg> {
        self.legs.iter().copied().rfind(|leg| leg.follows == Some(after.leg) && leg.follow_up() == Some(kind))
    }
}

impl StopState {
    pub fn words(self) -> &'static str {
        match self {
            Self::Restored => {
                "An exit did not fill, so its position stayed open and its stop was placed again for what remains."
            }
            Self::ExitNotApplied => {
                "The broker has not applied an exit that it accepted. That position is still open, and its stop stands."
            }
            Self::PastTrigger => {
                "An exit did not fill, and the price passed its stop's trigger. The stop went back as a limit order, \
                 which has not filled, so nothing may limit that position's loss. Check it in the broker's own app now."
            }
            Self::MayBeMissing => {
                "An exit that took the place of a stop is not known to have filled, so its position may have no stop. \
                 Check it in the broker's own app now."
            }
        }
    }
}
