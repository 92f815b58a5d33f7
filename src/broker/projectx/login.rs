//! A login that holds its own key, and so can be renewed without the user.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{envelope, payload};
use crate::broker::{BrokerApp, BrokerError, BrokerLogin, Session};
use crate::egress::Route;

/// Sealed as the login's token, so that every replica uses one JWT.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyLogin {
    user_name: String,
    key: String,
    pub jwt: Option<String>,
}

/// Stands where another broker's one-time code would.
pub fn key_credentials(user_name: &str, key: &str) -> SecretString {
    KeyLogin { user_name: user_name.trim().into(), key: key.trim().into(), jwt: None }.pack()
}

impl KeyLogin {
    pub fn unpack(token: &SecretString) -> Result<Self, BrokerError> {
        serde_json::from_str(token.expose_secret()).map_err(|_| BrokerError::TokenDead)
    }

    fn pack(&self) -> SecretString {
        json!(self).to_string().into()
    }

    pub fn redact(&self, text: &str) -> String {
        let secrets = self.jwt.iter().chain([&self.key]).filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

impl BrokerApp {
    /// Takes credentials, or a login whose JWT has expired. `TokenDead` means that the key is refused.
    pub async fn log_in_with_key(
        &self,
        route: &Route,
        credentials: &SecretString,
    ) -> Result<BrokerLogin, BrokerError> {
        let mut login = KeyLogin { jwt: None, ..KeyLogin::unpack(credentials)? };
        let body = json!({"userName": login.user_name, "apiKey": login.key});
        let not_permitted = |why: &str| BrokerError::NotPermitted(why.into());
        let reply = self.post(route, "Auth/loginKey", &body, &login).await.map_err(|error| match error {
            // The broker refuses a key with HTTP 200 and a code, so a 401 here says nothing of the key.
            BrokerError::TokenDead => BrokerError::Blocked(401),
            BrokerError::Coded { code: 1..=3, .. } => BrokerError::TokenDead,
            BrokerError::Coded { code: 7, .. } => not_permitted("its agreements are not signed"),
            BrokerError::Coded { code: 9, .. } => not_permitted("this user has no API subscription"),
            BrokerError::Coded { code: 10, .. } => not_permitted("logging in with a key is switched off"),
            other => other,
        })?;
        login.jwt = Some(payload(&envelope(&reply)?, "token")?);
        BrokerLogin { token: login.pack(), broker_user_id: login.user_name }.checked()
    }

    pub(in crate::broker) async fn probe_without_key(&self, route: &Route) -> Result<(), BrokerError> {
        let nobody = KeyLogin { user_name: String::new(), key: String::new(), jwt: None };
        match self.post(route, "Account/search", &json!({"onlyActiveAccounts": true}), &nobody).await {
            Ok(_) | Err(BrokerError::TokenDead) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

impl Session {
    pub(in crate::broker) async fn end_key_login(&self) -> Result<(), BrokerError> {
        match self.post("Auth/logout", &json!({})).await {
            Ok(_) | Err(BrokerError::TokenDead | BrokerError::Coded { code: 1, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
