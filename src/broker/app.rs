//! One configured broker app: its key, hosts, routes and request budget.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::SecretString;
use url::{Position, Url};

use super::Profile;
use super::bulkhead::Bulkheads;
use super::health::RecentRequests;
use super::login::canonical_user_id;
use super::projectx::venue::Venue;
use crate::config::{BrokerConfig, ProfileName, PublicUrl, positive};
use crate::egress::{Egress, Route};
use crate::limits::{Limits, Pacer, SignInLimit};
use crate::vault::sha256_text;

pub struct BrokerApp {
    pub id: Arc<str>,
    pub name: String,
    /// Names the broker itself. Two apps at one broker share their users.
    pub broker: String,
    pub profile: &'static Profile,
    pub is_sandbox: bool,
    pub callback_url: String,
    /// The routes that new accounts are spread over. Never empty.
    pub routes: Vec<Arc<Route>>,
    pub recent_requests: RecentRequests,
    pub order_rates: OrderRates,
    pub sign_in_limit: SignInLimit,
    pub algo_id: Option<String>,
    pub pinned: HashMap<String, Arc<Route>>,
    allowed_users: Option<HashSet<String>>,
    pub(super) api_key: String,
    pub(super) api_secret: SecretString,
    pub(super) login_url: Url,
    pub(super) projectx: Venue,
    pub(super) bulkheads: Bulkheads,
    api_url: Url,
    quotes: Arc<Pacer>,
    reads: Arc<Pacer>,
    candles: Arc<Pacer>,
}

/// How many writes the broker takes from one account.
pub struct OrderRates {
    pub per_second: NonZeroU32,
    pub per_minute: NonZeroU32,
    pub per_day: NonZeroU32,
}

/// The broker counts these kinds of request apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Quotes,
    Reads,
    Candles,
}

impl BrokerApp {
    pub fn new(
        config: &BrokerConfig,
        public_url: &PublicUrl,
        egress: &Egress,
        limits: &Arc<Limits>,
    ) -> Result<Self> {
        let profile = Profile::named(config.profile);
        let given_or_usual =
            |given: &Option<Url>, usual: Option<&str>| given.clone().or_else(|| usual?.parse().ok());
        let needs = |key: &str| format!("the broker `{}` needs `{key}`: its profile has none", config.id);
        let api_url = given_or_usual(&config.api_url, profile.api_url).with_context(|| needs("api_url"))?;
        let mut login_url = given_or_usual(&config.login_url, profile.login_url)
            .or_else(|| {
                matches!(config.profile, ProfileName::Sandbox | ProfileName::Projectx)
                    .then(|| api_url.clone())
            })
            .with_context(|| needs("login_url"))?;
        if login_url.path() == "/" {
            login_url.set_path(profile.login_path);
        }
        let broker = if config.is_sandbox() {
            if config.profile == ProfileName::Projectx { "futures-sandbox" } else { "sandbox" }.to_owned()
        } else {
            format!(
                "{}@{}",
                profile.id,
                api_url[Position::BeforeHost..Position::AfterPath].trim_end_matches('/')
            )
        };

        let route = |name: &String| {
            egress.route(name).cloned().with_context(|| format!("no route is named `{name}`"))
        };
        let routes = match &config.egress {
            Some(names) => names.iter().map(route).collect::<Result<_>>()?,
            None => egress.routes().to_vec(),
        };
        let pinned = config.pinned.iter().map(|(user, name)| Ok((canonical_user_id(user), route(name)?)));

        // The broker counts by key, so two apps with one key spend one budget.
        let budget_key = sha256_text(format!("{broker} {}", config.api_key));
        let pacer = |kind: &str, rate: NonZeroU32| {
            Arc::new(Pacer::new(Arc::clone(limits), format!("budget:{}:{kind}", &budget_key[..16]), rate))
        };
        let quotes = pacer("quotes", config.limits.quotes_per_second.unwrap_or(profile.quotes_per_second));
        let own_or_shared =
            |kind, rate: Option<_>| rate.map_or_else(|| Arc::clone(&quotes), |rate| pacer(kind, rate));
        let reads = own_or_shared("reads", config.limits.reads_per_second.or(profile.reads_per_second));
        let candles =
            own_or_shared("candles", config.limits.candles_per_second.or(profile.candles_per_second));

        Ok(Self {
            id: config.id.as_str().into(),
            name: config.name.clone().unwrap_or_else(|| profile.name.to_owned()),
            broker,
            profile,
            is_sandbox: config.is_sandbox(),
            callback_url: public_url.join(&format!("/broker/{}/callback", config.id)),
            routes,
            recent_requests: RecentRequests::default(),
            // Ten a second is also the most that the exchanges allow without registration.
            order_rates: OrderRates {
                per_second: config.limits.orders_per_second.unwrap_or(positive(10)),
                per_minute: config.limits.orders_per_minute.unwrap_or(positive(400)),
                per_day: config.limits.orders_per_day.unwrap_or(positive(5000)),
            },
            sign_in_limit: SignInLimit::new(Arc::clone(limits), &budget_key[..16]),
            algo_id: config.algo_id.clone(),
            pinned: pinned.collect::<Result<_>>()?,
            allowed_users: config
                .allowed_users
                .as_ref()
                .map(|users| users.iter().map(canonical_user_id).collect()),
            api_key: config.api_key.clone(),
            api_secret: config.api_secret.clone(),
            login_url,
            projectx: Venue::new(config, limits),
            bulkheads: Bulkheads::default(),
            api_url,
            quotes,
            reads,
            candles,
        })
    }

    pub fn api_origin(&self) -> String {
        self.api_url.origin().ascii_serialization()
    }

    pub fn allows(&self, broker_user_id: &str) -> bool {
        self.allowed_users.as_ref().is_none_or(|users| users.contains(broker_user_id))
    }

    pub fn pinned_route(&self, broker_user_id: &str) -> Option<&Arc<Route>> {
        self.pinned.get(broker_user_id)
    }

    pub fn uses(&self, route: &Route) -> bool {
        self.routes.iter().chain(self.pinned.values()).any(|own| own.name == route.name)
    }

    /// The route for requests that belong to no account yet.
    pub fn first_route(&self) -> &Arc<Route> {
        &self.routes[0]
    }

    pub fn pacer(&self, budget: Budget) -> &Pacer {
        match budget {
            Budget::Quotes => &self.quotes,
            Budget::Reads => &self.reads,
            Budget::Candles => &self.candles,
        }
    }

    /// Each segment is escaped, so an id cannot change the path.
    pub(super) fn endpoint(&self, segments: &[&str]) -> Url {
        let mut url = self.api_url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
        url
    }
}
