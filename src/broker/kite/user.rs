//! Sessions and the profile.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::broker::{BrokerApp, BrokerError, BrokerLogin, Budget, Session};
use crate::domain::profile::UserProfile;
use crate::egress::Route;
use crate::vault::sha256;

#[derive(Deserialize)]
struct WireSession {
    user_id: String,
    access_token: SecretString,
}

#[derive(Deserialize)]
struct WireIdentity {
    sandbox: String,
}

#[derive(Deserialize)]
struct WireProfile {
    user_id: String,
    user_name: Option<String>,
    email: Option<String>,
    broker: Option<String>,
    exchanges: Option<Vec<String>>,
    products: Option<Vec<String>>,
    order_types: Option<Vec<String>>,
}

impl BrokerApp {
    pub(in crate::broker) async fn exchange_request_token(
        &self,
        request_token: &str,
    ) -> Result<BrokerLogin, BrokerError> {
        let checksum = checksum(&self.api_key, request_token, self.api_secret.expose_secret());
        let form =
            [("api_key", self.api_key.as_str()), ("request_token", request_token), ("checksum", &checksum)];
        let request =
            self.request(self.first_route(), Method::POST, self.endpoint(&["session", "token"])).form(&form);
        let session: WireSession = self.send(self.first_route(), request, request_token).await?.data()?;
        Ok(BrokerLogin { broker_user_id: session.user_id, token: session.access_token })
    }

    /// Asks with no token, so a refusal shows that the broker can be reached by this route.
    pub async fn probe(&self, route: &Route) -> Result<(), BrokerError> {
        if self.takes_key() {
            return self.probe_without_key(route).await;
        }
        let request = self.request(route, Method::GET, self.endpoint(&["user", "profile"]));
        match self.send(route, request, "").await {
            Ok(_) | Err(BrokerError::TokenDead | BrokerError::Refused { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Whether the broker answers as our own sandbox does.
    pub async fn answers_as_sandbox(&self) -> Result<bool, BrokerError> {
        let request = self.request(self.first_route(), Method::GET, self.endpoint(&["sandbox", "identity"]));
        match self.send(self.first_route(), request, "").await.and_then(|reply| reply.data::<WireIdentity>())
        {
            Ok(identity) => Ok(identity.sandbox == "broker-mcp"),
            Err(error) if error.is_passing() => Err(error),
            Err(_) => Ok(false),
        }
    }
}

impl Session {
    /// Ends the token at the broker. One that is already dead counts as ended.
    pub async fn end(&self) -> Result<(), BrokerError> {
        if self.app.takes_key() {
            return self.end_key_login().await;
        }
        let query = [("api_key", self.app.api_key.as_str()), ("access_token", self.token.expose_secret())];
        let request = || self.request(Method::DELETE, self.app.endpoint(&["session", "token"])).query(&query);
        match self.read(Budget::Reads, request).await {
            Ok(_) | Err(BrokerError::TokenDead) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn profile(&self) -> Result<UserProfile, BrokerError> {
        let WireProfile { user_id, user_name, email, broker, exchanges, products, order_types } =
            self.get(&["user", "profile"]).await?;
        Ok(UserProfile { user_id, user_name, email, broker, exchanges, products, order_types })
    }
}

fn checksum(api_key: &str, request_token: &str, api_secret: &str) -> String {
    hex::encode(sha256([api_key, request_token, api_secret].concat()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_is_the_hash_of_the_three_parts_joined() {
        let expected = "08a03d928417ea4085557933d3b187ff2a3515b039d6054dbd230c95d978a17a";
        assert_eq!(super::checksum("key", "token", "secret"), expected);
    }
}
