//! Whom this process serves, and whether a browser can reach its pages.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Services;
use crate::logins::Visit;

pub struct Hosting {
    is_local: bool,
    serves_pages: AtomicBool,
}

impl Hosting {
    /// Many users, over HTTP.
    pub fn hosted() -> Self {
        Self { is_local: false, serves_pages: true.into() }
    }

    /// One user, over stdio on their own machine.
    pub fn local() -> Self {
        Self { is_local: true, serves_pages: false.into() }
    }

    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// Whether a link under `public_url` leads to us. It does not while a local gateway lacks its port.
    pub fn pages_are_reachable(&self) -> bool {
        self.serves_pages.load(Ordering::Relaxed)
    }

    pub fn note_pages_served(&self) {
        self.serves_pages.store(true, Ordering::Relaxed);
    }
}

impl Services {
    /// Says whether the broker confirmed. A local gateway ends every login, or an account that signed in
    /// earlier would become its user.
    pub async fn log_out(&self, visit: &Visit) -> sqlx::Result<bool> {
        let mut confirmed = true;
        if self.hosting.is_local() {
            for other in self.logins.latest_first(&visit.account.app).await? {
                if other.account.user != visit.account.user {
                    confirmed &= self.logins.logout(&Visit::new(other.account, visit.deadline)).await?;
                }
            }
        }
        Ok(confirmed & self.logins.logout(visit).await?)
    }
}
