//! `keys`: making and rotating the gateway's keys. See `docs/keys.md`.

use anyhow::{Result, ensure};
use clap::{Subcommand, ValueEnum};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::ConfigFile;
use crate::app::storage::Storage;
use crate::audit::{self, Audit, Kind, Origin, Record};
use crate::config::Config;
use crate::domain::clock::Clock;
use crate::oauth;
use crate::vault::reseal::reseal;
use crate::vault::{Vault, stored_keys};

#[derive(Subcommand)]
pub enum Keys {
    /// Print a new master key, for BROKER_MCP_MASTER_KEY
    Generate,
    /// Add a signing key, which running replicas take up by themselves
    Rotate {
        key: SigningKey,
        #[command(flatten)]
        config: ConfigFile,
    },
    /// Seal every stored secret under the first master key, so that the others can go
    Reseal(ConfigFile),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SigningKey {
    /// Signs access tokens
    Token,
    /// Signs the audit log's checkpoints
    Checkpoint,
}

impl Keys {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Generate => println!("{}", Vault::generate_master_key().expose_secret()),
            Self::Rotate { key, config } => rotate(key, &config.load()?).await?,
            Self::Reseal(config) => reseal_all(&Storage::open(&config.load()?).await?).await?,
        }
        Ok(())
    }
}

async fn rotate(key: SigningKey, config: &Config) -> Result<()> {
    let storage = Storage::open(config).await?;
    let purpose = match key {
        SigningKey::Token => oauth::KEY_PURPOSE,
        SigningKey::Checkpoint => audit::KEY_PURPOSE,
    };
    record(&storage, "rotate_key", json!({"purpose": purpose})).await?;
    stored_keys::add(&storage.pool, &storage.vault, purpose).await?;
    match key {
        SigningKey::Token => println!(
            "A new token key is published, and signs in {} seconds. Earlier tokens work until they expire.",
            oauth::KEY_NOTICE.as_secs()
        ),
        SigningKey::Checkpoint => println!(
            "This key now signs checkpoints too. Give it to those who verify them:\n{}",
            storage.ledger(config, Clock::default())?.public_key().await?
        ),
    }
    Ok(())
}

async fn reseal_all(storage: &Storage) -> Result<()> {
    let id = storage.vault.sealing_key_id();
    record(storage, "reseal", json!({"key_id": id})).await?;
    let (resealed, left) = reseal(&storage.pool, &storage.vault).await?;
    ensure!(
        left == 0,
        "{left} secrets are still under another key than `{id}`, so keep the old key. Give every replica and this \
         command the list `new,old`, and run it again"
    );
    println!(
        "Resealed {resealed} secrets, and all are now under the key `{id}`. If every replica lists that key \
         first, the old key may go. Backups made before now still need it."
    );
    Ok(())
}

async fn record(storage: &Storage, action: &str, arguments: Value) -> Result<()> {
    let clock = Clock::default();
    let record = Record::new(Origin::new(&clock, None), Kind::Control, action);
    let audit = Audit::start(storage.pool.clone(), clock);
    Ok(audit.record(Record { arguments: arguments.to_string(), ..record }).await?)
}
