//! Access tokens: JWTs (RFC 9068) signed with Ed25519.

use anyhow::{Context, Result};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::grants::GrantRow;
use super::scope_text;
use crate::config::PublicUrl;
use crate::domain::ids::{GrantId, UserId};
use crate::logins::Foundation;
use crate::vault::sha256_text;
use crate::vault::stored_keys::signing_keys;

pub struct AccessTokens {
    issuer: String,
    /// Newest first. The first one signs.
    keys: Vec<Key>,
    validation: Validation,
}

struct Key {
    id: String,
    public: String,
    encoding: EncodingKey,
    decoding: DecodingKey,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Claims {
    iss: String,
    pub aud: String,
    pub sub: UserId,
    pub grant: GrantId,
    client_id: String,
    scope: String,
    iat: i64,
    pub exp: i64,
    jti: Uuid,
}

impl AccessTokens {
    pub async fn load(base: &Foundation, issuer: &PublicUrl) -> Result<Self> {
        let pairs = signing_keys(&base.pool, &base.vault, "access_token").await?;
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[issuer.connector()]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        // The caller checks the expiry, on the injected clock.
        validation.validate_exp = false;
        Ok(Self {
            issuer: issuer.to_string(),
            keys: pairs.iter().map(Key::new).collect::<Result<_>>()?,
            validation,
        })
    }

    pub fn sign(&self, grant: &GrantRow, now: DateTime<Utc>, lifetime_seconds: u32) -> String {
        let key = &self.keys[0];
        let header =
            Header { typ: Some("at+jwt".into()), kid: Some(key.id.clone()), ..Header::new(Algorithm::EdDSA) };
        let claims = Claims {
            iss: self.issuer.clone(),
            aud: grant.resource.clone(),
            sub: grant.user_id,
            grant: grant.id,
            client_id: grant.client_id.clone(),
            scope: scope_text(grant.may_trade).to_owned(),
            iat: now.timestamp(),
            exp: now.timestamp() + i64::from(lifetime_seconds),
            jti: Uuid::new_v4(),
        };
        jsonwebtoken::encode(&header, &claims, &key.encoding).expect("our own key signs")
    }

    pub fn verify(&self, token: &str) -> Option<Claims> {
        let id = jsonwebtoken::decode_header(token).ok()?.kid?;
        let key = self.keys.iter().find(|key| key.id == id)?;
        Some(jsonwebtoken::decode(token, &key.decoding, &self.validation).ok()?.claims)
    }

    pub fn jwks(&self) -> serde_json::Value {
        let jwk = |key: &Key| json!({"kty": "OKP", "crv": "Ed25519", "use": "sig", "alg": "EdDSA", "kid": key.id, "x": key.public});
        json!({"keys": self.keys.iter().map(jwk).collect::<Vec<_>>()})
    }
}

impl Key {
    fn new(pair: &Ed25519KeyPair) -> Result<Self> {
        let public = BASE64_URL_SAFE_NO_PAD.encode(pair.public_key());
        Ok(Self {
            id: sha256_text(&public)[..12].to_owned(),
            encoding: EncodingKey::from_ed_der(
                pair.to_pkcs8().context("cannot encode the signing key")?.as_ref(),
            ),
            decoding: DecodingKey::from_ed_components(&public)?,
            public,
        })
    }
}
