//! Accounts whose reads hang hold up no other account's orders.

use std::collections::HashSet;

use super::*;

#[tokio::test]
async fn an_order_is_reconciled_and_tracked_while_the_reads_of_other_accounts_hang() {
    let desk = Desk::open("").await;
    let accounts: Vec<_> = (2..12).map(|number| format!("NEW{number}")).collect();
    let proposal = desk.propose(buy(1)).await;
    for account in &accounts {
        desk.app.sandbox.inject(Fault::on("/orders", bad_gateway()).method("POST").user(account));
        let user = desk.app.sign_in_to_trade(account).await;
        assert_eq!(outcomes(&user.trade("place_order", buy(1)).await), ["unknown"]);
    }
    desk.until_no_write("unseen_since IS NULL").await;
    for account in &accounts {
        desk.app.sandbox.inject(Fault::on("/orders", Effect::Hang).method("GET").user(account));
    }
    let earlier = desk.app.broker_requests("/orders").len();
    eventually("every account's look hangs", async || {
        let reads = desk.app.broker_requests("/orders").into_iter().skip(earlier);
        (reads.map(|read| read.user_id).collect::<HashSet<_>>().len() == accounts.len()).then_some(())
    })
    .await;

    desk.app.sandbox.inject(Fault::on("/orders", Effect::LoseReply).method("POST").user(TRADER).times(1));
    desk.user.press_approve(&proposal).await;
    let tracked = "SELECT FROM order_writes WHERE state = 'accepted' AND progress IS NOT NULL";
    eventually("it is found and followed to its fill", async || desk.app.rows(tracked).await.pop()).await;
    // A look that gives up on its read clears this.
    let still_hanging =
        desk.app.rows("SELECT FROM order_writes WHERE state = 'unknown' AND unseen_since IS NOT NULL").await;
    assert_eq!(still_hanging.len(), accounts.len());
}
