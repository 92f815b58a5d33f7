//! A simulated Kite Connect v3.
//!
//! The market is a pure function of the clock. So is an account's book, with the user id, until the first
//! write; from then on the book is stored in the [`Account`], and each request brings it up to date.

mod account;
mod book;
mod calculators;
mod caller;
mod candles;
mod charges;
mod conditions;
mod fields;
mod flaw;
mod freeze;
mod funds;
mod gtts;
mod holdings;
mod instruments;
mod liquidity;
mod login;
mod margin;
mod market;
mod matching;
mod mutual_funds;
mod oauth;
mod order;
mod orders;
mod placing;
mod positions;
mod quotes;
mod reply;
mod rules;
mod session;
mod settlement;
#[cfg(test)]
mod tests;
mod throttle;

use std::io;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::{get, post, put};
use axum::{Router, middleware};
use chrono::{DateTime, FixedOffset, NaiveDateTime, Utc};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::store::{Store, UserId};
use super::{SandboxApp, SandboxOptions};
use account::Account;
use book::Book;
use caller::Caller;
pub use caller::user_named_by;
use conditions::Conditions;
use reply::Refusal;
pub use reply::error_envelope;
use throttle::Throttle;

const IST: FixedOffset = FixedOffset::east_opt(5 * 3600 + 1800).expect("within a day");

pub struct Kite {
    apps: Vec<SandboxApp>,
    clock: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
    accounts: Store<Account>,
    throttle: Throttle,
    conditions: Mutex<Arc<Conditions>>,
}

impl Kite {
    pub fn new(options: SandboxOptions) -> io::Result<Self> {
        Ok(Self {
            apps: options.apps,
            clock: options.now,
            accounts: Store::open(options.state_dir.map(|folder| folder.join("kite")))?,
            throttle: Throttle::new(options.rate_limits),
            conditions: Mutex::default(),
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

    pub fn placed_orders(&self, user_id: &str) -> io::Result<Vec<Value>> {
        let Some(user) = UserId::parse(user_id) else { return Ok(Vec::new()) };
        self.accounts.update(&user, |account| orders::placed(&self.admit(user.clone(), account)))
    }

    /// Brings the account's book up to this moment.
    fn admit(&self, user: UserId, account: &mut Account) -> Caller {
        let mut caller =
            Caller { user, now: self.now(), market: self.conditions.lock().clone(), stored: None };
        if let Some(book) = &mut account.book {
            Arc::make_mut(book).catch_up(&caller);
        } else if caller.is_odd() {
            account.book = Book::seeded_if_traded(&caller).map(Arc::new);
        }
        caller.stored = account.book.clone();
        caller
    }

    /// Keeps a change to the book, and what it trades at once. A refusal changes nothing.
    fn write<R>(
        &self,
        caller: &Caller,
        change: impl FnOnce(&mut Book) -> Result<R, Refusal>,
    ) -> Result<R, Refusal> {
        self.accounts.update(&caller.user, |account| {
            let mut book = account.book.as_deref().cloned().unwrap_or_else(|| Book::seeded(caller));
            let result = change(&mut book)?;
            book.catch_up(caller);
            account.book = Some(Arc::new(book));
            Ok(result)
        })?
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
        .route("/portfolio/holdings/authorise", post(holdings::authorise))
        .route("/portfolio/positions", get(positions::list))
        .route("/quote", get(quotes::full))
        .route("/quote/ohlc", get(quotes::ohlc))
        .route("/quote/ltp", get(quotes::ltp))
        .route("/instruments", get(instruments::all))
        .route("/instruments/{exchange}", get(instruments::of_exchange))
        .route("/instruments/historical/{token}/{interval}", get(candles::list))
        .route("/orders", get(orders::list))
        // Where a read has the order's id, a write has its variety.
        .route("/orders/{id}", get(orders::history).post(placing::place))
        .route("/orders/{id}/{order_id}", put(placing::modify).delete(placing::cancel))
        .route("/orders/{id}/trades", get(orders::trades_of_order))
        .route("/trades", get(orders::trades))
        .route("/gtt/triggers", get(gtts::list).post(gtts::create))
        .route("/gtt/triggers/{id}", get(gtts::one).put(gtts::modify).delete(gtts::delete))
        .route("/mf/holdings", get(mutual_funds::holdings))
        .route("/mf/orders", get(mutual_funds::orders).post(mutual_funds::place_order))
        .route("/mf/orders/{id}", get(mutual_funds::order).delete(mutual_funds::cancel_order))
        .route("/mf/sips", get(mutual_funds::sips).post(mutual_funds::create_sip))
        .route("/mf/sips/{id}", get(mutual_funds::sip).delete(mutual_funds::cancel_sip))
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
