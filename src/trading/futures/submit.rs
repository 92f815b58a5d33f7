//! Judges a futures write under the account's lock, puts it in the ledger as approved, and sends it.

use serde_json::json;

use super::Instruction;
use super::rules::Verdict;
use super::stops::LOOK_LEASE;
use crate::domain::futures::write::Change;
use crate::domain::write::{Write, WriteState};
use crate::trading::execute::{Ready, Run};
use crate::trading::ledger::Leg;
use crate::trading::plan::{Assessment, Item, Plan};
use crate::trading::{Preview, Rule, TradeError, Trading, lock_account};

impl Trading {
    /// Gives the leg as it ended, and whether it only reduced risk. After an error the broker has heard nothing.
    pub(super) async fn submit(
        &self,
        instruction: &Instruction,
        verdict: Verdict,
    ) -> Result<(Leg, bool), TradeError> {
        let Instruction { asker, tool, origin, .. } = instruction;
        let (mut terms, now) = (instruction.write.clone(), self.base.clock.now());
        let mut transaction = self.base.pool.begin().await?;
        lock_account(&mut transaction, asker.account.user).await?;
        let standing = self.standing(&mut transaction, asker, None).await?;
        standing.check_gate(true)?;
        let judged = verdict.judge(&mut terms, &self.config.futures, &standing.recent, now);
        // A wait for an unknown outcome is named ahead of any limit, since that outcome was counted towards it.
        let is_entry = judged.as_ref().map_or_else(
            |denial| matches!(denial.rule, Rule::Position | Rule::DayLoss | Rule::Discipline),
            |reduces_risk| !reduces_risk,
        );
        standing.check_gate(!is_entry)?;
        let reduces_risk = judged?;

        let needs_stop = matches!(&terms.change, Change::Place(ticket) if ticket.stop_ticks.is_some());
        let write = Write::Futures(terms);
        let assessed = Assessment { reduces_risk, ..Assessment::default() };
        let items = vec![Item { write: write.clone(), awaits: Vec::new(), assessed }];
        let plan = Plan { preview: Preview::of(&items, Vec::new()), items };
        let request = self.store_request(&mut transaction, asker, tool, &plan, *origin).await?;
        self.decide(&mut transaction, &request, "approved", None).await?;
        let queued = self.queue_leg(&mut transaction, asker, &request, 1, &write, 0.into()).await?;
        if needs_stop {
            let duty = sqlx::query("INSERT INTO stop_duties VALUES ($1, $2)")
                .bind(&queued.tag)
                .bind(now + LOOK_LEASE);
            duty.execute(&mut *transaction).await?;
        }
        let details = json!({"by": "guardrails", "fingerprint": request.fingerprint});
        self.base.audit.record(request.step(*origin, "approve", details)).await?;
        transaction.commit().await?;

        let ready = Ready { write, reduces_risk, legs: vec![queued.clone()] };
        Run::new(self, &request, asker.clone(), vec![ready], *origin).send_all().await;
        let ended = self.legs_of(&[&request.id]).await.ok().and_then(|mut legs| legs.pop());
        match ended.unwrap_or(Leg { state: WriteState::Unknown, ..queued }) {
            Leg { state: WriteState::Denied, message, .. } => {
                Err(Rule::Changed.deny(message.unwrap_or_default()).into())
            }
            leg => Ok((leg, reduces_risk)),
        }
    }
}
