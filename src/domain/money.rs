//! Figures that stay exact through every sum and are rounded once, as they are written out.

use std::borrow::Cow;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use rust_decimal::{Decimal, RoundingStrategy};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An exact decimal that is shown with at most `PLACES` places, as a JSON number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Figure<const PLACES: u32>(pub Decimal);

/// An amount of currency.
pub type Money = Figure<2>;
/// A price per unit. Currency ticks and averages need four places.
pub type Price = Figure<4>;
pub type Percent = Figure<2>;

impl<const PLACES: u32> Figure<PLACES> {
    pub const ZERO: Self = Self(Decimal::ZERO);

    pub fn rounded(self) -> Decimal {
        self.0.round_dp_with_strategy(PLACES, RoundingStrategy::MidpointAwayFromZero).normalize()
    }

    /// `rounded`, as a count of the last place shown. Results hold hundreds of figures, so this is kept cheap.
    fn in_last_places(self) -> i128 {
        let (mantissa, scale) = (self.0.mantissa(), self.0.scale());
        match scale.checked_sub(PLACES) {
            None | Some(0) => mantissa * i128::from(10i64.pow(PLACES - scale)),
            Some(excess) => (mantissa + mantissa.signum() * 5 * 10i128.pow(excess - 1)) / 10i128.pow(excess),
        }
    }

    /// Brokers write 0 for a price that they do not have.
    pub fn if_positive(value: Decimal) -> Option<Self> {
        (!value.is_zero() && value.is_sign_positive()).then_some(Self(value))
    }

    pub fn times(self, quantity: impl Into<Decimal>) -> Money {
        Figure(self.0 * quantity.into())
    }

    /// The sum of the figures that are known: zero if there are none at all, absent if none is known.
    pub fn sum_known(figures: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let mut figures = figures.peekable();
        if figures.peek().is_none() { Some(Self::ZERO) } else { figures.flatten().reduce(Add::add) }
    }

    /// Absent when `whole` is zero.
    pub fn percent_of(self, whole: Self) -> Option<Percent> {
        (self.0 * Decimal::ONE_HUNDRED).checked_div(whole.0.abs()).map(Figure)
    }
}

impl Money {
    /// For a page, with India's grouping: ₹12,34,567.50.
    pub fn rupees(self) -> String {
        let mut text = format!("{:.2}", self.rounded().abs());
        for comma in (1..text.len().saturating_sub(5)).rev().step_by(2) {
            text.insert(comma, ',');
        }
        format!("{}₹{text}", if self.rounded() < Decimal::ZERO { "-" } else { "" })
    }
}

impl<const PLACES: u32> Serialize for Figure<PLACES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (units, per_whole) = (self.in_last_places(), 10i64.pow(PLACES));
        let units = i64::try_from(units).map_err(|_| serde::ser::Error::custom("a figure is too large"))?;
        match units % per_whole {
            0 => serializer.serialize_i64(units / per_whole),
            // One correctly rounded division, so up to 15 digits print back unchanged.
            _ => serializer.serialize_f64(units as f64 / per_whole as f64),
        }
    }
}

/// Reads a JSON number by its shortest spelling, which is what its writer typed. Nothing is rounded.
impl<'de, const PLACES: u32> Deserialize<'de> for Figure<PLACES> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer)?.to_string().parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl<const PLACES: u32> JsonSchema for Figure<PLACES> {
    fn schema_name() -> Cow<'static, str> {
        "Figure".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number"})
    }
}

impl<const PLACES: u32> fmt::Display for Figure<PLACES> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rounded().fmt(formatter)
    }
}

impl<const PLACES: u32> Add for Figure<PLACES> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl<const PLACES: u32> AddAssign for Figure<PLACES> {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl<const PLACES: u32> Sub for Figure<PLACES> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl<const PLACES: u32> Neg for Figure<PLACES> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<const PLACES: u32> Sum for Figure<PLACES> {
    fn sum<I: Iterator<Item = Self>>(figures: I) -> Self {
        figures.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rust_decimal::dec;

    use super::*;

    fn written(figure: impl Serialize) -> String {
        serde_json::to_string(&figure).unwrap()
    }

    #[test]
    fn rounds_half_away_from_zero_and_drops_float_noise() {
        assert_eq!(written(Figure::<2>(dec!(99725.05000000002))), "99725.05");
        assert_eq!(written(Figure::<2>(dec!(-0.005))), "-0.01");
        assert_eq!(written(Figure::<2>(dec!(-0.004))), "0");
        assert_eq!(written(Figure::<4>(dec!(88.083333))), "88.0833");
    }

    #[test]
    fn groups_rupees_in_lakhs_and_crores() {
        let shown =
            [dec!(5), dec!(999.995), dec!(-123456), dec!(12345678.9)].map(|amount| Figure(amount).rupees());
        assert_eq!(shown, ["₹5.00", "₹1,000.00", "-₹1,23,456.00", "₹1,23,45,678.90"]);
    }

    #[test]
    fn sums_before_rounding() {
        let total: Money = [Figure(dec!(0.004)); 10].into_iter().sum();
        assert_eq!(written(total), "0.04");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_figure_is_written_as_it_is_rounded(mantissa in -999_999_999_999i64..999_999_999_999, scale in 0..=28u32) {
            let figure = Figure::<2>(Decimal::new(mantissa, scale));
            prop_assert_eq!(written(figure), figure.rounded().to_string());
        }

        #[test]
        fn every_amount_in_paise_is_written_exactly(paise in -999_999_999_999_999i64..=999_999_999_999_999) {
            let amount = Decimal::new(paise, 2);
            prop_assert_eq!(written(Figure::<2>(amount)), amount.normalize().to_string());
        }
    }
}
