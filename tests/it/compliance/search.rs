//! Finding records by address, grant and time of day.

use super::*;
use crate::support::ist;

#[tokio::test]
async fn records_are_found_by_address_grant_and_time_of_day() {
    let app = Setup::config("trusted_proxies = ['127.0.0.1']").start().await;
    let officer = app.staff_key("compliance").await;
    for (time, address, tool) in [
        ("2026-08-18 10:00", "203.0.113.9", "morning"),
        ("2026-08-18 23:30", "203.0.113.90", "late"),
        ("2026-08-19 02:00", "2001:db8::7", "night"),
        ("2026-08-19 10:05", "198.51.100.1", "next_morning"),
    ] {
        app.clock.set(ist(time));
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
        app.sign_in(TRADER).await.post().header("x-forwarded-for", address).json(&call).send().await.unwrap();
    }
    let grant = app.column("SELECT grant_id FROM audit_log WHERE tool = 'late'").await[0].take();
    for (mut filter, expected) in [
        (json!({"address": " 203.0.113.9"}), json!(["morning"])),
        (json!({"address": "::ffff:203.0.113.9"}), json!(["morning"])),
        (json!({"address": "203.0.113.0/24"}), json!(["late", "morning"])),
        (json!({"address": "2001:DB8:0::7"}), json!(["night"])),
        (json!({"grant": grant}), json!(["late"])),
        (json!({"from_time": "09:15", "to_time": "15:30"}), json!(["next_morning", "morning"])),
        (json!({"from_time": "09:15", "to_time": "10:05"}), json!(["morning"])),
        (json!({"from_time": "23:00", "to_time": "06:00:00"}), json!(["night", "late"])),
        (json!({"from_time": "23:00"}), json!(["late"])),
        (json!({"to_time": "11:00", "from": "2026-08-19"}), json!(["next_morning", "night"])),
    ] {
        filter["kind"] = json!("call");
        let found = officer.ask("search", json!({"filter": filter})).await;
        assert_eq!(each(&found["rows"], "tool"), expected, "{filter}");
    }
    for filter in [
        json!({"address": "203.0.113"}),
        json!({"from_time": "25:00"}),
        json!({"from_time": "10:00", "to_time": "10:00"}),
    ] {
        assert_eq!(officer.status("search", json!({"filter": filter})).await, 400, "{filter}");
    }
    let found = app.admin("search --kind call --from-time 23:00 --address 203.0.113.0/24").await.unwrap();
    assert_eq!(each(&found["rows"], "tool"), json!(["late"]));
}

#[tokio::test]
async fn an_export_names_each_customer_in_it_and_no_other() {
    let (app, user, _) = desk().await;
    user.data("get_holdings", json!({})).await;
    app.sign_in("NEW2").await;
    let key = output_of(app.command(&["audit", "key"])).await.unwrap();
    for (name, filter, expected) in [
        ("user", &["--user", "new2", "--tool", "none"][..], [false, true]),
        ("tool", &["--tool", "get_holdings"], [true, false]),
        ("all", &[], [true, true]),
    ] {
        let out = format!("{}/{name}", app.folder.path().display());
        output_of(app.command(&[&["audit", "export", "--out", &out], filter].concat())).await.unwrap();
        let verify = async || output_of(app.command(&["audit", "verify", &out, "--key", key.trim()])).await;
        let report = verify().await.unwrap();
        assert_eq!([TRADER, "NEW2"].map(|id| report.contains(&format!("the customer {id} at"))), expected);

        let manifest = format!("{out}/manifest.txt");
        std::fs::write(&manifest, std::fs::read_to_string(&manifest).unwrap().replace(" NEW", " OLD"))
            .unwrap();
        assert!(verify().await.unwrap_err().contains("altered after it was signed"));
    }
}
