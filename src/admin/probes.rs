//! What an orchestrator and Prometheus ask of a replica.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::middleware::map_request_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::db::health::Health;
use crate::telemetry::metrics;

pub fn router(health: Arc<Health>, draining: CancellationToken) -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .with_state((health, draining))
}

/// Keeps a replica out of service even where nothing asks `/readyz`.
pub fn refuse_while_unfit(routes: Router, health: Arc<Health>) -> Router {
    let refuse = async |State(health): State<Arc<Health>>, request: Request| {
        health.may_serve().map(|()| request).map_err(|_| {
            let body = json!({"error": "temporarily_unavailable", "error_description": "This replica is out of service. Try again shortly."});
            (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "2")], Json(body))
        })
    };
    routes.layer(map_request_with_state(health, refuse))
}

async fn ready(State((health, draining)): State<(Arc<Health>, CancellationToken)>) -> (StatusCode, String) {
    if draining.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "draining\n".into());
    }
    match health.readiness().await {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(unfit) => (StatusCode::SERVICE_UNAVAILABLE, format!("{unfit}\n")),
    }
}

async fn scrape() -> Result<impl IntoResponse, StatusCode> {
    let text = metrics::get().text().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
