//! The tag by which a write is known in the broker's book.

use crate::vault::random_bytes;

const PREFIX: &str = "bm";
/// Brokers take 20 letters and digits at most.
const RANDOM_BYTES: usize = 9;

pub(super) fn new() -> String {
    format!("{PREFIX}{}", hex::encode(random_bytes::<RANDOM_BYTES>()))
}

pub fn looks_like_ours(tag: &str) -> bool {
    tag.strip_prefix(PREFIX).is_some_and(|rest| hex::decode_to_slice(rest, &mut [0; RANDOM_BYTES]).is_ok())
}
