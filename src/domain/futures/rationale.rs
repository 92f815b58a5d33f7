//! Reads the reason for an entry, in the one form that discipline accepts.

use rust_decimal::Decimal;

use super::Side;

pub const FORM: &str = "setup:<name> <long|short> <trigger>, stop <price>, target <price>, risk $<n>";

#[derive(Debug, PartialEq)]
pub struct Rationale {
    pub side: Side,
    pub stop: Mark,
    pub target: Mark,
    pub risk: Decimal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Price(Decimal),
    Ticks(Decimal),
}

impl Rationale {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let words: Vec<_> = text.strip_prefix("setup:")?.split_whitespace().map(bare).collect();
        let side = match *words.get(1)? {
            "long" => Side::Buy,
            "short" => Side::Sell,
            _ => return None,
        };
        // From the end, since the trigger may use these words too.
        let after = |key: &str| {
            (2..words.len()).rev().filter(|at| words[*at] == key).find_map(|at| {
                let number =
                    words.get(at + 1)?.trim_start_matches('$').replace(',', "").parse::<Decimal>().ok()?;
                let is_distance = matches!(words.get(at + 2), Some(&"tick" | &"ticks"));
                (number.abs() < Decimal::from(i32::MAX)).then_some((number, is_distance))
            })
        };
        let mark =
            |(number, is_distance)| if is_distance { Mark::Ticks(number) } else { Mark::Price(number) };
        Some(Self {
            side,
            stop: mark(after("stop")?),
            target: mark(after("target")?),
            risk: after("risk")?.0,
        })
    }
}

fn bare(word: &str) -> &str {
    word.trim_end_matches([',', '.', ';'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_trigger_never_changes_the_figures(trigger in "(stop 3 |target |risk |\\PC){0,12}", ticks in 1..999u32) {
            let text = format!("Setup:orb SHORT {trigger}, stop {ticks} ticks, target 19,950.25, risk $20.");
            let (stop, target) = (Mark::Ticks(ticks.into()), Mark::Price(Decimal::new(1_995_025, 2)));
            prop_assert_eq!(Rationale::parse(&text), Some(Rationale { side: Side::Sell, stop, target, risk: 20.into() }));
        }
    }
}
