//! An amount as a person types it.

use std::num::NonZeroU64;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

/// Reads `1,00,000`, `₹100,000.00` and `1.5 lakh`. A comma that may be a decimal point is refused.
pub fn whole_number(typed: &str) -> Option<NonZeroU64> {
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
    // `5.000` may mean five thousand.
    let is_clear = scale > 1 || digits.split_once('.').is_none_or(|(_, fraction)| fraction.len() <= 2);
    let number = grouped_number(digits)?.checked_mul(scale.into())?;
    NonZeroU64::new(number.to_u64().filter(|_| is_clear && number.is_integer())?)
}

/// A comma groups thousands or lakhs, so `172,5` is not a number.
pub fn grouped_number(digits: &str) -> Option<Decimal> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut groups = whole.split(',').skip(1).collect::<Vec<_>>();
    let is_grouped = groups.pop().is_none_or(|last| last.len() == 3)
        && groups.iter().all(|group| matches!(group.len(), 2 | 3));
    let is_plain = is_grouped && !fraction.contains(',') && !digits.contains('_');
    Decimal::from_str_exact(&digits.replace(',', "")).ok().filter(|_| is_plain)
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
}
