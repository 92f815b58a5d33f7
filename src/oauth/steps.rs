//! One id on every log line of a sign-in, from the consent page to each refresh, on any replica.

use crate::vault::{sha256, sha256_text};

/// The PKCE challenge is the one thing that a sign-in carries from its first request to its code.
pub fn sign_in_id(code_challenge: &str) -> String {
    hex::encode(&sha256(code_challenge)[..8])
}

/// For a request that shows only its verifier.
pub fn sign_in_id_of_verifier(code_verifier: &str) -> String {
    sign_in_id(&sha256_text(code_verifier))
}

pub fn log_step(sign_in: &str, step: &'static str, outcome: &str) {
    tracing::info!(%sign_in, %step, outcome, "OAuth step");
}
