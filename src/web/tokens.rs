//! The endpoints that clients call: registration, tokens and revocation.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Json, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::json;

use super::{MAX_FORM_BYTES, anonymous};
use crate::audit::Origin;
use crate::calls::Services;
use crate::oauth::{Client, ClientCredentials, OauthError, Tokens};

type Body = Result<Bytes, BytesRejection>;

const NO_STORE: [(axum::http::HeaderName, &str); 1] = [(CACHE_CONTROL, "no-store")];

#[derive(Deserialize)]
struct TokenForm {
    grant_type: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
    /// What to revoke.
    token: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
}

pub async fn register(State(services): State<Arc<Services>>, body: Body) -> Result<Response, OauthError> {
    let registration = serde_json::from_slice(&bounded(body)?).map_err(|error| {
        OauthError::InvalidClientMetadata(format!("the body is not a client's metadata in JSON: {error}"))
    })?;
    Ok((StatusCode::CREATED, NO_STORE, Json(services.oauth.register(registration).await?)).into_response())
}

pub async fn token(
    State(services): State<Arc<Services>>,
    origin: Origin,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, OauthError> {
    let issued = issue(&services, origin, &headers, body).await;
    let outcome = issued.as_ref().map_or_else(OauthError::code, |_| "ok");
    tracing::info!(correlation_id = %origin.correlation_id, outcome, "token request");
    if issued.is_err() {
        anonymous::admit(&services, origin.source, "/token").await?;
    }
    Ok((NO_STORE, Json(issued?)).into_response())
}

async fn issue(
    services: &Services,
    origin: Origin,
    headers: &HeaderMap,
    body: Body,
) -> Result<Tokens, OauthError> {
    let (client, form) = read_form(services, headers, body).await?;
    let (oauth, resource) = (&services.oauth, form.resource.as_deref());
    match required(&form.grant_type, "grant_type")? {
        "authorization_code" => {
            let (code, verifier) =
                (required(&form.code, "code")?, required(&form.code_verifier, "code_verifier")?);
            oauth.redeem_code(&client, code, verifier, form.redirect_uri.as_deref(), resource, origin).await
        }
        "refresh_token" => {
            oauth.refresh(&client, required(&form.refresh_token, "refresh_token")?, resource, origin).await
        }
        _ => Err(OauthError::UnsupportedGrantType),
    }
}

pub async fn revoke(
    State(services): State<Arc<Services>>,
    origin: Origin,
    headers: HeaderMap,
    body: Body,
) -> Result<(), OauthError> {
    let revoking = async {
        let (client, form) = read_form(&services, &headers, body).await?;
        services.oauth.revoke_token(&client, required(&form.token, "token")?, origin).await
    };
    let revoked = revoking.await;
    if !matches!(revoked, Ok(true)) {
        anonymous::admit(&services, origin.source, "/revoke").await?;
    }
    revoked.map(drop)
}

async fn read_form(
    services: &Services,
    headers: &HeaderMap,
    body: Body,
) -> Result<(Client, TokenForm), OauthError> {
    let form: TokenForm = serde_urlencoded::from_bytes(&bounded(body)?)
        .map_err(|error| OauthError::InvalidRequest(format!("the body is not a valid form: {error}")))?;
    let credentials = match basic_credentials(headers) {
        Some(credentials) => credentials,
        None => ClientCredentials {
            id: required(&form.client_id, "client_id")?.to_owned(),
            secret: form.client_secret.clone(),
        },
    };
    Ok((services.oauth.authenticate_client(&credentials).await?, form))
}

/// The ids and secrets that we issue need no escaping, so there is none to undo.
fn basic_credentials(headers: &HeaderMap) -> Option<ClientCredentials> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = BASE64_STANDARD.decode(encoded).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = str::from_utf8(&decoded).ok()?.rsplit_once(':')?;
    Some(ClientCredentials { id: id.to_owned(), secret: Some(secret.to_owned()) })
}

fn bounded(body: Body) -> Result<Bytes, OauthError> {
    body.map_err(|_| {
        OauthError::InvalidRequest(format!("the body is over {} KiB, or was cut short", MAX_FORM_BYTES >> 10))
    })
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, OauthError> {
    value.as_deref().filter(|value| !value.is_empty()).ok_or_else(|| OauthError::missing(name))
}

impl IntoResponse for OauthError {
    fn into_response(self) -> Response {
        let (status, header) = match self {
            Self::InvalidClient(_) => (
                StatusCode::UNAUTHORIZED,
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"broker-mcp\""))),
            ),
            Self::TooManyRequests(wait) => {
                (StatusCode::TOO_MANY_REQUESTS, Some((RETRY_AFTER, (wait.as_secs() + 1).into())))
            }
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Some((RETRY_AFTER, 2.into()))),
            _ => (StatusCode::BAD_REQUEST, None),
        };
        let body = Json(json!({"error": self.code(), "error_description": self.to_string()}));
        (status, HeaderMap::from_iter(header), NO_STORE, body).into_response()
    }
}
