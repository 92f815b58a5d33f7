//! Logs, written to standard error.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn start_logging() -> Result<()> {
    let wanted = std::env::var("BROKER_MCP_LOG").or_else(|_| std::env::var("RUST_LOG"));
    let wanted = EnvFilter::try_new(wanted.as_deref().unwrap_or("info"))
        .context("BROKER_MCP_LOG must be a level such as `info` or `debug`")?;
    // Libraries print URLs, arguments and results when verbose, so no setting can raise them.
    let ceiling = Targets::new()
        .with_target("broker_mcp", Level::TRACE)
        .with_target("rmcp", Level::ERROR)
        .with_default(Level::WARN);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    Ok(tracing_subscriber::registry().with(ceiling).with(wanted).with(lines).try_init()?)
}
