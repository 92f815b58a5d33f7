//! `audit`: exports of the log, and proof that it is whole.

mod verify;

use std::path::PathBuf;

use anyhow::Result;
use chrono::NaiveDate;
use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish};
use sqlx::PgPool;

use super::ConfigFile;
use crate::app::storage::Storage;
use crate::audit::{Audit, Filter, Ledger};
use crate::domain::clock::Clock;
use crate::logins;

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Write records, a CSV and their proof to a folder
    Export {
        #[command(flatten)]
        config: ConfigFile,
        /// A new or empty folder
        #[arg(long, value_name = "FOLDER")]
        out: PathBuf,
        #[command(flatten)]
        filter: Box<FilterArgs>,
    },
    /// Check an export, the database or the archive against a public key
    Verify(verify::Verify),
    /// Print the public key that checkpoints are signed with
    Key {
        #[command(flatten)]
        config: ConfigFile,
        /// Print earlier keys too, newest first
        #[arg(long)]
        all: bool,
    },
    /// Print the latest checkpoint, to keep for `verify --since`
    Checkpoint(ConfigFile),
    /// Let sealing go on under a new log, after the database was restored from a backup
    NewLog {
        #[command(flatten)]
        config: ConfigFile,
        /// What happened. It goes on record
        #[arg(long)]
        reason: String,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// The broker's user id (AB1234, or BROKER:AB1234), or the gateway's own id for the user
    #[arg(long)]
    user: Option<String>,
    /// The first day, in India
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<NaiveDate>,
    /// The last day, in India
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<NaiveDate>,
    /// The assistant's OAuth client id
    #[arg(long, value_name = "ID")]
    client: Option<String>,
    /// The kind of record, such as call or sign_in
    #[arg(long)]
    kind: Option<String>,
    /// The tool's name
    #[arg(long)]
    tool: Option<String>,
    /// ok, or an error's code
    #[arg(long)]
    outcome: Option<String>,
    /// A broker's order id: finds every record of the requests that touched it
    #[arg(long, value_name = "ID")]
    order: Option<String>,
    /// An order request's id
    #[arg(long, value_name = "ID")]
    request: Option<String>,
    /// The id that an answer carried
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
}

impl FilterArgs {
    pub async fn resolve(self, pool: &PgPool) -> Result<Filter> {
        let Self { user, from, to, client, kind, tool, outcome, order, request, correlation_id } = self;
        let user = match user {
            Some(name) => Some(logins::find_user(pool, &name).await?),
            None => None,
        };
        Ok(Filter { user, from, to, client, kind, tool, outcome, order, request, correlation_id })
    }
}

impl AuditCommand {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Export { config, out, filter } => {
                let (storage, ledger) = open(&config).await?;
                let filter = filter.resolve(&storage.pool).await?;
                catch_up(&ledger).await;
                let proven = ledger.export_to_folder(&filter, &out, progress_bar()).await?;
                let (records, size) = (proven.records, proven.checkpoint.size);
                println!("Exported {records} of the log's {size} records to {}.", out.display());
            }
            Self::Verify(verify) => verify.run().await?,
            Self::Key { config, all } => {
                let (_storage, ledger) = open(&config).await?;
                let keys =
                    if all { ledger.all_public_keys().await? } else { vec![ledger.public_key().await?] };
                keys.iter().for_each(|key| println!("{key}"));
            }
            Self::Checkpoint(config) => {
                let (_storage, ledger) = open(&config).await?;
                catch_up(&ledger).await;
                print!("{}", ledger.checkpoint().await?.note);
            }
            Self::NewLog { config, reason } => {
                let (storage, ledger) = open(&config).await?;
                let audit = Audit::start(storage.pool.clone(), Clock::default());
                let first = ledger.start_new_log(&audit, &reason).await?;
                println!("The log {} goes on from the {} records in the database.", first.log, first.size);
            }
        }
        Ok(())
    }
}

async fn open(config: &ConfigFile) -> Result<(Storage, Ledger)> {
    let config = config.load()?;
    let storage = Storage::open(&config).await?;
    let ledger = storage.ledger(&config, Clock::default())?;
    Ok((storage, ledger))
}

/// What is sealed must stay readable while sealing has stopped.
async fn catch_up(ledger: &Ledger) {
    if let Err(error) = ledger.catch_up().await {
        eprintln!("warning: rows that are not sealed yet are left out: {error:#}");
    }
}

/// Drawn on standard error, if that is a terminal.
fn progress_bar() -> impl Fn(u64, u64) + Send + 'static {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}
