//! One ProjectX app's allowances and hub.

use std::num::NonZeroU32;
use std::sync::Arc;

use url::Url;

use super::hub::Feeds;
use crate::config::{BrokerConfig, positive};
use crate::limits::Limits;

/// A burst, and a rate a minute after it. The broker allows a login 50 bar requests in 30 seconds, and 200
/// others in a minute. These leave 20 of the 200 for closes and cancels, which never wait.
pub type Allowance = (NonZeroU32, NonZeroU32);
const BARS: Allowance = (positive(20), positive(56));
const GENERAL: Allowance = (positive(46), positive(90));
pub const KEPT_FOR_ORDERS: Allowance = (positive(15), positive(15));
pub const KEPT_FOR_STOPS: Allowance = (positive(2), positive(12));

pub struct Venue {
    pub(super) limits: Arc<Limits>,
    pub(super) bars: Allowance,
    pub(super) general: Allowance,
    pub(super) hub_url: Url,
    pub(super) feeds: Feeds,
}

impl Venue {
    pub fn new(config: &BrokerConfig, limits: &Arc<Limits>) -> Self {
        let allowance = |rate: NonZeroU32| (rate, rate.saturating_mul(positive(60)));
        // A token goes to TopstepX's hub only if it came from TopstepX.
        let host = config.api_url.as_ref().map_or("https://rtc.topstepx.com", Url::as_str);
        let host = host.replace("//api.topstepx.com/", "//rtc.topstepx.com/");
        let usual_hub = format!("{}/hubs/market", host.trim_end_matches('/'));
        Self {
            limits: Arc::clone(limits),
            bars: config.limits.candles_per_second.map_or(BARS, allowance),
            general: config.limits.reads_per_second.map_or(GENERAL, allowance),
            hub_url: config.hub_url.clone().unwrap_or_else(|| usual_hub.parse().expect("made from a URL")),
            feeds: Feeds::default(),
        }
    }
}
