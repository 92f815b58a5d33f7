//! The Model Context Protocol, on rmcp. It names the caller and hands every call to `calls`.

mod handler;
mod http;
mod preflight;
pub mod tools;

pub use self::http::router;
