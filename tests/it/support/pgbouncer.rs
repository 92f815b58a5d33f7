//! A real PgBouncer in front of an app's database, on its default settings but for the pool mode.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use broker_mcp::db::private::{OWNER_ROLE, SERVING_ROLE};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::standby::unprivileged_user;
use super::unpacked::{libraries, package_root};
use super::{App, Process};

pub struct PgBouncer {
    process: Process,
    postgres: SocketAddr,
    folder: TempDir,
}

impl PgBouncer {
    /// Whatever the app starts from now on connects through it. `settings` are lines of `[pgbouncer]`.
    pub async fn before(app: &mut App, settings: &str) -> Self {
        let (folder, postgres) = (TempDir::new().unwrap(), app.database_link.address);
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        fs::write(folder.path().join("users"), format!("\"{SERVING_ROLE}\" \"\"\n\"{OWNER_ROLE}\" \"\"\n"))
            .unwrap();
        write_config(folder.path(), postgres, settings);
        let program = package_root("pgbouncer").join("usr/sbin/pgbouncer");
        let mut command = Command::new(if program.exists() { program } else { "pgbouncer".into() });
        if let Some(user) = unprivileged_user() {
            command.args(["-u", &user.name]);
        }
        command.arg(folder.path().join("pgbouncer.ini")).env("LD_LIBRARY_PATH", libraries("pgbouncer"));
        let mut process = Process::spawn(&mut command);
        process.word_after("process up").await;
        for (name, role) in
            [("BROKER_MCP_DATABASE_URL", SERVING_ROLE), ("BROKER_MCP_OWNER_DATABASE_URL", OWNER_ROLE)]
        {
            let url = format!(
                "postgres://{role}@localhost:6432/{}?host={}",
                app.database.name,
                folder.path().display()
            );
            app.set_variable(name, &url);
        }
        Self { process, postgres, folder }
    }

    /// Takes effect on open connections too.
    pub fn reload(&self, settings: &str) {
        write_config(self.folder.path(), self.postgres, settings);
        self.process.signal(Signal::SIGHUP);
    }
}

fn write_config(folder: &Path, postgres: SocketAddr, settings: &str) {
    let (host, port, path) = (postgres.ip(), postgres.port(), folder.display());
    let config = format!(
        "[databases]\n* = host={host} port={port}\n\
         [pgbouncer]\nunix_socket_dir = {path}\nauth_type = trust\nauth_file = {path}/users\n{settings}\n"
    );
    fs::write(folder.join("pgbouncer.ini"), config).unwrap();
}
