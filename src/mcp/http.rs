//! `/mcp` and `/mcp/futures` over Streamable HTTP: stateless, with JSON replies, behind a bearer token.

mod dispatch;
mod headers;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    ALLOW, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE,
};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::any;
use rmcp::model::JsonRpcMessage;
use serde_json::json;
use tokio::time::timeout;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use url::Url;

use super::handler::{Exchange, Handler};
use super::message::{self, Message, Refusal, invalid};
use crate::calls::{Caller, Services};
use crate::config::{Config, Surface, is_loopback};
use crate::telemetry::spans::{self, Authenticated};
use crate::web::source_address;

/// Assistants whose web pages may name themselves as the origin of a request.
const VENDOR_ORIGINS: [&str; 3] = ["https://claude.ai", "https://claude.com", "https://chatgpt.com"];

struct Endpoint {
    services: Arc<Services>,
    surface: Surface,
}

struct Rejection(StatusCode, Refusal);

pub fn router(services: Arc<Services>) -> Router {
    let served =
        Surface::ALL.into_iter().filter(|surface| !services.logins.apps_serving(*surface).is_empty());
    served.map(|surface| endpoint(Arc::clone(&services), surface)).fold(Router::new(), Router::merge)
}

fn endpoint(services: Arc<Services>, surface: Surface) -> Router {
    let for_cors = Arc::clone(&services);
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| accepts_origin(&for_cors.config, origin)))
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([WWW_AUTHENTICATE]);
    // A redirect would turn a POST into a GET, so both spellings are served.
    let routes =
        Router::new().route(surface.path(), any(serve)).route(&format!("{}/", surface.path()), any(serve));
    routes.layer(cors).with_state(Arc::new(Endpoint { services, surface }))
}

