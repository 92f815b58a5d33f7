//! The check that every row of a broker's list can be read.

use anyhow::{Result, bail};

use crate::broker::BrokerError;
use crate::domain::listing::Listing;

/// Only the field is named, since the rest of a row tells what the account holds.
pub fn all_rows<Row>(listing: Result<Listing<Row>, BrokerError>) -> Result<()> {
    match listing?.unreadable.as_slice() {
        [] => Ok(()),
        rows @ [first, ..] => {
            bail!("{} rows cannot be read, the first for its `{}`", rows.len(), first.unreadable_field)
        }
    }
}
