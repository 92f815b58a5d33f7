//! The real binary, as a child process.

use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::eventually;

/// The binary that was built with this target, unless `BROKER_MCP_BINARY` names another.
pub fn command(arguments: &[&str]) -> Command {
    let binary = std::env::var_os("BROKER_MCP_BINARY").unwrap_or(env!("CARGO_BIN_EXE_broker-mcp").into());
    let mut command = Command::new(std::fs::canonicalize(binary).expect("the binary under test exists"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("BROKER_MCP_"))
    {
        if name != "BROKER_MCP_POSTGRES_BIN" {
            command.env_remove(name);
        }
    }
    command.args(arguments).stdin(Stdio::null());
    command
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        Self { child: command.stdout(file()).stderr(file()).spawn().unwrap(), output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and error together, so far.
    pub fn output(&self) -> String {
        std::fs::read_to_string(self.output.path()).unwrap()
    }

    /// Waits until `label` is printed, and gives the word after it.
    pub async fn word_after(&mut self, label: &str) -> String {
        let printed = async || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let output = self.output();
            let line = output.split_once(label).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(line.is_some() || !has_ended, "it ended without printing {label:?}:\n{output}");
            line.map(|(line, _)| line.split_whitespace().next().unwrap_or_default().to_owned())
        };
        eventually(&format!("{label:?} is printed"), printed).await
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
