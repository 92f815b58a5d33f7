//! What differs between brokers that speak the same protocol, as data.

use std::num::NonZeroU32;

use chrono::{DateTime, Days, NaiveTime, Utc};

use crate::config::{ProfileName, Surface, positive};
use crate::domain::clock::{from_ist, to_ist};

pub struct Profile {
    pub id: &'static str,
    pub name: &'static str,
    pub surface: Surface,
    /// Absent where the operator must give it.
    pub api_url: Option<&'static str>,
    pub login_url: Option<&'static str>,
    /// The login page's path, for a `login_url` that names only a host.
    pub login_path: &'static str,
    pub login_style: LoginStyle,
    pub version_headers: &'static [&'static str],
    /// Some brokers leave the error's type out, so a 403 in their JSON is all that marks a dead token.
    pub has_untyped_errors: bool,
    pub may_expire_at_midnight: bool,
    pub takes_fund_orders: bool,
    /// It splits an order above the freeze limit if asked to.
    pub has_autoslice: bool,
    /// The margin calculators.
    pub margins: Support,
    pub has_mutual_funds: bool,
    pub quotes_per_second: NonZeroU32,
    /// Absent where one budget covers every kind of request.
    pub reads_per_second: Option<NonZeroU32>,
    pub candles_per_second: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginStyle {
    /// A request token, exchanged with a checksum.
    Kite,
    /// An authorization code with PKCE.
    Oauth2,
    /// A user name and an API key, typed on our own page.
    Key,
}

/// Whether a broker has an optional endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Served,
    /// Its SDK names the endpoint, but no reply has been seen.
    Unconfirmed,
    Absent,
}

const KITE: Profile = Profile {
    id: "kite",
    name: "Zerodha Kite",
    surface: Surface::Brokerage,
    api_url: Some("https://api.kite.trade"),
    login_url: Some("https://kite.zerodha.com"),
    login_path: "/connect/login",
    login_style: LoginStyle::Kite,
    version_headers: &["x-kite-version"],
    has_untyped_errors: false,
    may_expire_at_midnight: false,
    takes_fund_orders: false,
    has_autoslice: true,
    margins: Support::Served,
    has_mutual_funds: true,
    quotes_per_second: positive(1),
    reads_per_second: Some(positive(10)),
    candles_per_second: Some(positive(3)),
};

const BLINKX: Profile = Profile {
    id: "blinkx",
    name: "BlinkX",
    api_url: Some("https://api.blinkx.in"),
    login_url: None,
    // Its SDK sends the first and its documentation names the second.
    version_headers: &["x-blinkx-version", "x-version"],
    has_untyped_errors: true,
    may_expire_at_midnight: true,
    has_autoslice: false,
    margins: Support::Unconfirmed,
    has_mutual_funds: false,
    // It publishes no limits, so all requests share a cautious one.
    quotes_per_second: positive(3),
    reads_per_second: None,
    candles_per_second: None,
    ..KITE
};

const SANDBOX: Profile = Profile {
    id: "sandbox",
    name: "Sandbox broker",
    api_url: None,
    login_url: None,
    login_path: "/oauth/authorize",
    login_style: LoginStyle::Oauth2,
    takes_fund_orders: true,
    ..KITE
};

const PROJECTX: Profile = Profile {
    id: "projectx",
    name: "TopstepX",
    surface: Surface::Futures,
    api_url: Some("https://api.topstepx.com"),
    login_url: None,
    login_style: LoginStyle::Key,
    version_headers: &[],
    margins: Support::Absent,
    has_mutual_funds: false,
    // It counts requests by login and not by app, which the adapter sees to.
    reads_per_second: Some(positive(100)),
    ..KITE
};

impl Profile {
    pub fn named(name: ProfileName) -> &'static Self {
        match name {
            ProfileName::Kite => &KITE,
            ProfileName::Blinkx => &BLINKX,
            ProfileName::Projectx => &PROJECTX,
            ProfileName::Sandbox => &SANDBOX,
        }
    }

    /// A stored key gets new tokens by itself, and is kept until it has gone unused for a month.
    pub fn login_expiry(&self, signed_in_at: DateTime<Utc>) -> DateTime<Utc> {
        match self.login_style {
            LoginStyle::Key => signed_in_at + Days::new(30),
            _ => self.token_expiry(signed_in_at),
        }
    }

    /// The coming 06:00 in India, or a day later for a token that came from a key.
    pub fn token_expiry(&self, signed_in_at: DateTime<Utc>) -> DateTime<Utc> {
        if self.login_style == LoginStyle::Key {
            return signed_in_at + Days::new(1);
        }
        next_ist(signed_in_at, NaiveTime::from_hms_opt(6, 0, 0).expect("a time of day"))
    }

    /// From when the broker may refuse the token, although it has not surely expired.
    pub fn token_suspect_from(&self, signed_in_at: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.may_expire_at_midnight.then(|| next_ist(signed_in_at, NaiveTime::MIN))
    }
}

fn next_ist(after: DateTime<Utc>, time: NaiveTime) -> DateTime<Utc> {
    let today = from_ist(to_ist(after).date_naive().and_time(time)).to_utc();
    if today > after { today } else { today + Days::new(1) }
}
