//! One `[[egress]]` table.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;

use super::Environment;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EgressConfig {
    pub name: String,
    pub source: Option<IpAddr>,
    pub proxy: Option<SecretString>,
    pub proxy_env: Option<String>,
    #[serde(default)]
    pub direct: bool,
    /// The address that the broker sees, where a proxy or a NAT hides it from us.
    pub address: Option<IpAddr>,
    #[serde(default)]
    pub ipv6: bool,
}

impl EgressConfig {
    pub(super) fn read_secrets(&mut self, environment: &Environment) -> Result<()> {
        if let Some(name) = &self.proxy_env {
            ensure!(
                self.proxy.is_none(),
                "the egress route `{}` has both `proxy` and `proxy_env`",
                self.name
            );
            self.proxy = Some(environment.required_secret(name)?);
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let ways = [self.source.is_some(), self.proxy.is_some(), self.direct];
        ensure!(
            ways.into_iter().filter(|given| *given).count() == 1,
            "give exactly one of `source`, `proxy` and `direct = true`"
        );
        Ok(())
    }
}
