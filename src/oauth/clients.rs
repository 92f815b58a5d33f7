//! The assistants that may ask for access: dynamic registration (RFC 7591) and client authentication.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Oauth, OauthError, redirect_uri};
use crate::domain::text::clip;
use crate::vault::{random_bytes, random_token, sha256};

/// A registration that no user consents to is forgotten after this long.
const UNUSED_LIFETIME: TimeDelta = TimeDelta::days(7);
const MAX_REDIRECT_URIS: usize = 10;

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Client {
    pub id: String,
    /// The client's own claim.
    pub name: String,
    pub redirect_uris: Vec<String>,
    secret_hash: Option<Vec<u8>>,
}

pub struct ClientCredentials {
    pub id: String,
    pub secret: Option<String>,
}

/// Fields that we do not know are ignored, as are grant types that we do not serve.
#[derive(Deserialize)]
pub struct Registration {
    redirect_uris: Option<Vec<String>>,
    client_name: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

#[skip_serializing_none]
#[derive(Serialize)]
pub struct Registered {
    client_id: String,
    client_id_issued_at: i64,
    client_secret: Option<String>,
    client_secret_expires_at: Option<i64>,
    client_name: String,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: &'static str,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
}

impl Oauth {
    pub const GRANT_TYPES: [&'static str; 2] = ["authorization_code", "refresh_token"];
    pub const AUTH_METHODS: [&'static str; 3] = ["none", "client_secret_post", "client_secret_basic"];

    pub async fn register(&self, registration: Registration) -> Result<Registered, OauthError> {
        let redirect_uris = registration.redirect_uris.unwrap_or_default();
        if !(1..=MAX_REDIRECT_URIS).contains(&redirect_uris.len()) {
            return Err(OauthError::InvalidRedirectUri(format!(
                "`redirect_uris` must list 1 to {MAX_REDIRECT_URIS} URIs"
            )));
        }
        for uri in &redirect_uris {
            redirect_uri::check(uri)
                .map_err(|why| OauthError::InvalidRedirectUri(format!("{}: {why}", clip(uri, 100))))?;
        }
        let asked = registration.token_endpoint_auth_method.as_deref().unwrap_or("none");
        let method = Self::AUTH_METHODS.into_iter().find(|method| *method == asked).ok_or_else(|| {
            let methods = Self::AUTH_METHODS.join(", ");
            OauthError::InvalidClientMetadata(format!(
                "`token_endpoint_auth_method` must be one of {methods}"
            ))
        })?;
        let name = registration.client_name.map(|name| clip(&name, 80)).filter(|name| !name.is_empty());
        let now = self.base.clock.now();
        let client_secret = (method != "none").then(random_token);
        let registered = Registered {
            client_id: format!("client-{}", hex::encode(random_bytes::<16>())),
            client_id_issued_at: now.timestamp(),
            client_secret_expires_at: client_secret.as_ref().map(|_| 0),
            client_secret,
            client_name: name.unwrap_or_else(|| "An unnamed assistant".to_owned()),
            redirect_uris,
            token_endpoint_auth_method: method,
            grant_types: Self::GRANT_TYPES,
            response_types: ["code"],
        };
        sqlx::query("INSERT INTO clients (id, name, redirect_uris, secret_hash, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(&registered.client_id)
            .bind(&registered.client_name)
            .bind(&registered.redirect_uris)
            .bind(registered.client_secret.as_ref().map(sha256))
            .bind(now)
            .bind(now + UNUSED_LIFETIME)
            .execute(&self.base.pool)
            .await?;
        Ok(registered)
    }

    pub(super) async fn client(&self, id: &str) -> Result<Client, OauthError> {
        let query = sqlx::query_as(
            "SELECT id, name, redirect_uris, secret_hash FROM clients WHERE id = $1 AND coalesce(expires_at > $2, true)",
        );
        let client =
            query.bind(clip(id, 2000)).bind(self.base.clock.now()).fetch_optional(&self.base.pool).await?;
        client.ok_or_else(|| OauthError::InvalidClient("this client is not registered here".into()))
    }

    pub async fn authenticate_client(&self, credentials: &ClientCredentials) -> Result<Client, OauthError> {
        let client = self.client(&credentials.id).await?;
        let given = credentials.secret.as_ref().map(|secret| sha256(secret).to_vec());
        if client.secret_hash.is_some() && client.secret_hash != given {
            return Err(OauthError::InvalidClient("the client secret is missing or wrong".into()));
        }
        Ok(client)
    }
}
