//! Accounts, contracts, bars and books.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Purse, payload};
use crate::broker::{BrokerError, Session};
use crate::domain::futures::name::ContractName;
use crate::domain::futures::{Account, AccountId, Bar, BarUnit, Contract, Fill, Order, Position};
use crate::domain::text::clip;

const NO_ACCOUNT: &[&str] = &["AccountNotFound"];
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 10;

#[derive(Clone, Copy)]
pub struct BarQuery {
    pub unit: BarUnit,
    pub unit_number: u32,
    pub limit: u32,
    pub start: DateTime<Utc>,
    pub end: DateTime<Utc>,
    pub include_partial: bool,
    pub live: bool,
}

impl Session {
    pub async fn futures_accounts(&self, only_active: bool) -> Result<Vec<Account>, BrokerError> {
        self.fetch("Account/search", json!({"onlyActiveAccounts": only_active}), "accounts", &[]).await
    }

    /// The broker's search is fuzzy, so exact matches are put first.
    pub async fn search_contracts(&self, text: &str, live: bool) -> Result<Vec<Contract>, BrokerError> {
        let mut found: Vec<Contract> = self
            .fetch("Contract/search", json!({"searchText": text, "live": live}), "contracts", &[])
            .await?;
        let is_exact =
            |hit: &Contract| [hit.root(), &hit.name].iter().any(|name| name.eq_ignore_ascii_case(text));
        found.sort_by_key(|hit| (!is_exact(hit), !hit.active_contract));
        found.truncate(20);
        Ok(found)
    }

    pub async fn available_contracts(&self, live: bool) -> Result<Vec<Contract>, BrokerError> {
        self.fetch("Contract/available", json!({"live": live}), "contracts", &[]).await
    }

    /// Takes the broker's id, a root such as `MNQ` for the front month, `MNQH7` or `MNQ:2027-03`.
    pub async fn contract(&self, name: &str) -> Result<Contract, BrokerError> {
        let unknown = || {
            refusal(format!(
                "no contract is named {}; give its id, or a form like MNQ, MNQH7 or MNQ:2027-03",
                clip(name, 60)
            ))
        };
        let mut id = name.to_owned();
        if !name.contains('.') {
            let parsed = ContractName::parse(name);
            let root = parsed.root;
            let hits = self.search_contracts(root, false).await?;
            let is_front = |hit: &Contract| hit.active_contract && hit.root().eq_ignore_ascii_case(root);
            let front = hits.into_iter().find(is_front).ok_or_else(unknown)?;
            id = parsed.id_beside(&front.id).ok_or_else(unknown)?;
            if id == front.id {
                return Ok(front);
            }
        }
        self.fetch("Contract/searchById", json!({"contractId": id}), "contract", &["ContractNotFound"]).await
    }

    /// Asks the broker only about a name that is not already its id.
    pub async fn contract_id(&self, name: &str) -> Result<String, BrokerError> {
        Ok(if name.contains('.') { name.to_owned() } else { self.contract(name).await?.id })
    }

    /// The latest `limit` of the window, oldest first.
    pub async fn bars(&self, contract_id: &str, query: BarQuery) -> Result<Vec<Bar>, BrokerError> {
        let body = json!({
            "contractId": contract_id, "live": query.live, "startTime": query.start, "endTime": query.end,
            "unit": query.unit as u8, "unitNumber": query.unit_number, "limit": query.limit,
            "includePartialBar": query.include_partial,
        });
        let codes = ["ContractNotFound", "UnitInvalid", "UnitNumberInvalid", "LimitInvalid"];
        let mut bars: Vec<Bar> =
            self.fetch_from(Purse::Bars, "History/retrieveBars", body, "bars", &codes).await?;
        bars.sort_by_key(|bar| bar.t);
        bars.dedup_by_key(|bar| bar.t);
        Ok(bars.split_off(bars.len().saturating_sub(query.limit as usize)))
    }

    pub async fn futures_positions(&self, account: AccountId) -> Result<Vec<Position>, BrokerError> {
        self.fetch("Position/searchOpen", json!({"accountId": account}), "positions", NO_ACCOUNT).await
    }

