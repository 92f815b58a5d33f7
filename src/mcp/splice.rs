//! Puts a result into rmcp's reply without turning it into a tree of values and back.
//!
//! A result is written once, as JSON text. rmcp is given an empty result to wrap, and the text goes into the
//! bytes that rmcp produces.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, to_bytes};
use axum::response::Response;

/// A client's own text, such as its request id, cannot spell this, since its quotes would be escaped.
const EMPTY: &str = r#""content":[]"#;
const BEFORE_TEXT: &[u8] = br#""content":[{"type":"text","text":"#;
const BEFORE_JSON: &[u8] = br#"}],"structuredContent":"#;

/// Travels with an HTTP request, for the handler to leave its result in.
#[derive(Clone, Default)]
pub struct Splice(Arc<OnceLock<String>>);

impl Splice {
    pub fn hold(&self, json: String) {
        self.0.get_or_init(|| json);
    }

    pub async fn complete(self, reply: Response) -> Response {
        let Some(json) = self.0.get() else { return reply };
        let (parts, body) = reply.into_parts();
        let wrapper = to_bytes(body, usize::MAX).await.expect("rmcp's JSON reply is already in memory");
        let Some((head, tail)) = str::from_utf8(&wrapper).ok().and_then(|wrapper| wrapper.split_once(EMPTY))
        else {
            return Response::from_parts(parts, wrapper.into());
        };
        let mut whole = Vec::with_capacity(wrapper.len() + 64 + json.len() * 5 / 2);
        whole.extend_from_slice(head.as_bytes());
        whole.extend_from_slice(BEFORE_TEXT);
        serde_json::to_writer(&mut whole, json).expect("writing to memory cannot fail");
        for part in [BEFORE_JSON, json.as_bytes(), tail.as_bytes()] {
            whole.extend_from_slice(part);
        }
        Response::from_parts(parts, Body::from(whole))
    }
}
