//! How the exchanges relate to each other.

/// Where a name is listed twice, the earlier exchange is the one that traders mean.
const PREFERRED: [&str; 8] = ["NSE", "BSE", "NFO", "BFO", "MCX", "NCO", "CDS", "BCD"];

/// Lower is preferred. Unfamiliar exchanges tie for last.
pub(super) fn rank(exchange: &str) -> usize {
    PREFERRED.iter().position(|&known| known == exchange).unwrap_or(PREFERRED.len())
}

pub(super) fn is_familiar(exchange: &str) -> bool {
    PREFERRED.contains(&exchange)
}

/// The cash market behind an exchange of equity derivatives.
pub(super) fn cash_market(exchange: &str) -> Option<&'static str> {
    match exchange {
        "NFO" => Some("NSE"),
        "BFO" => Some("BSE"),
        _ => None,
    }
}

/// Whether a listing fits the exchange that a trader named, if any. Traders say NSE for NFO too.
pub(super) fn fits(listed: &str, named: Option<&str>) -> bool {
    named.is_none_or(|named| listed == named || cash_market(listed) == Some(named))
}
