//! Limits callers whom we know only by their address.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{ACCEPT, RETRY_AFTER};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::page::Problem;
use crate::audit::Origin;
use crate::calls::Services;
use crate::config::positive;
use crate::oauth::OauthError;

/// An address that stands for a vendor's whole user base gets this many times the allowance.
const CROWD: std::num::NonZeroU32 = positive(100);

pub async fn limit(
    State(services): State<Arc<Services>>,
    origin: Origin,
    endpoint: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let wants_page =
        request.headers().get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    match admit(&services, origin.source, endpoint.as_str()).await {
        Ok(()) => next.run(request).await,
        Err(error @ OauthError::TooManyRequests(wait)) if wants_page => {
            ([(RETRY_AFTER, wait.as_secs() + 1)], Problem::from(error)).into_response()
        }
        Err(error) => error.into_response(),
    }
}

pub async fn admit(services: &Services, source: Option<IpAddr>, endpoint: &str) -> Result<(), OauthError> {
    let settings = &services.config.limits;
    let address = source.unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    // Discovery stores nothing, and not every vendor publishes the addresses that its users share.
    let is_crowd = endpoint.starts_with("/.well-known/")
        || settings.shared_addresses.iter().any(|network| network.contains(&address));
    let per_minute = settings.anonymous_per_minute.saturating_mul(if is_crowd { CROWD } else { positive(1) });
    // One IPv6 subscriber holds a whole /64.
    let subscriber = match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    };
    let admitted = services.limits.admit(&format!("anonymous:{subscriber}:{endpoint}"), per_minute).await;
    admitted.map_err(|refused| OauthError::TooManyRequests(refused.retry_after))
}
