//! A bad config stops the gateway with a message that names the cause.

mod safeguards;

use broker_mcp::config::{Config, Environment};
use broker_mcp::db::private::OWNER_ROLE;

use crate::support::{App, Process, Setup, command};

const BROKER: &str =
    "[[brokers]]\nid = 'zerodha'\nprofile = 'kite'\napi_key = 'key'\napi_secret_env = 'SECRET'\n";

fn refusal(text: &str) -> String {
    format!("{:#}", Config::parse(text, &Environment::from_iter([("SECRET", "secret")])).unwrap_err())
}

async fn refusal_to_start(change: impl FnOnce(&mut App)) -> String {
    let mut app = Setup::replicas(0).start().await;
    change(&mut app);
    let mut process = Process::spawn(&mut app.command(&["serve"]));
    assert!(!process.wait().await.success());
    process.output()
}

#[test]
fn each_bad_setting_is_named() {
    let cases = [
        ("lissen = '127.0.0.1:80'", "unknown field `lissen`"),
        ("listen = 'everywhere'", "line 1 (`listen`)"),
        ("listen = '127.0.0.1:9090'", "`ops_listen` must not share"),
        ("public_url = 'http://mcp.example.in'", "must start with https://"),
        ("public_url = 'https://mcp.example.in/mcp'", "as in https://mcp.example.in"),
        ("trusted_proxies = ['balancer']", "\"balancer\" is not an address"),
        ("[limits]\ncalls_per_minute = 0", "line 2 (`calls_per_minute`)"),
        ("[limits]\ncall_deadline_seconds = 600", "`call_deadline_seconds` must be at most"),
        ("[market]\nshare_quotes_ms = 5000", "`share_quotes_ms` must be at most 1000"),
        ("[trading]\nmode = 'on'", "unknown variant `on`"),
        ("[trading]\nmode = 'approval'", "add an [[egress]] table"),
        ("[[egress]]\nname = 'one'", "`one`: give exactly one of"),
        ("[[egress]]\nname = 'one'\ndirect = true\nsource = '127.0.0.2'", "`one`: give exactly one of"),
        ("[trading.guardrails]\nexchanges = ['NSE, BSE']", "\"NSE, BSE\" is not one name"),
        (BROKER, "`zerodha` is listed twice"),
        (&BROKER.replace("zerodha", "play").replace("kite", "sandbox"), "cannot share a gateway"),
    ];
    for (setting, cause) in cases {
        let message = refusal(&format!("{setting}\n{BROKER}"));
        assert!(message.contains(cause), "{setting}: {message}");
    }
}

#[test]
fn each_bad_broker_is_named() {
    let cases = [
        (String::new(), "no broker is listed"),
        (BROKER.replace("'kite'", "'kyte'"), "unknown variant `kyte`"),
        (BROKER.replace("api_key = 'key'", ""), "missing field `api_key`"),
        (BROKER.replace("'SECRET'", "'UNSET'"), "UNSET (or UNSET_FILE) is not set"),
        (format!("{BROKER}api_url = 'http://api.example.in'"), "`api_url` must start with https://"),
        (format!("{BROKER}pinned = {{ AB1234 = 'pune' }}"), "no [[egress]] route is named `pune`"),
        (format!("{BROKER}pinned = {{ AB1234 = 'a', ab1234 = 'b' }}"), "`pinned` lists \"ab1234\" twice"),
        (format!("{BROKER}name = ''"), "`name` is empty"),
        (format!("{BROKER}allow_any_user = true\nallowed_users = ['AB1234']"), "not both"),
        (format!("{BROKER}egress = []"), "`egress` is empty"),
    ];
    for (text, cause) in cases {
        let message = refusal(&text);
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_word_is_read_in_any_letter_case() {
    let read = |[mode, profile, product, exchange]: [&str; 4]| {
        let text = format!(
            "[trading]\nmode = '{mode}'\n[trading.guardrails]\nproducts = ['{product}']\nexchanges = ['{exchange}']\n\
             [[egress]]\nname = 'out'\ndirect = true\n{}",
            BROKER.replace("kite", profile)
        );
        let config = Config::parse(&text, &Environment::from_iter([("SECRET", "secret")])).unwrap();
        (config.trading.mode, config.brokers[0].profile, config.trading.guardrails)
    };
    assert_eq!(read(["APPROVAL", "Kite ", "mtf", " nse"]), read(["approval", "kite", "MTF", "NSE"]));
}

#[test]
fn a_refusal_does_not_repeat_a_password() {
    for line in
        ["database_url = postgres://user:hunter2@host/name", "database_uri = 'postgres://user:hunter2@host'"]
    {
        let message = refusal(line);
        assert!(message.contains("line 1") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_secret_in_place_of_its_variables_name_is_not_repeated() {
    let proxy = format!("[[egress]]\nname = 'one'\nproxy_env = 'http://user:hunter2@host'\n{BROKER}");
    for text in [BROKER.replace("'SECRET'", "'hunter2'"), proxy] {
        let message = refusal(&text);
        assert!(message.contains("takes a name") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_empty_secret_file_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let environment = Environment::from_iter([("SECRET_FILE", file.path().to_str().unwrap())]);
    let message = format!("{:#}", Config::parse(BROKER, &environment).unwrap_err());
    assert!(message.contains("SECRET_FILE) is blank"), "{message}");
}

#[tokio::test]
async fn a_missing_file_is_named() {
    let mut process = Process::spawn(&mut command(&["serve", "--config", "no-such.toml"]));
    assert!(!process.wait().await.success());
    assert!(process.output().contains("cannot read the config file no-such.toml"), "{}", process.output());
}

#[tokio::test]
async fn what_only_starting_can_find_is_named() {
    type Change = fn(&mut App);
    let cases: [(Change, &str); 6] = [
        (|app| app.set_variable("BROKER_MCP_MASTER_KEY", ""), "needs a master key"),
        (|app| app.set_variable("BROKER_MCP_REDIS_URL", ""), "needs `redis_url`"),
        (|app| app.database_link.cut(), "cannot connect to Postgres"),
        (
            |app| app.set_variable("BROKER_MCP_DATABASE_URL", &app.database.url(OWNER_ROLE)),
            "must not be able to alter the audit log",
        ),
        (|app| app.config += "[[egress]]\nname = 'one'\nproxy = 'squid:3128'", "`proxy` must be a URL like"),
        (
            |app| app.config += "[[egress]]\nname = 'one'\nsource = '203.0.113.10'",
            "203.0.113.10 is not an address of this machine",
        ),
    ];
    for (change, cause) in cases {
        let output = refusal_to_start(change).await;
        assert!(output.contains(cause), "{cause}: {output}");
    }
}
