//! A Redis for one test, which the test may stop and start.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tokio::net::UnixStream;

use super::eventually;

pub struct Redis {
    folder: TempDir,
    server: Option<Child>,
}

impl Redis {
    pub async fn new() -> Self {
        let mut redis = Self { folder: TempDir::new().unwrap(), server: None };
        redis.start().await;
        redis
    }

    /// A cluster of one node, which holds every slot.
    pub async fn cluster() -> Self {
        let folder = TempDir::new().unwrap();
        let nodes = format!("{} :0@0 myself,master - 0 0 0 connected 0-16383\n", "a".repeat(40));
        std::fs::write(folder.path().join("nodes.conf"), nodes).unwrap();
        let bus =
            std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut redis = Self { folder, server: None };
        redis.start_with(&["--cluster-enabled", "yes", "--bind", "127.0.0.1", "--cluster-port", &bus]).await;
        redis
    }

    pub fn url(&self) -> String {
        format!("redis+unix://{}", self.socket().display())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("redis.sock")
    }

    pub async fn start(&mut self) {
        self.start_with(&[]).await;
    }

    async fn start_with(&mut self, options: &[&str]) {
        let server = Command::new("redis-server")
            .args(["--port", "0", "--unixsocket", "redis.sock", "--save", ""])
            .args(options)
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .spawn();
        self.server = Some(server.expect("redis-server is missing; scripts/test installs it"));
        let socket = self.socket();
        eventually("Redis listens", async || UnixStream::connect(&socket).await.ok()).await;
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            _ = server.kill();
            _ = server.wait();
        }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.stop();
    }
}
