//! Finds what `scripts/test` unpacks from Debian's packages.

use std::path::{Path, PathBuf};

/// Where a package's `usr` is: among the unpacked tools, or else installed.
pub fn package_root(package: &str) -> PathBuf {
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools");
    let unpacked = std::env::var_os("BROKER_MCP_TOOLS").map_or(default, PathBuf::from).join(package);
    if unpacked.is_dir() { unpacked } else { "/".into() }
}

pub fn libraries(package: &str) -> PathBuf {
    package_root(package).join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH))
}
