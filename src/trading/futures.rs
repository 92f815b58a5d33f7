//! Futures writes. The interface has no approval step, so these guardrails approve in place of the page.
//! From there on a write takes the same ledger, claim and reconciler as any other.

mod discipline;
mod exposure;
mod journal;
mod rules;
mod stops;
mod submit;

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use tokio::time::timeout_at;
use tracing::Instrument;

pub use self::journal::{Entry, JournalFilter};
use self::rules::Verdict;
pub use self::stops::Protection;
use super::ledger::Leg;
use super::{Asker, Denial, Rule, TradeError, Trading};
use crate::audit::Origin;
use crate::broker::BrokerApp;
use crate::config::TradingMode;
use crate::domain::futures::AccountId;
use crate::domain::futures::write::{Change, Codes, FuturesWrite};
use crate::domain::write::{Write, WriteState};
use crate::logins::Visit;
use crate::telemetry::BrokerWait;

/// A write as a tool asks for it. Its contract may still be a name such as `MNQ`.
#[derive(Clone)]
pub struct Instruction {
    pub asker: Asker,
    pub tool: &'static str,
    pub write: FuturesWrite,
    /// The rationale of an order, or the reason for a change.
    pub reason: Option<String>,
    pub origin: Origin,
}

/// What came of a write, as the interface tells it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub order_id: Option<i64>,
    pub success: bool,
    error_code: u8,
    error_name: &'static str,
    error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
    #[serde(skip)]
    pub request_id: Option<String>,
    #[serde(skip)]
    pub state: WriteState,
    /// The broker gave no code for turning it away, or never heard of it.
    #[serde(skip)]
    pub plain_failure: Option<String>,
}

const UNKNOWN: &str = "The outcome is not known, and a position may be open. It is never sent again: read the \
    orders and positions before acting.";

impl Receipt {
    fn unknown(codes: Codes) -> Self {
        Self {
            order_id: None,
            success: false,
            error_code: codes.unknown(),
            error_name: "UnknownError",
            error_message: Some(UNKNOWN.into()),
            custom_tag: None,
            protection: None,
            warning: None,
            request_id: None,
            state: WriteState::Unknown,
            plain_failure: None,
        }
    }

    fn of(leg: &Leg, change: &Change) -> Self {
        let (codes, success) = (change.codes(), leg.state == WriteState::Accepted);
        let coded = if success { Some(0) } else { leg.broker_code.and_then(|code| u8::try_from(code).ok()) };
        let mut receipt = Self {
            order_id: leg.broker_id.as_ref().and_then(|id| id.parse().ok()),
            success,
            custom_tag: if let Change::Place(ticket) = change {
                Some(ticket.tag(&leg.tag).into())
            } else {
                None
            },
            request_id: Some(leg.request_id.clone()),
            state: leg.state,
            ..Self::unknown(codes)
        };
        if let Some((code, name)) = coded.and_then(|code| Some((code, codes.name(code)?))) {
            (receipt.error_code, receipt.error_name, receipt.error_message) =
                (code, name, leg.message.clone());
        } else if matches!(leg.state, WriteState::Refused | WriteState::NotSent) {
            receipt.plain_failure =
                Some(format!("Nothing was changed. {}", leg.message.as_deref().unwrap_or_default()));
        }
        receipt
    }
}

impl Leg {
    fn futures(&self) -> Option<&FuturesWrite> {
        if let Write::Futures(write) = &*self.terms { Some(write) } else { None }
    }
}

impl Trading {
    /// The trading switch. A hosted gateway never runs in the mode that a real account needs.
    pub fn check_futures_switch(&self, app: &BrokerApp, may_trade: bool) -> Result<(), Denial> {
        Rule::Off.require(app.is_sandbox || self.config.mode == TradingMode::Guardrails, || {
            "Trading is off. Topstep forbids relaying orders through a server, so a real account is read-only except \
             in `broker-mcp stdio` on your own machine, with `mode = \"guardrails\"`."
                .into()
        })?;
        Rule::Off.require(self.is_on(), || "Trading is off in this gateway's config.".into())?;
        Rule::Off.require(may_trade, || "The user did not allow trading when they connected.".into())
    }

    pub fn allows_futures_account(&self, app: &BrokerApp, account: AccountId) -> bool {
        let listed = &self.config.futures.allowed_account_ids;
        listed.contains(&account) || listed.is_empty() && app.is_sandbox
    }

    /// After an error the broker has heard nothing. A write that outlasts the visit goes on, and reads as unknown.
    pub async fn trade_futures(
        self: &Arc<Self>,
        visit: &Visit,
        may_trade: bool,
        mut instruction: Instruction,
    ) -> Result<Receipt, TradeError> {
        let verdict = async {
            self.check_futures_switch(&visit.account.app, may_trade)?;
            self.prepare_futures(visit, &mut instruction).await
        };
        let (verdict, trading, codes) = (verdict.await, Arc::clone(self), instruction.write.change.codes());
        let is_refused = verdict.is_err();
        let work = async move {
            let result = async { trading.carry_out(&instruction, verdict?).await }.await;
            if let Err(TradeError::Denied(denial)) = &result {
                let data = json!({"reason": denial.message, "rationale": instruction.reason});
                trading.note(&instruction, "order_blocked", &denial.message, data).await;
            }
            result
        };
        let work = self.in_flight.spawn(work.in_current_span());
        // The call's timer cannot see into another task, whose time is mostly the broker's.
        let _wait = (!is_refused).then(BrokerWait::begin);
        let finished = if is_refused { Ok(work.await) } else { timeout_at(visit.deadline, work).await };
        finished.ok().and_then(Result::ok).unwrap_or_else(|| Ok(Receipt::unknown(codes)))
    }

    async fn carry_out(&self, instruction: &Instruction, verdict: Verdict) -> Result<Receipt, TradeError> {
        let (leg, reduces_risk) = self.submit(instruction, verdict).await?;
        let change = &leg.futures().unwrap_or(&instruction.write).change;
        let mut receipt = Receipt::of(&leg, change);
        if receipt.success && matches!(change, Change::Place(ticket) if ticket.stop_ticks.is_some()) {
            receipt.protection = Some(self.see_to_stop(&instruction.asker, &leg, instruction.origin).await);
        }
        let reason = instruction.reason.as_deref();
        let (kind, data) = match change {
            _ if receipt.plain_failure.is_some() => return Ok(receipt),
            Change::Place(ticket) => {
                let is_entry = !reduces_risk && leg.state != WriteState::Refused;
                ("order_placed", json!({"request": ticket, "result": receipt, "isEntry": is_entry}))
            }
            Change::Close { .. } => ("exit", json!(receipt)),
            Change::Modify { .. } if reason.is_some() => ("note", json!(receipt)),
            _ => return Ok(receipt),
        };
        if !self.note(instruction, kind, reason.unwrap_or(instruction.tool), data).await {
            receipt.warning = Some("The journal could not be written.");
        }
        Ok(receipt)
    }
}
