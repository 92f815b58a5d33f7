//! The checks that stand between a wish and the broker, and the only source of permits to write.

mod account;
mod claim;
mod exposure;
mod hedges;
mod ready;
mod restored_stop;
mod review;
mod terms;
mod unreadable;

use sqlx::PgConnection;

pub use self::claim::Claim;
pub use self::exposure::Side;
pub use self::hedges::bares_short;
pub use self::ready::ready_to_send;
pub use self::restored_stop::stop_to_restore;
use self::review::{Review, with_way_out};
pub use self::terms::usual_protection;
pub use self::unreadable::{check_readable, not_found};
use super::facts::Facts;
use super::plan::Assessment;
use super::{Asker, Rule, TradeError, Trading, lock_account};
use crate::domain::write::Write;

impl Trading {
    /// Runs every guardrail, and leaves the account locked so that the caller can act on the verdict.
    /// `own_request` names a request that is already in the ledger, and must not be counted against itself.
    pub(super) async fn vet(
        &self,
        transaction: &mut PgConnection,
        asker: &Asker,
        writes: &[Write],
        facts: &Facts<'_>,
        own_request: Option<&str>,
    ) -> Result<Vec<Assessment>, TradeError> {
        lock_account(transaction, asker.account.user).await?;
        let standing = self.standing(transaction, asker, own_request).await?;
        standing.check_gate(true)?;

        let now = self.base.clock.now();
        let mut review = Review::new(facts, &standing, &self.market.calendar, now);
        let assessed = writes.iter().map(|write| review.assess(write)).collect::<Result<Vec<_>, _>>();
        let assessed = assessed.map_err(|denial| match &facts.quote_failure {
            Some(failure) if denial.rule == Rule::NoPrice => TradeError::Access(failure.clone()),
            _ => denial.into(),
        })?;

        standing
            .check_gate(assessed.iter().all(|write| write.reduces_risk))
            .and_then(|()| standing.check_totals(writes, &assessed, &asker.account.app.order_rates))
            .map_err(|denial| with_way_out(denial, assessed.iter().any(|write| write.bares_short)))?;
        Ok(assessed)
    }
}
