//! The reads of `doctor --live` at a ProjectX broker.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;

use super::{DIFFERS, Report};
use crate::broker::Session;
use crate::broker::projectx::BarQuery;
use crate::domain::clock::Clock;
use crate::domain::futures::BarUnit;

const WELL_KNOWN_ROOT: &str = "MNQ";
const QUOTE_PATIENCE: Duration = Duration::from_secs(5);

pub async fn check_reads(report: &mut Report, session: &Session) {
    let accounts = report.check("futures accounts", session.futures_accounts(true).await, DIFFERS);
    let account = accounts.and_then(|accounts| accounts.first().map(|account| account.id));
    let mend = "open one at the broker, so that its positions, orders and fills can be tried";
    report.advise("an active account", account.context("there is none"), mend);
    if let Some(account) = account {
        let since = Clock::default().now() - TimeDelta::days(7);
        report.check("positions", session.futures_positions(account).await, DIFFERS);
        report.check("orders", session.orders_around(account, since).await, DIFFERS);
        report.check("fills", session.fills(account, since, None).await, DIFFERS);
    }
    if let Some(contract) = report.check("contracts", session.contract(WELL_KNOWN_ROOT).await, DIFFERS) {
        report.check("bars", check_bars(session, &contract.id).await, DIFFERS);
        let mend = "check `hub_url`, and try again while the market is open";
        report.advise("quotes", check_quote(session, &contract.id).await, mend);
    }
}

async fn check_bars(session: &Session, contract_id: &str) -> Result<()> {
    let end = Clock::default().now();
    let query = BarQuery {
        unit: BarUnit::Hour,
        unit_number: 1,
        limit: 5,
        start: end - TimeDelta::days(7),
        end,
        include_partial: false,
        live: false,
    };
    ensure!(!session.bars(contract_id, query).await?.is_empty(), "the last week has none");
    Ok(())
}

async fn check_quote(session: &Session, contract_id: &str) -> Result<()> {
    session.futures_quote(contract_id, QUOTE_PATIENCE).await?.map(drop).context("the hub sent none")
}
