//! The same faults and checks for futures orders, which the guardrails approve one at a time.

use std::time::Duration;

use axum::http::request::Parts;
use broker_mcp::sandbox::{Effect, Fault};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::check::{self, Booked, Evidence};
use super::fleet::Fleet;
use super::schedule::{self, Mishap, Moment, Wave};
use super::witness::Witness;
use crate::support::{App, Desk, PrimaryAndStandby, Setup, eventually, futures_order};

const PLACE: &str = "/api/Order/place";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_futures_order_is_doubled_or_untracked_whatever_fails() {
    let (seed, orders) = super::settings();
    let setup = Setup::futures("max_order_size = 1000\nmax_position_size = 1000");
    let (postgres, width) = (PrimaryAndStandby::start().await, schedule::width(orders));
    let mut app = Setup { replicas: 0, start_at: None, ..setup }.start_on(postgres.database()).await;
    let witness = Witness::stand_before(&mut app, tag_of);
    let (mut fleet, mut accounts) = (Fleet::start(&app, postgres).await, Vec::new());
    let waves = (orders as usize).div_ceil(width).max(schedule::OPENING.len());
    for wave in schedule::waves(seed, width).take(waves) {
        let names: Vec<_> =
            (0..wave.trials.len()).map(|seat| format!("U{}", accounts.len() + seat)).collect();
        play(&app, &mut fleet, &witness, &wave, &names).await;
        accounts.extend(names);
    }

    app.sandbox.clear_faults();
    let gather = async || {
        let approved = app.column("SELECT id FROM order_requests WHERE state = 'approved'").await;
        Some(Evidence {
            arrivals: witness.arrivals(),
            ledger: check::ledger(&app).await,
            book: accounts.iter().flat_map(|account| book(&app, account)).collect(),
            pressed: serde_json::from_value(approved).unwrap(),
            last_legs: Vec::new(),
        })
        .filter(Evidence::is_settled)
    };
    let evidence = eventually("every order is settled", gather).await;
    println!("{:?}, {evidence}", fleet.blows);
    assert_eq!(evidence.violations(), [""; 0], "seed {seed}");
    assert!(evidence.book.len() >= waves, "seed {seed}: orders no longer go through");
}

async fn play(app: &App, fleet: &mut Fleet, witness: &Witness, wave: &Wave, names: &[String]) {
    let urls = vec![fleet.url(0).to_owned(), fleet.url(1).to_owned()];
    let desks = join_all(names.iter().map(|name| Desk::sign_in(app, urls.clone(), name))).await;
    let orders = wave.trials.iter().zip(&desks).zip(names).map(|((trial, desk), name)| {
        let effect = match trial.mishap {
            Mishap::Refuses => Some(Effect::futures_error(2, "Not today.")),
            other => super::kite::effect_of(other),
        };
        effect
            .into_iter()
            .for_each(|effect| app.sandbox.inject(Fault::on(PLACE, effect).user(name).times(1)));
        let order =
            futures_order("buy", json!({"type": "limit", "limitPrice": 100, "size": trial.quantities[0]}));
        desk.request(&urls[trial.replica], "place_order", order).send()
    });
    let lead = format!(
        "SELECT tag FROM order_writes JOIN users ON id = user_id WHERE broker_user_id = '{}'",
        names[0]
    );
    let has_arrived = async || {
        let tags = app.column(&lead).await;
        witness.arrivals().iter().any(|arrival| tags[0] == arrival.tag).then_some(())
    };
    let strike = async {
        let Some(upset) = wave.upset else { return };
        match upset.moment {
            Moment::After(wait) => sleep(wait).await,
            Moment::MidSend => {
                _ = tokio::time::timeout(Duration::from_secs(10), eventually("it arrives", has_arrived)).await
            }
        }
        fleet.strike(app, witness, upset.blow, wave.trials[0].replica).await;
    };
    tokio::join!(join_all(orders), strike);
    if let Some(upset) = wave.upset {
        fleet.mend(app, upset.blow, wave.trials[0].replica).await;
        witness.expect_lost_commits(false);
    }
}

fn tag_of(request: &Parts, body: &[u8]) -> Option<String> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    (request.uri.path() == PLACE).then(|| body["customTag"].as_str().unwrap_or_default().into())
}

fn book(app: &App, account: &str) -> Vec<Booked> {
    let booked = |order: &Value| Booked {
        tag: order["customTag"].as_str().unwrap_or_default().into(),
        id: order["id"].to_string(),
        account: account.into(),
        quantity: order["size"].as_i64().unwrap(),
    };
    app.sandbox.futures_orders(account).iter().map(booked).collect()
}
