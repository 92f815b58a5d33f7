//! Listening, serving and stopping.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Room for a whole market-open crowd to connect at once.
const BACKLOG: u32 = 4096;
const DRAIN_PATIENCE: Duration = Duration::from_secs(20);

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket
        .bind(address)
        .and_then(|()| socket.listen(BACKLOG))
        .with_context(|| format!("cannot listen on {address}"))
}

/// An HTTP server in the background. Dropping it stops it taking requests.
pub struct Server {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Server {
    pub fn start(listener: TcpListener, routes: Router) -> Self {
        let stop = CancellationToken::new();
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let serving = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        Self { stop, task: AbortOnDropHandle::new(tokio::spawn(async move { _ = serving.await })) }
    }

    /// Takes no new requests, and waits for those under way.
    pub async fn finish(mut self) {
        self.stop.cancel();
        _ = tokio::time::timeout(DRAIN_PATIENCE, &mut self.task).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// Starts watching at once, so that a signal is not missed before the future is awaited.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
