//! The ops port. It is never the public one.

mod api;
mod openapi;
pub mod probes;

pub use self::api::{api_document, api_routes};
