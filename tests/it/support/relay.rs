//! A TCP relay in front of Postgres or Redis, which a test can cut.

use std::net::SocketAddr;
use std::path::PathBuf;

use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Closed,
    Silent,
}

pub struct Relay {
    pub address: SocketAddr,
    link: watch::Sender<Link>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(socket: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (link, state)) = (listener.local_addr().unwrap(), watch::channel(Link::Up));
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, socket.clone(), state.clone()));
            }
        });
        Self { address, link, _task: AbortOnDropHandle::new(task) }
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.link.send_replace(Link::Closed);
    }

    /// Leaves connections open and carries nothing, as a lost network does. They stay silent after `restore`.
    pub fn silence(&self) {
        self.link.send_replace(Link::Silent);
    }

    pub fn restore(&self) {
        self.link.send_replace(Link::Up);
    }
}

async fn carry(mut client: TcpStream, socket: PathBuf, mut state: watch::Receiver<Link>) {
    _ = client.set_nodelay(true);
    let copying =
        async { tokio::io::copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await };
    tokio::select! {
        biased;
        _ = state.wait_for(|link| *link != Link::Up) => {}
        _ = copying => return,
    }
    _ = state.wait_for(|link| *link == Link::Closed).await;
}
