//! Runs the real binary in turn with a bare pass-through, and prints each ratio beside its target.
//! `docs/performance.md` has the method and the figures.

mod listing;
mod load;
mod pass_through;
mod report;
mod rig;
mod scenarios;
mod stub;
mod usage;
mod wire;
mod workloads;

#[cfg(test)]
#[path = "../../tests/it"]
mod it {
    pub mod support;
}

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use tokio::runtime::{Builder, Runtime};

use self::it::support;
use self::rig::Rig;
use self::scenarios::SCENARIOS;

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// The scenarios to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SCENARIOS.iter().map(|(name, _)| *name)))]
    scenarios: Vec<String>,
    /// The length of one run
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    run_time: Duration,
    /// Runs of each server, of which the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// How long the `memory` scenario keeps up its load
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds)]
    soak: Duration,
    /// How many rows the `audit` scenario adds to the log
    #[arg(long, value_name = "ROWS", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    audit_rows: u32,
    /// Be the pass-through, in front of the broker at this URL
    #[arg(long, hide = true)]
    pass_through_to: Option<String>,
    /// `cargo bench` always passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (1..=7200).contains(seconds));
    Ok(Duration::from_secs(seconds.context("expected a whole number from 1 to 7200")?))
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.pass_through_to {
        Some(broker_url) => Runtime::new()?.block_on(pass_through::serve(broker_url)),
        // One thread makes all the load, and leaves the most for the server.
        None => Builder::new_current_thread().enable_all().build()?.block_on(measure(options)),
    }
}

async fn measure(options: Options) -> Result<()> {
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its figures mean nothing. Use `cargo bench`.");
    }
    let rig = Rig::start(options).await?;
    let chosen = &rig.options.scenarios;
    for (name, run) in SCENARIOS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("\n{name}");
            run(&rig).await.with_context(|| format!("the scenario `{name}` failed"))?;
        }
    }
    Ok(())
}
