//! The archive in a folder. `scripts/checks/audit` runs it on an S3 server.

use std::fs::{read_to_string, remove_file, write};
use std::path::PathBuf;
use std::sync::Arc;

use broker_mcp::audit::{Archive, Checkpoint, Record};
use broker_mcp::config::{Config, Environment};

use super::{Log, assert_says, said};
use crate::support::Database;

impl Log {
    async fn archived() -> Self {
        let mut log = Self::new().await;
        log.archive.folder = Some(log.folder.path().join("archive"));
        log.ledger = log.another_ledger();
        log
    }

    async fn add_and_archive(&self, rows: usize) {
        self.add(rows).await;
        self.ledger.archive().await.unwrap();
    }

    /// Gives the number of records in each log.
    async fn verify_archive(&self, earlier: Option<&Checkpoint>) -> Result<Vec<u64>, String> {
        let (archive, key) = (Archive::open(&self.archive).unwrap(), self.ledger.public_key().await.unwrap());
        let logs = archive.unwrap().verify(&[key], earlier).await.map_err(said)?;
        Ok(logs.iter().map(|proven| proven.records).collect())
    }

    async fn archived_file(&self, name: &str) -> PathBuf {
        let log = self.ledger.checkpoint().await.unwrap().log;
        self.folder.path().join(format!("archive/{log}/000000/00000000{name}"))
    }
}

#[tokio::test]
async fn the_archive_follows_the_log_and_a_change_to_it_is_named() {
    let log = Log::archived().await;
    log.add_and_archive(3).await;
    let earlier = log.ledger.checkpoint().await.unwrap();
    log.add(2).await;
    log.add_and_archive(2).await;
    log.add_and_archive(0).await;
    assert_eq!(log.verify_archive(Some(&earlier)).await, Ok(vec![7]));
    assert!(!log.archived_file("3.checkpoint").await.exists());

    let (segment, latest) = (log.archived_file("2.jsonl").await, log.ledger.checkpoint().await.unwrap());
    write(&segment, read_to_string(&segment).unwrap().replacen("ok", "no", 1)).unwrap();
    assert_says(log.verify_archive(None).await, "2.jsonl, which starts at record 3, does not match");
    remove_file(segment).unwrap();
    assert_says(log.verify_archive(None).await, "cannot read");
    remove_file(log.archived_file("2.checkpoint").await).unwrap();
    assert_says(log.verify_archive(Some(&latest)).await, "the log was cut");
}

#[tokio::test]
async fn a_backlog_goes_in_bounded_segments_and_a_half_written_one_is_finished() {
    let log = Log::archived().await;
    for _ in 0..2 {
        let arguments = format!("{{\"text\":\"{}\"}}", "x".repeat(100_000));
        log.write(vec![Record { arguments, ..log.call("long") }; 30]).await;
        log.ledger.seal().await.unwrap();
    }
    log.ledger.archive().await.unwrap();
    remove_file(log.archived_file("2.jsonl").await).unwrap();
    log.add_and_archive(1).await;
    assert_eq!(log.verify_archive(None).await, Ok(vec![61]));
}

#[tokio::test]
async fn a_row_that_was_changed_after_sealing_is_not_archived() {
    let log = Log::archived().await;
    log.add(3).await;
    log.tamper("UPDATE audit_log SET outcome = 'no' WHERE seq = 2").await;
    assert_says(log.ledger.archive().await.map_err(said), "record 1 (stream 1, seq 2) was changed");
}

#[tokio::test]
async fn a_checkpoint_that_we_did_not_sign_is_not_archived() {
    let (log, stranger) = (Log::archived().await, Log::sealed(5).await);
    log.add(3).await;
    let forged = stranger.ledger.checkpoint().await.unwrap().note;
    log.tamper(&format!("INSERT INTO audit_checkpoints VALUES (1000, 5, '{forged}')")).await;
    assert_says(log.ledger.archive().await.map_err(said), "not ours");
    assert_eq!(log.verify_archive(None).await, Ok(vec![3]));
}

#[tokio::test]
async fn a_restored_database_stops_sealing_until_a_new_log_is_started() {
    let mut log = Log::archived().await;
    log.add_and_archive(3).await;
    log.add_and_archive(4).await;
    let lost = log.ledger.checkpoint().await.unwrap();
    log.tamper(
        "DELETE FROM audit_checkpoints WHERE size > 3; DELETE FROM audit_runs WHERE first_index > 0;
         DELETE FROM audit_log WHERE seq > 3",
    )
    .await;
    log.ledger = log.another_ledger();
    log.add_while_stopped("the archive holds 7 records, which the database's 3 do not extend").await;

    log.ledger.start_new_log(&log.audit, "restored after a disk failure").await.unwrap();
    log.add_and_archive(1).await;
    assert_eq!(log.verify_archive(Some(&lost)).await, Ok(vec![7, 6]));
    assert_eq!(log.count("audit_log WHERE kind = 'control' AND arguments LIKE '%disk failure%'").await, 1);
    assert_says(log.verify(Some(&lost)).await, "the log was cut");

    let emptied = Log::on(Database::migrated().await, Arc::clone(&log.vault), log.archive.clone());
    emptied.add_while_stopped("which the database does not know").await;
    assert_eq!(emptied.ledger.start_new_log(&emptied.audit, "all lost").await.unwrap().log.number, 3);
}

impl Log {
    async fn add_while_stopped(&self, why: &str) {
        let checkpoints = self.count("audit_checkpoints").await;
        self.write([self.call("still recorded")]).await;
        assert_says(self.ledger.catch_up().await.map_err(said), why);
        assert_eq!(self.count("audit_checkpoints").await, checkpoints);
    }
}

#[test]
fn s3_needs_its_own_keys_and_a_safe_endpoint() {
    let parse = |s3: &str, variables: &[&str]| {
        let broker = "[[brokers]]\nid = 'z'\nprofile = 'kite'\napi_key = 'key'\napi_secret_env = 'SECRET'";
        let environment: Environment =
            variables.iter().chain(&["SECRET"]).map(|name| (*name, "value")).collect();
        let text = format!("[archive.s3]\nregion = 'ap-south-1'\nbucket = 'audit'\n{s3}\n{broker}");
        Config::parse(&text, &environment).map(drop).map_err(said)
    };
    let keys = ["BROKER_MCP_S3_ACCESS_KEY_ID", "BROKER_MCP_S3_SECRET_ACCESS_KEY"];
    let local = "endpoint = 'http://127.0.0.1:9000'";
    parse(local, &keys).unwrap();
    assert_says(parse(local, &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]), keys[0]);
    assert_says(parse(local, &keys[..1]), keys[1]);
    assert_says(parse("", &keys), "missing field `endpoint`");
    assert_says(parse("endpoint = 'http://s3.example.in'", &keys), "must be https");
}