async fn serve(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Result<Response, Rejection> {
    let (Endpoint { services, surface }, (parts, body)) = (&*endpoint, request.into_parts());
    if parts.headers.get(ORIGIN).is_some_and(|origin| !accepts_origin(&services.config, origin)) {
        return Err(reject(StatusCode::FORBIDDEN, "this Origin is not in the gateway's `allowed_origins`"));
    }
    // First of all else, because clients probe with an empty POST and expect the challenge.
    let started = spans::now();
    let caller = match authenticate(services, *surface, &parts).await {
        Ok(caller) => caller,
        Err(refusal) => return Ok(refusal.into_response(services, *surface)),
    };
    let authenticated = started.map(Authenticated::since);
    if parts.method != Method::POST {
        let rejection = reject(StatusCode::METHOD_NOT_ALLOWED, "only POST is served: there is no stream");
        return Ok(([(ALLOW, "POST")], rejection).into_response());
    }
    let bytes = read_body(&parts, body, services.config.limits.call_deadline()).await?;
    if !accepts_host(&services.config, &parts) {
        return Err(reject(StatusCode::FORBIDDEN, "this Host is not the one in the gateway's `public_url`"));
    }
    let message = Message::read(&bytes).map_err(|refusal| Rejection(StatusCode::BAD_REQUEST, refusal))?;
    if !is_json(&parts) {
        return Err(reject(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the Content-Type must be application/json"));
    }
    let agreement = headers::check(&parts.headers, &message);
    let request = if let JsonRpcMessage::Request(request) = message.content { Some(request) } else { None };
    if let Err(error) = agreement {
        let refusal = Refusal { error: error.into(), id: request.map(|request| request.id) };
        return Err(Rejection(StatusCode::BAD_REQUEST, refusal));
    }
    let Some(request) = request else { return Ok(StatusCode::ACCEPTED.into_response()) };
    let traceparent = authenticated.and_then(|_| parts.headers.get("traceparent")?.to_str().ok());
    let exchange = Exchange {
        services: Arc::clone(services),
        caller,
        authenticated,
        traceparent: traceparent.map(String::from),
        splice: Default::default(),
    };
    Ok(dispatch::answer(Handler::Hosted(Box::new(exchange), *surface), request).await)
}

enum AuthRefusal {
    NoToken,
    BadToken,
    CannotTell,
    Internal,
}

async fn authenticate(services: &Services, surface: Surface, parts: &Parts) -> Result<Caller, AuthRefusal> {
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, token) =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or(AuthRefusal::NoToken)?;
    let grant = services.oauth.authenticate(token.trim()).await.map_err(|error| {
        tracing::error!("cannot check a grant: {error}");
        if crate::db::is_outage(&error) { AuthRefusal::CannotTell } else { AuthRefusal::Internal }
    })?;
    let grant = grant.filter(|grant| {
        grant.resource.strip_prefix(services.config.public_url.as_str()) == Some(surface.path())
    });
    Ok(Caller::with_grant(&*grant.ok_or(AuthRefusal::BadToken)?, source_address(&services.config, parts)))
}

impl AuthRefusal {
    fn into_response(self, services: &Services, surface: Surface) -> Response {
        let (error, description) = match self {
            Self::NoToken => ("", "Sign in through OAuth, and send the access token as a bearer token."),
            Self::BadToken => {
                (r#"error="invalid_token", "#, "The access token is expired, revoked or not ours.")
            }
            Self::Internal => {
                let message = "the gateway failed while checking this token; tell its operator";
                return reject(StatusCode::INTERNAL_SERVER_ERROR, message).into_response();
            }
            Self::CannotTell => {
                let rejection = reject(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the gateway cannot reach its database; try again shortly",
                );
                return ([(RETRY_AFTER, "2")], rejection).into_response();
            }
        };
        let metadata = services
            .config
            .public_url
            .join(&format!("/.well-known/oauth-protected-resource{}", surface.path()));
        let challenge = format!(
            r#"Bearer {error}resource_metadata="{metadata}", scope="{}""#,
            services.oauth.scopes_offered()
        );
        let body = Json(json!({"error": "invalid_token", "error_description": description}));
        (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)], body).into_response()
    }
}

async fn read_body(parts: &Parts, body: Body, patience: Duration) -> Result<Bytes, Rejection> {
    let too_large = || reject(StatusCode::PAYLOAD_TOO_LARGE, "the request body is over the limit of 1 MiB");
    let declared =
        parts.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    // A little too much is read and dropped, so that the client gets our answer and not a reset connection.
    if declared.is_some_and(|length| length > 8 * message::MAX_BYTES) {
        return Err(too_large());
    }
    let limit = declared.unwrap_or(message::MAX_BYTES);
    let too_slow = |_| reject(StatusCode::REQUEST_TIMEOUT, "the request body did not arrive in time");
    let read = timeout(patience, to_bytes(body, limit)).await.map_err(too_slow)?;
    read.ok().filter(|bytes| bytes.len() <= message::MAX_BYTES).ok_or_else(too_large)
}

fn is_json(parts: &Parts) -> bool {
    let media_type = parts.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json"))
}

/// Another site's name may have been pointed at our address (DNS rebinding).
fn accepts_host(config: &Config, parts: &Parts) -> bool {
    let given = parts.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let ours = [config.public_url.url().host_str().unwrap_or_default(), "localhost", "127.0.0.1", "[::1]"];
    given.is_some_and(|given| ours.iter().any(|host| host.eq_ignore_ascii_case(given.host())))
}

fn accepts_origin(config: &Config, origin: &HeaderValue) -> bool {
    let Ok(origin) = origin.to_str() else { return false };
    let is_local_tool =
        || is_loopback(config.public_url.url()) && Url::parse(origin).is_ok_and(|url| is_loopback(&url));
    origin == config.public_url.as_str()
        || VENDOR_ORIGINS.contains(&origin)
        || config.allowed_origins.iter().any(|allowed| allowed.as_str() == origin)
        || is_local_tool()
}

fn reject(status: StatusCode, message: &'static str) -> Rejection {
    Rejection(status, invalid(message).into())
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, Refusal { error, id }) = self;
        (status, Json(json!({"jsonrpc": "2.0", "id": id, "error": error}))).into_response()
    }
}
