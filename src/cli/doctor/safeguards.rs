//! What `serve` refuses to start without, and the archive.

use std::path::Path;

use anyhow::{Context, Result};

use super::Report;
use crate::audit::Archive;
use crate::config::{ArchiveConfig, Config};

impl Report {
    pub(super) async fn check_safeguards(&mut self, config: &Config, is_hosted: bool) {
        if is_hosted {
            self.check("safeguards", config.check_for_hosting(), "add that line to the config");
        }
        let settings = config.archive_in_use();
        let mend = "check the archive's folder, or its endpoint, bucket, keys and network policy";
        let Some(opened) = open(&settings).await.transpose() else { return };
        if let Some(archive) = self.check("archive", opened, mend).filter(Archive::needs_lock) {
            self.check("Object Lock", archive.check_lock().await, "set the bucket up by docs/audit.md");
        }
    }
}

async fn open(settings: &ArchiveConfig) -> Result<Option<Archive>> {
    let Some(archive) = Archive::open(settings)? else { return Ok(None) };
    archive.check_readable().await?;
    // Not tried on a bucket, where the probe would stay locked for years.
    settings.folder.as_deref().map(check_writable).transpose()?;
    Ok(Some(archive))
}

fn check_writable(folder: &Path) -> Result<()> {
    let probe = folder.join(format!(".doctor-{}", uuid::Uuid::new_v4()));
    let written = std::fs::write(&probe, "probe").and(std::fs::remove_file(&probe));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}
