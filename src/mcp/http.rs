//! `/mcp` and `/mcp/futures` over Streamable HTTP: stateless, with JSON replies, behind a bearer token.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::any;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::time::timeout;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use url::Url;

use super::handler::Handler;
use super::preflight::{self, MAX_BODY_BYTES, Rejection};
use super::splice::Splice;
use crate::calls::{Caller, Services};
use crate::config::{Config, Surface, is_loopback};
use crate::telemetry::spans::{self, Authenticated};
use crate::web::source_address;

/// Assistants whose web pages may name themselves as the origin of a request.
const VENDOR_ORIGINS: [&str; 3] = ["https://claude.ai", "https://claude.com", "https://chatgpt.com"];

struct Endpoint {
    services: Arc<Services>,
    surface: Surface,
    transport: StreamableHttpService<Handler, NeverSessionManager>,
}

pub fn router(services: Arc<Services>) -> Router {
    let served =
        Surface::ALL.into_iter().filter(|surface| !services.logins.apps_serving(*surface).is_empty());
    served.map(|surface| endpoint(Arc::clone(&services), surface)).fold(Router::new(), Router::merge)
}

fn endpoint(services: Arc<Services>, surface: Surface) -> Router {
    let public_host = services.config.public_url.url().host_str().unwrap_or_default();
    let settings = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts([public_host, "localhost", "127.0.0.1", "::1"]);
    let handler = Handler::Hosted(Arc::clone(&services), surface);
    let transport = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), settings);
    let for_cors = Arc::clone(&services);
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| accepts_origin(&for_cors.config, origin)))
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([WWW_AUTHENTICATE]);
    // A redirect would turn a POST into a GET, so both spellings are served.
    let routes =
        Router::new().route(surface.path(), any(serve)).route(&format!("{}/", surface.path()), any(serve));
    routes.layer(cors).with_state(Arc::new(Endpoint { services, surface, transport }))
}

async fn serve(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if parts.headers.get(ORIGIN).is_some_and(|origin| !accepts_origin(&endpoint.services.config, origin)) {
        return Rejection::new(
            StatusCode::FORBIDDEN,
            "this Origin is not in the gateway's `allowed_origins`",
        )
        .into_response();
    }
    // First of all else, because clients probe with an empty POST and expect the challenge.
    let started = spans::now();
    match authenticate(&endpoint.services, endpoint.surface, &parts).await {
        Ok(caller) => parts.extensions.insert(caller),
        Err(refusal) => return refusal.into_response(&endpoint.services, endpoint.surface),
    };
    if let Some(started) = started {
        parts.extensions.insert(Authenticated::since(started));
    }
    let body = match read_message(&mut parts, body, endpoint.services.config.limits.call_deadline()).await {
        Ok(body) => body,
        Err(rejection) => return rejection.into_response(),
    };
    // Every reply is JSON, so a client need not also accept a stream, as rmcp would demand.
    parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let splice = Splice::default();
    parts.extensions.insert(splice.clone());
    // Boxed, because this future is large and would otherwise be copied by every layer above it.
    let reply = Box::pin(endpoint.transport.handle(Request::from_parts(parts, body))).await;
    splice.complete(reply.into_response()).await
}

enum AuthRefusal {
    NoToken,
    BadToken,
    CannotTell,
}

async fn authenticate(services: &Services, surface: Surface, parts: &Parts) -> Result<Caller, AuthRefusal> {
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, token) =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or(AuthRefusal::NoToken)?;
    let grant = services.oauth.authenticate(token.trim()).await.map_err(|error| {
        tracing::error!("cannot check a grant: {error}");
        AuthRefusal::CannotTell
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
            Self::CannotTell => {
                let rejection = Rejection::new(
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

async fn read_message(parts: &mut Parts, body: Body, patience: Duration) -> Result<Body, Rejection> {
    if parts.method != Method::POST {
        return Ok(Body::empty());
    }
    let too_large =
        || Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, "the request body is over the limit of 1 MiB");
    let declared =
        parts.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    // A little too much is read and dropped, so that the client gets our answer and not a reset connection.
    if declared.is_some_and(|length| length > 8 * MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let limit = declared.unwrap_or(MAX_BODY_BYTES);
    let too_slow = |_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "the request body did not arrive in time");
    let read = timeout(patience, to_bytes(body, limit)).await.map_err(too_slow)?;
    let bytes = read.ok().filter(|bytes| bytes.len() <= MAX_BODY_BYTES).ok_or_else(too_large)?;
    preflight::check(&bytes, &mut parts.headers)?;
    Ok(bytes.into())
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
