//! `[archive]`: where sealed audit rows are copied to.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::{Environment, is_loopback, positive};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArchiveConfig {
    pub folder: Option<PathBuf>,
    pub s3: Option<S3Config>,
    pub every_seconds: NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct S3Config {
    pub endpoint: Url,
    pub region: String,
    pub bucket: String,
    #[serde(default)]
    pub prefix: String,
    #[serde(default)]
    pub without_object_lock: bool,
    /// The access key's id and secret.
    #[serde(skip)]
    pub keys: Option<(SecretString, SecretString)>,
}

impl Default for ArchiveConfig {
    fn default() -> Self {
        Self { folder: None, s3: None, every_seconds: positive(60) }
    }
}

impl ArchiveConfig {
    pub fn is_set(&self) -> bool {
        self.folder.is_some() || self.s3.is_some()
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.every_seconds.get().into())
    }

    pub(super) fn read_secrets(&mut self, environment: &Environment) -> Result<()> {
        if let Some(s3) = &mut self.s3 {
            let key_id = environment.required_secret("BROKER_MCP_S3_ACCESS_KEY_ID")?;
            s3.keys = Some((key_id, environment.required_secret("BROKER_MCP_S3_SECRET_ACCESS_KEY")?));
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let Some(S3Config { endpoint, region, bucket, .. }) = &self.s3 else { return Ok(()) };
        ensure!(self.folder.is_none(), "give `archive.folder` or [archive.s3], not both");
        ensure!(
            endpoint.scheme() == "https" || (endpoint.scheme() == "http" && is_loopback(endpoint)),
            "`archive.s3.endpoint` must be https, or http on loopback"
        );
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        for (key, name) in [("region", region), ("bucket", bucket)] {
            ensure!(!name.is_empty() && name.bytes().all(plain), "`archive.s3.{key}` must be a plain name");
        }
        Ok(())
    }
}
