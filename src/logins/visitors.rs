//! Whom a failed sign-in counts against.
//!
//! A browser that has signed in before keeps a token that names its user. The token opens nothing. It only lets
//! that user sign in while strangers are being refused.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::ExposeSecret;

use super::Logins;
use crate::domain::ids::UserId;
use crate::limits::Visitor;

const BINDING: &str = "returning browser";

impl Logins {
    pub fn returning_token(&self, user: UserId) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.base.vault.seal(BINDING, user.as_bytes()))
    }

    pub fn visitor(&self, returning_token: Option<&str>, source: Option<IpAddr>) -> Visitor {
        let user = returning_token.and_then(|token| {
            let sealed = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
            UserId::from_slice(self.base.vault.open(BINDING, &sealed).ok()?.expose_secret()).ok()
        });
        user.map_or_else(|| Visitor::at(source), Visitor::User)
    }
}
