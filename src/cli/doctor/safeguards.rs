//! What a gateway starts without, but should not be run without.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use redis::{ConnectionAddr, IntoConnectionInfo};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgSslMode;

use super::Report;
use crate::config::Config;
use crate::db;

impl Report {
    pub(super) fn advise_on_safeguards(&self, config: &Config) {
        let mend = "end the URL with `?sslmode=verify-full`, and add `&sslrootcert=FILE` for a private CA";
        let databases = [
            ("TLS to Postgres", &config.database_url),
            ("TLS to Postgres as owner", &config.owner_database_url),
        ];
        for (name, url) in databases {
            if let Some(url) = url {
                self.advise(name, check_postgres_tls(url), mend);
            }
        }
        if let Some(url) = &config.redis_url {
            let mend = "turn on TLS in Redis, and start `redis_url` with `rediss://`";
            self.advise("TLS to Redis", check_redis_tls(url), mend);
        }
        if config.public_url.is_https() {
            let mend = "list the addresses of the proxy that ends TLS in `trusted_proxies`";
            self.advise("trusted proxies", check_proxies(config), mend);
        }
        let mend = "set `archive.folder` or [archive.s3], by docs/configuration.md";
        self.advise("archive", check_archive(config), mend);
    }
}

fn check_postgres_tls(url: &SecretString) -> Result<()> {
    let options = db::parse_url(url)?;
    let host = options.get_host();
    let is_optional =
        matches!(options.get_ssl_mode(), PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer);
    ensure!(
        !is_optional || options.get_socket().is_some() || is_this_machine(host),
        "it is on {host}, and the URL does not require TLS"
    );
    Ok(())
}

fn check_redis_tls(url: &SecretString) -> Result<()> {
    if let ConnectionAddr::Tcp(host, _) = url.expose_secret().into_connection_info()?.addr() {
        ensure!(is_this_machine(host), "it is on {host}, and is reached without TLS");
    }
    Ok(())
}

/// A host that is a path is the folder of a socket.
fn is_this_machine(host: &str) -> bool {
    host.starts_with('/')
        || host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn check_proxies(config: &Config) -> Result<()> {
    ensure!(
        !config.trusted_proxies.is_empty(),
        "none is listed, so every audit row has the proxy's address and not the caller's"
    );
    Ok(())
}

fn check_archive(config: &Config) -> Result<()> {
    ensure!(
        config.archive.folder.is_some() || config.archive.s3.is_some(),
        "there is none, so the audit log's only copy is in Postgres"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn postgres_on_another_host_must_require_tls() {
        for (rest, is_safe) in [
            ("db.example/name?sslmode=prefer", false),
            ("db.example/name?sslmode=allow", false),
            ("192.0.2.1/name?sslmode=disable", false),
            ("db.example/name?sslmode=require", true),
            ("db.example/name?sslmode=verify-full", true),
            ("localhost/name?sslmode=disable", true),
            ("[::1]/name?sslmode=disable", true),
            ("db.example/name?sslmode=disable&host=/run/postgresql", true),
        ] {
            let checked = check_postgres_tls(&format!("postgres://role:hunter2@{rest}").into());
            assert_eq!(checked.is_ok(), is_safe, "{rest}");
            assert!(!format!("{checked:?}").contains("hunter2"));
        }
    }

    #[test]
    fn redis_on_another_host_must_use_tls() {
        for (url, is_safe) in [
            ("redis://:hunter2@cache.example", false),
            ("rediss://:hunter2@cache.example", true),
            ("redis://127.0.0.1:6379", true),
            ("redis://[::1]", true),
            ("redis+unix:///run/redis.sock", true),
        ] {
            let checked = check_redis_tls(&url.into());
            assert_eq!(checked.is_ok(), is_safe, "{url}");
            assert!(!format!("{checked:?}").contains("hunter2"));
        }
    }
}
