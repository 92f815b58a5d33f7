//! `keys`: the gateway's keys.

use anyhow::Result;
use clap::Subcommand;
use secrecy::ExposeSecret;

use crate::vault::Vault;

#[derive(Subcommand)]
pub enum Keys {
    /// Print a new master key, for BROKER_MCP_MASTER_KEY
    Generate,
}

impl Keys {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Generate => println!("{}", Vault::generate_master_key().expose_secret()),
        }
        Ok(())
    }
}
