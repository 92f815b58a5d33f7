//! The gateway's address as its users see it.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use url::{Host, Url};

/// An origin with no trailing slash. Clients compare the issuer byte for byte, so this one string is used
/// everywhere.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicUrl {
    origin: String,
    url: Url,
    is_given: bool,
}

impl PublicUrl {
    pub fn as_str(&self) -> &str {
        &self.origin
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn connector(&self) -> String {
        self.join("/mcp")
    }

    pub(super) fn is_given(&self) -> bool {
        self.is_given
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| format!("expected a URL like https://host: {error}"))?;
        if !(url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url)) {
            return Err("the URL must start with https:// (plain http is for loopback only)".into());
        }
        let origin = url.origin().ascii_serialization();
        if url.as_str().trim_end_matches('/') != origin {
            return Err(format!("give only the scheme, host and port, as in {origin}"));
        }
        Ok(Self { origin, url, is_given: true })
    }
}

impl TryFrom<String> for PublicUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Default for PublicUrl {
    fn default() -> Self {
        let loopback: Self = "http://127.0.0.1:8080".parse().expect("a loopback origin");
        Self { is_given: false, ..loopback }
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)
    }
}
