//! Why we, and not the broker, said no.

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Denial {
    pub rule: Rule,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The terms make no sense, or the exchange would not take them.
    Terms,
    MarketClosed,
    NoPrice,
    PriceDistance,
    PriceMoved,
    OrderValue,
    DayValue,
    Lots,
    Exchange,
    Product,
    Exit,
    /// What the write would change is gone, or is no longer as it was shown.
    Changed,
    /// A row that the write depends on cannot be read.
    UnreadableRow,
    RequestRate,
    OrderRate,
    OrderPending,
    Halted,
    AccessEnded,
    Off,
    Account,
    Symbol,
    Position,
    DayLoss,
    Discipline,
}

impl Rule {
    /// As errors and the audit log name it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Terms => "guardrail_terms",
            Self::MarketClosed => "guardrail_market_closed",
            Self::NoPrice => "guardrail_no_price",
            Self::PriceDistance => "guardrail_price_distance",
            Self::PriceMoved => "guardrail_price_moved",
            Self::OrderValue => "guardrail_order_value",
            Self::DayValue => "guardrail_day_value",
            Self::Lots => "guardrail_lots",
            Self::Exchange => "guardrail_exchange",
            Self::Product => "guardrail_product",
            Self::Exit => "guardrail_exit",
            Self::Changed => "guardrail_changed",
            Self::UnreadableRow => "guardrail_unreadable_row",
            Self::RequestRate => "guardrail_request_rate",
            Self::OrderRate => "guardrail_order_rate",
            Self::OrderPending => "guardrail_order_pending",
            Self::Halted => "guardrail_halted",
            Self::AccessEnded => "guardrail_access_ended",
            Self::Off => "guardrail_off",
            Self::Account => "guardrail_account",
            Self::Symbol => "guardrail_symbol",
            Self::Position => "guardrail_position",
            Self::DayLoss => "guardrail_day_loss",
            Self::Discipline => "guardrail_discipline",
        }
    }

    pub fn deny(self, message: impl Into<String>) -> Denial {
        Denial { rule: self, message: message.into() }
    }

    pub fn require(self, holds: bool, message: impl FnOnce() -> String) -> Result<(), Denial> {
        if holds { Ok(()) } else { Err(self.deny(message())) }
    }
}
