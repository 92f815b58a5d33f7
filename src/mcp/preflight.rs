//! A quick look at a message before rmcp has it, so that a bad one is refused with its cause named.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Json, Response};
use rmcp::model::InitializeRequestParams;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

pub struct Rejection {
    status: StatusCode,
    code: i32,
    id: Value,
    message: Cow<'static, str>,
}

#[derive(Deserialize)]
struct Message<'a> {
    jsonrpc: Option<Value>,
    #[serde(default, deserialize_with = "even_if_null")]
    id: Option<Value>,
    method: Option<Value>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<Value>,
}

/// A request with a null id would pass for a notification, and be dropped without an answer.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub fn check(body: &[u8], headers: &mut HeaderMap) -> Result<(), Rejection> {
    let invalid = |message: &'static str| Rejection::new(StatusCode::BAD_REQUEST, message);
    if nests_too_deeply(body) {
        return Err(invalid("the JSON is nested more than 32 levels deep"));
    }
    if body.trim_ascii_start().starts_with(b"[") {
        return Err(invalid("JSON-RPC batches are not served: send one message in each request"));
    }
    let message: Message = serde_json::from_slice(body).map_err(|error| match error.is_data() {
        true => invalid("the body must be one JSON-RPC object, with each key once"),
        false => Rejection {
            code: PARSE_ERROR,
            message: format!("the body is not valid JSON: {error}").into(),
            ..invalid("")
        },
    })?;
    if message.id.as_ref().is_some_and(|id| !id.is_string() && !id.is_i64()) {
        return Err(invalid("`id` must be a string or a whole number"));
    }
    let refuse = |code, text| Rejection { code, id: message.id.clone().unwrap_or_default(), ..invalid(text) };
    if message.jsonrpc.as_ref().is_none_or(|version| version != "2.0") {
        return Err(refuse(INVALID_REQUEST, r#"`jsonrpc` must be "2.0""#));
    }
    let method = message.method.as_ref().and_then(Value::as_str);
    let method = method.ok_or_else(|| refuse(INVALID_REQUEST, "`method` must be a string"))?;
    if message.id.is_none() && !method.starts_with("notifications/") {
        return Err(invalid("a request needs an `id`: only a notification has none"));
    }
    let params = match message.params.map(RawValue::get) {
        None => Some(Params::default()),
        Some(text) => serde_json::from_str(text).ok().filter(|_| text.starts_with('{')),
    };
    let params: Params =
        params.ok_or_else(|| refuse(INVALID_PARAMS, "`params` and its `_meta` must be objects"))?;
    if method == "tools/call" && !params.name.is_some_and(|name| name.get().starts_with('"')) {
        return Err(refuse(INVALID_PARAMS, "`params.name` must be the name of a tool"));
    }
    if method == "tools/call" && params.arguments.is_some_and(|arguments| !arguments.get().starts_with('{')) {
        return Err(refuse(INVALID_PARAMS, "`params.arguments` must be an object"));
    }
    let version = params.meta.and_then(|meta| meta.version);
    // rmcp would report a handshake that it cannot read as an unknown method, which it is only in the
    // revisions that put their version in `_meta`.
    let is_handshake =
        |params: &RawValue| serde_json::from_str::<InitializeRequestParams>(params.get()).is_ok();
    if method == "initialize" && version.is_none() && !message.params.is_some_and(is_handshake) {
        let needed =
            "`params` needs `protocolVersion`, `capabilities`, and `clientInfo` with a name and version";
        return Err(refuse(INVALID_PARAMS, needed));
    }
    realign_version(version, headers);
    Ok(())
}

/// Some Claude connectors send this one mismatched pair of versions, which rmcp would refuse.
fn realign_version(in_body: Option<Value>, headers: &mut HeaderMap) {
    if in_body.is_some_and(|version| version == "2026-07-28")
        && let Some(in_header) =
            headers.get_mut("mcp-protocol-version").filter(|value| **value == "2025-11-25")
    {
        tracing::debug!("took the protocol version from the body, against the header");
        *in_header = HeaderValue::from_static("2026-07-28");
    }
}

fn nests_too_deeply(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    json.iter().any(|byte| {
        match (in_string, byte) {
            _ if escaped => escaped = false,
            (true, b'\\') => escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

impl Rejection {
    pub fn new(status: StatusCode, message: &'static str) -> Self {
        Self { status, code: INVALID_REQUEST, id: Value::Null, message: message.into() }
    }
}

impl From<Rejection> for rmcp::ErrorData {
    fn from(rejection: Rejection) -> Self {
        Self::new(rmcp::model::ErrorCode(rejection.code), rejection.message, None)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let error =
            json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": self.code, "message": self.message}});
        (self.status, Json(error)).into_response()
    }
}
