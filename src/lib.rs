//! An MCP gateway between AI assistants and a brokerage account. `ARCHITECTURE.md` is the map.

pub mod domain;
pub mod sandbox;
