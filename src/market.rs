//! Market data: the only data that users share, and only within one broker app.

mod quote_cache;
mod quote_desk;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use self::quote_cache::Sighting;
use self::quote_desk::QuoteDesk;
use crate::config::MarketConfig;
use crate::domain::calendar::Calendar;
use crate::domain::clock::Clock;
use crate::domain::instrument::InstrumentKey;
use crate::domain::quote::Detail;
use crate::logins::{AccessError, Logins, Visit};

pub struct Market {
    pub calendar: Calendar,
    logins: Arc<Logins>,
    desks: HashMap<Arc<str>, QuoteDesk>,
}

impl Market {
    pub fn start(logins: Arc<Logins>, calendar: Calendar, config: &MarketConfig, clock: &Clock) -> Self {
        let share_for = Duration::from_millis(config.share_quotes_ms.into());
        let desk = |app: &Arc<_>| QuoteDesk::start(Arc::clone(app), share_for, clock.clone());
        let desks = logins.apps().iter().map(|app| (Arc::clone(&app.id), desk(app))).collect();
        Self { calendar, logins, desks }
    }

    /// One sighting for each key, in order. Only a user with a live login gets any.
    pub async fn quotes(
        &self,
        visit: &Visit,
        keys: &[InstrumentKey],
        detail: Detail,
    ) -> Result<Vec<Sighting>, AccessError> {
        let desk = &self.desks[&visit.account.app.id];
        let sightings = self.logins.read(visit, |session| desk.quotes(session, keys, detail)).await?;
        if let Some(sighting) = sightings.first() {
            visit.note_route(&sighting.route);
        }
        Ok(sightings)
    }
}
