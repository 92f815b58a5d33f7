//! The address that a request came from.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;

use crate::audit::Origin;
use crate::calls::Services;
use crate::config::Config;

/// Walks back through `X-Forwarded-For` only as far as the hops are our own proxies.
pub fn source_address(config: &Config, parts: &Parts) -> Option<IpAddr> {
    let mut address = parts.extensions.get::<ConnectInfo<SocketAddr>>()?.ip().to_canonical();
    let lines = parts.headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(',')).map(str::trim);
    while config.trusted_proxies.iter().any(|proxies| proxies.contains(&address)) {
        let read =
            |hop: &str| hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok();
        let Some(hop): Option<IpAddr> = hops.next().and_then(read) else { break };
        address = hop.to_canonical();
    }
    Some(address)
}

impl FromRequestParts<Arc<Services>> for Origin {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self, Infallible> {
        Ok(Self::new(&services.clock, source_address(&services.config, parts)))
    }
}
