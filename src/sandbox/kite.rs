//! A simulated Kite Connect v3.
//!
//! The market and each account's book are pure functions of the user id and the clock. Only what a caller
//! changes is stored, in an [`Account`].

mod account;
mod book;
mod caller;
mod funds;
mod holdings;
mod login;
mod margin;
mod market;
mod oauth;
mod order;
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
