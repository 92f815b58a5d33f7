//! Accepts and serves connections, within bounds on their number, their requests and their silence.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::{ConnectInfo, Request};
use axum::http::header::{CONNECTION, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use axum::{Json, Router};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::admission::Admission;
use super::to_the_end::ToTheEnd;
use crate::config::LimitsConfig;
use crate::telemetry::metrics;

/// Also the most that a request's headers may take.
const MAX_BUFFER_BYTES: usize = 128 << 10;
const TOO_MANY_CONNECTIONS: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub struct Connections {
    routes: Router,
    /// Only the public port counts its requests.
    admission: Option<Arc<Admission>>,
    max_connections: usize,
    idle: Duration,
    pub winding_down: AtomicBool,
}

impl Connections {
    pub fn new(routes: Router, public_limits: Option<&LimitsConfig>) -> Self {
        let limits = public_limits.cloned().unwrap_or_default();
        Self {
            // Builds each route once, and not for every request.
            routes: routes.with_state(()),
            admission: public_limits
                .map(|limits| Admission::start(limits.max_concurrent_requests.get() as usize)),
            max_connections: limits.max_connections.get() as usize,
            idle: Duration::from_secs(limits.idle_seconds.get().into()),
            winding_down: AtomicBool::new(false),
        }
    }

    /// Returns once `stop` is cancelled and every request has been answered.
    pub async fn accept(self: Arc<Self>, mut listener: TcpListener, stop: CancellationToken) {
        let open = TaskTracker::new();
        while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
            if open.len() < self.max_connections {
                open.spawn(Arc::clone(&self).serve(stream, peer, stop.child_token()));
            } else {
                metrics::get().note_refusal("shed");
                _ = stream.into_std().and_then(|mut stream| stream.write(TOO_MANY_CONNECTIONS));
            }
        }
        drop(listener);
        open.close();
        open.wait().await;
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, peer: SocketAddr, stop: CancellationToken) {
        _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(self.idle));
        let mut settings = http1::Builder::new();
        // This timer runs from the last reply, so it ends an idle connection and a slow header alike.
        settings.timer(TokioTimer::new()).header_read_timeout(self.idle).max_buf_size(MAX_BUFFER_BYTES);
        let service = service_fn(move |request| ToTheEnd::new(Arc::clone(&self).answer(request, peer)));
        let mut connection = std::pin::pin!(
            settings.serve_connection(TokioIo::new(Box::pin(stream)), service).with_upgrades()
        );
        if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }

    async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        peer: SocketAddr,
    ) -> Result<Response, Infallible> {
        let has_body = !request.body().is_end_stream();
        request.extensions_mut().insert(ConnectInfo(peer));
        let mut response = match self.admission.as_deref().map(Admission::enter) {
            Some(None) => shed(),
            _place => self.routes.clone().oneshot(request).await?,
        };
        // A refusal may leave the body unread. hyper then closes the connection, without telling the client.
        let may_be_unread = has_body && response.status() >= StatusCode::BAD_REQUEST;
        if may_be_unread || self.winding_down.load(Ordering::Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

fn shed() -> Response {
    metrics::get().note_refusal("shed");
    let body = json!({"error": "temporarily_unavailable", "error_description": "The gateway is busy. Try again shortly."});
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], Json(body)).into_response()
}
