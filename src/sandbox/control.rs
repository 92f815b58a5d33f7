//! Faults and the request log over HTTP, for tests that run the sandbox in another process.

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;

use super::{Fault, Sandbox, SeenRequest};

const MAX_FAULTS: usize = 1_000;

type Outcome = Result<StatusCode, (StatusCode, String)>;

pub fn router(sandbox: Sandbox) -> Router {
    Router::new()
        .route("/sandbox/faults", post(inject).delete(clear_faults))
        .route("/sandbox/requests", get(requests))
        .route("/sandbox/expire-tokens", post(expire_tokens))
        .with_state(sandbox)
}

async fn inject(State(sandbox): State<Sandbox>, Json(fault): Json<Fault>) -> Outcome {
    if sandbox.wiretap.faults.count() >= MAX_FAULTS {
        return Err((StatusCode::CONFLICT, format!("{MAX_FAULTS} faults are waiting. Clear them first.")));
    }
    sandbox.inject(fault);
    Ok(StatusCode::NO_CONTENT)
}

async fn clear_faults(State(sandbox): State<Sandbox>) -> StatusCode {
    sandbox.clear_faults();
    StatusCode::NO_CONTENT
}

async fn requests(State(sandbox): State<Sandbox>) -> Json<Vec<SeenRequest>> {
    Json(sandbox.requests())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct User {
    user_id: String,
}

async fn expire_tokens(State(sandbox): State<Sandbox>, Json(user): Json<User>) -> Outcome {
    match sandbox.kite.expire_tokens(&user.user_id) {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}