    /// The same, for the watch over stops and targets.
    pub async fn watched_positions(&self, account: AccountId) -> Result<Vec<Position>, BrokerError> {
        let body = json!({"accountId": account});
        self.fetch_from(Purse::Stops, "Position/searchOpen", body, "positions", NO_ACCOUNT).await
    }

    pub async fn working_orders(&self, account: AccountId) -> Result<Vec<Order>, BrokerError> {
        self.query_working(account, Purse::General).await
    }

    /// The same, for the watch over stops and targets.
    pub async fn watched_orders(&self, account: AccountId) -> Result<Vec<Order>, BrokerError> {
        self.query_working(account, Purse::Stops).await
    }

    /// `Order/searchOpen` would leave out pending orders, and the legs of an entry that has not filled.
    async fn query_working(&self, account: AccountId, purse: Purse) -> Result<Vec<Order>, BrokerError> {
        let mut orders = Vec::new();
        for _ in 0..MAX_PAGES {
            let body = json!({
                "filter": {"accountId": account, "statuses": Order::WORKING},
                "pageSize": PAGE_SIZE, "pageOffset": orders.len(), "sortBy": 1, "sortDirection": 0,
            });
            let page: Vec<Order> =
                self.fetch_from(purse, "Order/v2/query", body, "orders", NO_ACCOUNT).await?;
            let is_last = page.len() < PAGE_SIZE;
            orders.extend(page);
            if is_last {
                return Ok(orders);
            }
        }
        Err(BrokerError::Malformed(format!("it lists {} working orders or more", orders.len())))
    }

    /// Of every status, oldest first.
    pub async fn futures_orders(
        &self,
        account: AccountId,
        start: DateTime<Utc>,
        end: Option<DateTime<Utc>>,
    ) -> Result<Vec<Order>, BrokerError> {
        let mut orders: Vec<Order> =
            self.fetch("Order/search", window(account, start, end), "orders", NO_ACCOUNT).await?;
        orders.sort_by_key(|order| (order.creation_timestamp, order.id));
        Ok(orders)
    }

    /// Every working order, and every other that was made since then.
    pub async fn orders_around(
        &self,
        account: AccountId,
        since: DateTime<Utc>,
    ) -> Result<Vec<Order>, BrokerError> {
        let mut orders = self.working_orders(account).await?;
        let recent = self.futures_orders(account, since, None).await?;
        let read_later: HashSet<_> = recent.iter().map(|order| order.id).collect();
        orders.retain(|order| !read_later.contains(&order.id));
        orders.extend(recent);
        Ok(orders)
    }

    /// Oldest first.
    pub async fn fills(
        &self,
        account: AccountId,
        start: DateTime<Utc>,
        end: Option<DateTime<Utc>>,
    ) -> Result<Vec<Fill>, BrokerError> {
        let mut fills: Vec<Fill> =
            self.fetch("Trade/search", window(account, start, end), "trades", NO_ACCOUNT).await?;
        fills.sort_by_key(|fill| (fill.creation_timestamp, fill.id));
        Ok(fills)
    }

    async fn fetch<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Value,
        field: &str,
        codes: &[&str],
    ) -> Result<T, BrokerError> {
        self.fetch_from(Purse::General, path, body, field, codes).await
    }

    /// `codes` names this endpoint's error codes, from 1.
    async fn fetch_from<T: DeserializeOwned>(
        &self,
        purse: Purse,
        path: &str,
        body: Value,
        field: &str,
        codes: &[&str],
    ) -> Result<T, BrokerError> {
        let attempt = || async {
            self.spend(purse).await?;
            self.post(path, &body).await
        };
        match self.with_retries(attempt).await {
            Err(BrokerError::Coded { code, said }) if usize::from(code) <= codes.len() => {
                let said = said.map(|said| format!(": {said}")).unwrap_or_default();
                Err(refusal(format!("{}{said}", codes[usize::from(code) - 1])))
            }
            reply => payload(&reply?, field),
        }
    }
}

fn window(account: AccountId, start: DateTime<Utc>, end: Option<DateTime<Utc>>) -> Value {
    json!({"accountId": account, "startTimestamp": start, "endTimestamp": end})
}

fn refusal(message: String) -> BrokerError {
    BrokerError::Refused { status: 200, message, is_definite: true }
}
