//! Sessions, the profile and funds.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::wire::Number;
use crate::broker::{BrokerApp, BrokerError, BrokerLogin, Budget, Session};
use crate::domain::funds::{Funds, SegmentFunds};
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

#[derive(Deserialize)]
struct WireFunds {
    equity: Option<WireSegment>,
    commodity: Option<WireSegment>,
}

#[derive(Deserialize)]
struct WireSegment {
    enabled: Option<bool>,
    net: Option<Number>,
    available: Option<WireAvailable>,
    utilised: Option<WireUtilised>,
}

#[derive(Default, Deserialize)]
struct WireAvailable {
    cash: Option<Number>,
    collateral: Option<Number>,
    opening_balance: Option<Number>,
    intraday_payin: Option<Number>,
}

#[derive(Default, Deserialize)]
struct WireUtilised {
    debits: Option<Number>,
    span: Option<Number>,
    exposure: Option<Number>,
    option_premium: Option<Number>,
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

    /// Both segments at once, since not every dialect serves them apart.
    pub async fn funds(&self) -> Result<Funds, BrokerError> {
        let funds: WireFunds = self.get(&["user", "margins"]).await?;
        if funds.equity.is_none() && funds.commodity.is_none() {
            return Err(BrokerError::Malformed("it names no segment".into()));
        }
        Ok(Funds {
            equity: funds.equity.map(segment).transpose()?,
            commodity: funds.commodity.map(segment).transpose()?,
        })
    }
}

fn segment(wire: WireSegment) -> Result<SegmentFunds, BrokerError> {
    if wire.enabled == Some(false) {
        return Ok(SegmentFunds::default());
    }
    let net = wire.net.ok_or_else(|| BrokerError::Malformed("missing field `net`".into()))?;
    let (available, utilised) = (wire.available.unwrap_or_default(), wire.utilised.unwrap_or_default());
    Ok(SegmentFunds {
        enabled: true,
        spendable: Some(net.figure()),
        cash: available.cash.map(Number::figure),
        collateral: available.collateral.map(Number::figure),
        used: utilised.debits.map(Number::figure),
        opening_balance: available.opening_balance.map(Number::figure),
        paid_in_today: available.intraday_payin.map(Number::figure),
        span: utilised.span.map(Number::figure),
        exposure: utilised.exposure.map(Number::figure),
        option_premium: utilised.option_premium.map(Number::figure),
    })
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
