//! How much of a call's arguments the audit log keeps. The log is never pruned, so no caller may choose its size.

use serde_json::json;

use super::Tool;
use crate::vault::sha256;

const MAX_BYTES: usize = 8 << 10;
/// Quoting it again may double it.
const START_BYTES: usize = 4000;

/// Takes the arguments as JSON with no secrets. If they are too long, leaves their start and digest, and gives
/// back the whole.
pub fn shorten(arguments: &mut String) -> Option<String> {
    (arguments.len() > MAX_BYTES).then(|| {
        let short = json!({
            "too_long_bytes": arguments.len(),
            "sha256": hex::encode(sha256(&*arguments)),
            "start": arguments[..arguments.floor_char_boundary(START_BYTES)],
        });
        std::mem::replace(arguments, short.to_string())
    })
}

/// A write's terms in full, as the tool read them: padding, which may be of any length, is no part of them.
pub fn terms(tool: &Tool, arguments: &str) -> Option<String> {
    Some(tool.rules.apply("", serde_json::from_str(arguments).ok()?).ok()?.to_string())
}
