//! Guardrails as a person types them.

use std::num::{NonZeroU32, NonZeroU64};

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::Deserialize;

use crate::config::Caps;
use crate::domain::money::{Figure, Money};
use crate::domain::text::clip;
use crate::domain::write::word;

/// Pairs, since ticked boxes share a name.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct LimitsForm(Vec<(String, String)>);

pub struct Amount {
    pub name: &'static str,
    pub label: &'static str,
    of: fn(&Caps) -> NonZeroU64,
}

pub const AMOUNTS: [Amount; 5] = [
    Amount { name: "max_order_value", label: "Value of one order (₹)", of: |caps| caps.max_order_value },
    Amount { name: "max_day_value", label: "Value in a day (₹)", of: |caps| caps.max_day_value },
    Amount { name: "max_lots", label: "Lots in one order", of: |caps| caps.max_lots.into() },
    Amount {
        name: "max_price_distance_percent",
        label: "Distance from the last price (%)",
        of: |caps| caps.max_price_distance_percent.into(),
    },
    Amount {
        name: "requests_per_minute",
        label: "Requests a minute",
        of: |caps| caps.requests_per_minute.into(),
    },
];

impl Amount {
    pub fn shown(&self, caps: &Caps) -> String {
        let amount: Money = Figure((self.of)(caps).get().into());
        amount.rupees().trim_start_matches('₹').trim_end_matches(".00").to_owned()
    }

    /// An empty field goes back to the operator's limit.
    fn read(&self, typed: &str, operators: &Caps) -> Result<NonZeroU64, String> {
        let (label, most, quoted) = (self.label, (self.of)(operators), clip(typed, 40));
        match whole_number(typed) {
            _ if typed.trim().is_empty() => Ok(most),
            Some(number) if number <= most => Ok(number),
            Some(_) => {
                Err(format!("{label}: {quoted} is above the operator's limit of {}.", self.shown(operators)))
            }
            None => {
                Err(format!("{label}: “{quoted}” is not a whole number above zero, such as 5 or 1,00,000."))
            }
        }
    }
}

impl LimitsForm {
    pub fn first(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    pub fn caps(&self, operators: &Caps) -> Result<Caps, String> {
        let [order, day, lots, distance, rate] =
            AMOUNTS.map(|amount| amount.read(self.first(amount.name), operators));
        let small = |number: NonZeroU64| NonZeroU32::try_from(number).unwrap_or(NonZeroU32::MAX);
        let is_ticked =
            |name: &str, value: &str| self.0.iter().any(|field| field.0 == name && field.1 == value);
        Ok(Caps {
            max_order_value: order?,
            max_day_value: day?,
            max_lots: small(lots?),
            max_price_distance_percent: small(distance?),
            requests_per_minute: small(rate?),
            exchanges: operators
                .exchanges
                .iter()
                .filter(|name| is_ticked("exchange", name))
                .cloned()
                .collect(),
            products: operators
                .products
                .iter()
                .filter(|kind| is_ticked("product", word(kind)))
                .copied()
                .collect(),
        })
    }
}

/// Reads `1,00,000`, `₹100,000.00` and `1.5 lakh`. A comma that may be a decimal point is refused.
fn whole_number(typed: &str) -> Option<NonZeroU64> {
    let text: String = typed.to_lowercase().split_whitespace().collect();
    let text = ["₹", "rs.", "rs", "inr"].iter().find_map(|sign| text.strip_prefix(sign)).unwrap_or(&text);
    let (digits, unit) =
        text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | ',' | '.')).unwrap_or(text.len()));
    let scale = match unit {
        "" | "%" | "/-" => 1,
        "k" => 1000,
        "l" | "lac" | "lacs" | "lakh" | "lakhs" => 100_000,
        "cr" | "crore" | "crores" => 10_000_000,
        _ => return None,
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut groups = whole.split(',').skip(1).collect::<Vec<_>>();
    let is_grouped = groups.pop().is_none_or(|last| last.len() == 3)
        && groups.iter().all(|group| matches!(group.len(), 2 | 3));
    // `5.000` may mean five thousand.
    let is_clear = is_grouped && !fraction.contains(',') && (scale > 1 || fraction.len() <= 2);
    let number = Decimal::from_str_exact(&digits.replace(',', "")).ok()?.checked_mul(scale.into())?;
    NonZeroU64::new(number.to_u64().filter(|_| is_clear && number.is_integer())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_as_people_write_it_or_not_at_all() {
        for typed in ["150000", "1,50,000", " ₹ 150,000.00", "Rs. 1,50,000/-", "1.5 Lakh", "150k", "0.015 cr"]
        {
            assert_eq!(whole_number(typed), NonZeroU64::new(150_000), "{typed}");
        }
        for typed in
            ["0", "-5", "1,5", "1,50", "1.5", "5.000", "1.000,00", "1e5", "ten", "₹", &"9".repeat(40)]
        {
            assert_eq!(whole_number(typed), None, "{typed}");
        }
    }

    #[test]
    fn what_is_shown_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let max_order_value = NonZeroU64::new(random.u64(1 << 63..) >> random.u8(..64)).unwrap();
            let shown = AMOUNTS[0].shown(&Caps { max_order_value, ..Caps::default() });
            assert_eq!(whole_number(&shown), Some(max_order_value), "{shown}");
        }
    }
}
