//! A simulated Kite Connect v3.
//!
//! The market and each account's book are pure functions of the user id and the clock. Only what a caller
//! changes is stored, in an [`Account`].

mod account;
mod book;
mod calculators;
mod caller;
mod candles;
mod charges;
mod funds;
mod gtts;
mod holdings;
mod instruments;
mod login;
mod margin;
mod market;
mod mutual_funds;
mod oauth;
mod order;
mod orders;
mod positions;
mod quotes;
mod reply;
mod session;
#[cfg(test)]
mod tests;
mod throttle;

use std::io;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use chrono::{DateTime, FixedOffset, NaiveDateTime, Utc};
use serde_json::json;

use super::store::{Store, UserId};
use super::{SandboxApp, SandboxOptions};
use account::Account;
pub use caller::user_named_by;
use reply::Refusal;
pub use reply::error_envelope;
use throttle::Throttle;

const IST: FixedOffset = FixedOffset::east_opt(5 * 3600 + 1800).expect("within a day");

pub struct Kite {
    apps: Vec<SandboxApp>,
    clock: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
    accounts: Store<Account>,
    throttle: Throttle,
}

impl Kite {
    pub fn new(options: SandboxOptions) -> io::Result<Self> {
        Ok(Self {
            apps: options.apps,
            clock: options.now,
            accounts: Store::open(options.state_dir.map(|folder| folder.join("kite")))?,
            throttle: Throttle::new(options.rate_limits),
        })
    }

    pub fn live_token(&self, api_key: &str, user_id: &str) -> io::Result<Option<String>> {
        let Some(user) = UserId::parse(user_id) else { return Ok(None) };
        Ok(self.accounts.read(&user)?.live_token(api_key, self.now()).map(str::to_owned))
    }

    pub fn expire_tokens(&self, user_id: &str) -> io::Result<()> {
        let Some(user) = UserId::parse(user_id) else { return Ok(()) };
        self.accounts.update(&user, Account::end_all_sessions)
    }

    /// The time in India. Like Kite's own, every time below this module is zoneless IST.
    fn now(&self) -> NaiveDateTime {
        (self.clock)().with_timezone(&IST).naive_local()
    }

    fn app(&self, api_key: &str) -> Option<&SandboxApp> {
        self.apps.iter().find(|app| app.api_key == api_key)
    }
}

pub fn api_router(kite: Arc<Kite>) -> Router {
    Router::new()
        .route("/session/token", post(session::create).delete(session::end))
        .route("/user/profile", get(session::profile))
        .route("/user/margins", get(funds::both_segments))
        .route("/user/margins/{segment}", get(funds::one_segment))
        .route("/portfolio/holdings", get(holdings::list))
        .route("/portfolio/positions", get(positions::list))
        .route("/quote", get(quotes::full))
        .route("/quote/ohlc", get(quotes::ohlc))
        .route("/quote/ltp", get(quotes::ltp))
        .route("/instruments", get(instruments::all))
        .route("/instruments/{exchange}", get(instruments::of_exchange))
        .route("/instruments/historical/{token}/{interval}", get(candles::list))
        .route("/orders", get(orders::list))
        .route("/orders/{id}", get(orders::history))
        .route("/orders/{id}/trades", get(orders::trades_of_order))
        .route("/trades", get(orders::trades))
        .route("/gtt/triggers", get(gtts::list))
        .route("/gtt/triggers/{id}", get(gtts::one))
        .route("/mf/holdings", get(mutual_funds::holdings))
        .route("/mf/orders", get(mutual_funds::orders))
        .route("/mf/orders/{id}", get(mutual_funds::order))
        .route("/mf/sips", get(mutual_funds::sips))
        .route("/mf/sips/{id}", get(mutual_funds::sip))
        .route("/margins/orders", post(calculators::order_margins))
        .route("/margins/basket", post(calculators::basket_margins))
        .route("/charges/orders", post(calculators::contract_note))
        .route_layer(middleware::from_fn(caller::check_request))
        .route("/oauth/token", post(oauth::token))
        .route("/sandbox/identity", get(async || reply::data(json!({"sandbox": "broker-mcp"}))))
        .fallback(async || Refusal::general(StatusCode::NOT_FOUND, "Route not found"))
        .method_not_allowed_fallback(async || {
            Refusal::general(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed")
        })
        .with_state(kite)
}

pub fn login_router(kite: Arc<Kite>) -> Router {
    Router::new()
        .route("/connect/login", get(login::show::<login::Connect>).post(login::submit::<login::Connect>))
        .route(
            "/oauth/authorize",
            get(login::show::<oauth::Authorize>).post(login::submit::<oauth::Authorize>),
        )
        .with_state(kite)
}
