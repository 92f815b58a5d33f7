//! A system clock of its own for a child process, through libfaketime. Its monotonic clock stays true.

use std::fs;
use std::process::Command;

use chrono::TimeDelta;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::Process;
use super::unpacked::libraries;

pub struct SystemClock {
    folder: TempDir,
    children: Mutex<Vec<u32>>,
}

impl SystemClock {
    pub fn ahead_by(skew: TimeDelta) -> Self {
        let clock = Self { folder: TempDir::new().unwrap(), children: Mutex::default() };
        clock.set_ahead_by(skew);
        clock
    }

    /// Steps the clock of the processes that run on it, within two seconds.
    pub fn set_ahead_by(&self, skew: TimeDelta) {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("{:+}\n", skew.num_seconds())).unwrap();
        fs::rename(draft, self.folder.path().join("skew")).unwrap();
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let library = libraries("faketime").join("faketime/libfaketimeMT.so.1");
        assert!(library.exists(), "{} is missing; scripts/test installs it", library.display());
        command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", self.folder.path().join("skew"));
        let process = Process::spawn(
            command.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]),
        );
        self.children.lock().push(process.id());
        process
    }
}

impl Drop for SystemClock {
    /// libfaketime leaves these behind when its process is killed.
    fn drop(&mut self) {
        for id in self.children.get_mut() {
            _ = fs::remove_file(format!("/dev/shm/faketime_shm_{id}"));
            _ = fs::remove_file(format!("/dev/shm/sem.faketime_sem_{id}"));
        }
    }
}
