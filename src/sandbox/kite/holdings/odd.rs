//! The holdings of an `ODD` account.

use super::Holding;
use crate::sandbox::kite::flaw::Flaw;
use crate::sandbox::kite::market::Exchange::{Bse, Nse};
use crate::sandbox::kite::market::Instrument;

impl Holding {
    pub fn odd() -> Vec<Self> {
        let held = |exchange, symbol, free, average_price| Self {
            free,
            average_price,
            ..Self::empty(Instrument::share(exchange, symbol))
        };
        vec![
            held(Nse, "INFY", 200, 1_320.0),
            Self { flaw: Some(Flaw::Discrepant), ..held(Nse, "RELIANCE", 500, 1_100.0) },
            Self { flaw: Some(Flaw::NullAveragePrice), ..held(Nse, "TCS", 20, 2_900.0) },
            Self { pledged: 150, ..held(Nse, "HDFCBANK", 0, 820.0) },
            Self { pledged: 40, ..held(Nse, "ICICIBANK", 60, 1_150.0) },
            Self { funded: 1_000, flaw: Some(Flaw::ZeroInitialMargin), ..held(Nse, "TATASTEEL", 10, 150.0) },
            Self { funded: 80, ..held(Nse, "AXISBANK", 5, 1_100.0) },
            held(Bse, "VALIANTORG", 50, 340.0),
            held(Nse, "ITC", 300, 360.0),
            held(Nse, "LT", 25, 3_400.0),
        ]
    }
}
