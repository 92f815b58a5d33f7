//! Puts a result into rmcp's reply without turning it into a tree of values and back.
//!
//! A result is written once, as JSON text. rmcp is given an empty result to wrap, and the text goes into the
//! bytes of that reply.

use std::sync::OnceLock;

/// A client's own text, such as its request id, cannot spell this, since its quotes would be escaped.
const EMPTY: &str = r#""content":[]"#;
const BEFORE_TEXT: &[u8] = br#""content":[{"type":"text","text":"#;
const BEFORE_JSON: &[u8] = br#"}],"structuredContent":"#;

/// Where the handler leaves its result.
#[derive(Default)]
pub struct Splice(OnceLock<String>);

impl Splice {
    pub fn hold(&self, json: String) {
        self.0.get_or_init(|| json);
    }

    pub fn complete(&self, reply: String) -> Vec<u8> {
        let Some((json, (head, tail))) = self.0.get().and_then(|json| Some((json, reply.split_once(EMPTY)?)))
        else {
            return reply.into();
        };
        let mut whole = Vec::with_capacity(reply.len() + 64 + json.len() * 5 / 2);
        whole.extend_from_slice(head.as_bytes());
        whole.extend_from_slice(BEFORE_TEXT);
        serde_json::to_writer(&mut whole, json).expect("writing to memory cannot fail");
        for part in [BEFORE_JSON, json.as_bytes(), tail.as_bytes()] {
            whole.extend_from_slice(part);
        }
        whole
    }
}
