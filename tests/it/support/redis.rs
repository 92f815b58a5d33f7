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

    pub fn url(&self) -> String {
        format!("redis+unix://{}", self.socket().display())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("redis.sock")
    }

    pub async fn start(&mut self) {
        let server = Command::new("redis-server")
            .args(["--port", "0", "--unixsocket", "redis.sock", "--save", ""])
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
