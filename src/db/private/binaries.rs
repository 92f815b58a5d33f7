//! Finds an installed Postgres server.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

const OLDEST_SUPPORTED: u32 = 14;

/// Packagers keep one folder per version under these, with the programs off `PATH`.
const VERSIONED_HOMES: [&str; 4] = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt", "/usr"];

/// The folder of the newest server, or of the major version that existing data needs.
pub fn find(needed: Option<&str>) -> Result<PathBuf> {
    let folders = match env::var_os("BROKER_MCP_POSTGRES_BIN") {
        Some(folder) => vec![folder.into()],
        None => usual_folders(),
    };
    let fits = |major: u32| needed.map_or(major >= OLDEST_SUPPORTED, |needed| needed == major.to_string());
    let installed = folders.into_iter().filter_map(|folder| Some((major_version(&folder)?, folder)));
    match (installed.filter(|(major, _)| fits(*major)).max(), needed) {
        (Some((_, folder)), _) => Ok(folder),
        (None, Some(major)) => bail!(
            "this data folder was made by Postgres {major}, which is not installed. Install it, or set \
             BROKER_MCP_POSTGRES_BIN to the folder of its programs"
        ),
        (None, None) => bail!(
            "no Postgres server ({OLDEST_SUPPORTED} or newer) was found. Install one with `sudo apt-get install \
             postgresql` or `brew install postgresql@17`, or set BROKER_MCP_POSTGRES_BIN to the folder that \
             holds `initdb`"
        ),
    }
}

fn usual_folders() -> Vec<PathBuf> {
    let versioned = VERSIONED_HOMES.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let on_path = env::var_os("PATH").unwrap_or_default();
    versioned.map(|entry| entry.path().join("bin")).chain(env::split_paths(&on_path)).collect()
}

fn major_version(folder: &Path) -> Option<u32> {
    if !folder.join("initdb").exists() {
        return None;
    }
    // Prints "postgres (PostgreSQL) 15.18 ...".
    let output = Command::new(folder.join("postgres")).arg("--version").output().ok()?;
    let version = str::from_utf8(&output.stdout).ok()?.split_whitespace().nth(2)?;
    version.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}
