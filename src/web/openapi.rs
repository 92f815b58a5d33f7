//! The OAuth endpoints' OpenAPI document, from their handlers and types.

use utoipa::OpenApi;

use super::{consent, metadata, tokens};

#[derive(OpenApi)]
#[openapi(
    info(title = "broker-mcp OAuth endpoints", description = "Served on the public port."),
    paths(
        metadata::resource,
        metadata::server,
        metadata::jwks,
        tokens::register,
        consent::show,
        tokens::token,
        tokens::revoke
    )
)]
struct Document;

pub fn oauth_document() -> serde_json::Value {
    serde_json::json!(Document::openapi())
}
