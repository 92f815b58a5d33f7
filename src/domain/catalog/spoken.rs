//! Reads a contract as traders say it, in any word order: `nifty 1 sep 24400 put`.
//!
//! A number may be a strike, a day or a year, so a query can have several readings. All are kept, and
//! the list decides: see `contracts`.

mod expiry;
mod tokens;

use std::ops::Range;

use chrono::{Days, NaiveDate};

pub(super) use self::expiry::When;
use self::expiry::{Period, Position, full_year, upcoming};
use self::tokens::{Form, Number, Token, tokenize};
use super::query::{Query, squash};
use super::{Catalog, Kind, Underlying};

const MOST_WORDS_IN_A_NAME: usize = 5;

pub(super) struct Spoken<'a> {
    pub underlying: Underlying<'a>,
    pub kind: Option<Kind>,
    pub says_option: bool,
    /// Never empty; the plainest first.
    pub readings: Vec<Reading>,
    /// Whether the readings account for every word.
    pub is_clear: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reading {
    pub strike_millionths: Option<u64>,
    pub when: Option<When>,
    /// Possible but unusual: enough to stop another reading from being picked, never to be picked itself.
    pub is_doubtful: bool,
}

impl<'a> Spoken<'a> {
    /// Absent unless the query names an underlying and says something about a contract.
    pub fn parse(query: &Query, catalog: &'a Catalog, today: NaiveDate) -> Option<Self> {
        let words: Vec<&str> = query.text.split(' ').collect();
        let (underlying, name) = find_underlying(&words, query, catalog)?;
        let mut tokens = Vec::new();
        for (position, word) in words.iter().enumerate() {
            if name.contains(&position) { tokens.push(Token::Name) } else { tokenize(word, &mut tokens) }
        }
        if tokens.iter().all(|token| matches!(token, Token::Name | Token::Unknown)) {
            return None;
        }
        let said = Said::gather(&tokens);
        let mut readings = said.readings(today);
        let is_clear = said.is_clear && !readings.is_empty();
        if readings.is_empty() {
            let largest = said.numbers.iter().map(|(_, number)| number.millionths).max();
            let strike_millionths = largest.filter(|_| said.kind != Some(Kind::Future));
            readings.push(Reading { strike_millionths, when: None, is_doubtful: false });
        }
        Some(Self { underlying, kind: said.kind, says_option: said.says_option, readings, is_clear })
    }
}

/// The longest run of words that names an underlying, so that `nifty bank` is not `nifty`.
fn find_underlying<'a>(
    words: &[&str],
    query: &Query,
    catalog: &'a Catalog,
) -> Option<(Underlying<'a>, Range<usize>)> {
    let squashed: Vec<String> = words.iter().map(|word| squash(word)).collect();
    let (mut best, mut longest, mut name) = (None, 0, String::new());
    for start in 0..words.len() {
        name.clear();
        for (end, word) in squashed.iter().enumerate().skip(start).take(MOST_WORDS_IN_A_NAME) {
            name.push_str(word);
            if name.len() > longest
                && let Some(underlying) = catalog.underlying_named(&name, query.exchange.as_deref())
            {
                (best, longest) = (Some((underlying, start..end + 1)), name.len());
            }
        }
    }
    best
}

/// The words of a query by meaning. Numbers and the month keep their place among the tokens.
#[derive(Default)]
struct Said {
    kind: Option<Kind>,
    says_option: bool,
    position: Option<Position>,
    period: Option<Period>,
    month: Option<(usize, u32)>,
    date: Option<Token>,
    numbers: Vec<(usize, Number)>,
    /// The place just before `CE` or `put`, where the strike usually stands.
    strike_place: Option<usize>,
    is_clear: bool,
}

/// Which number, by its place, plays which part.
#[derive(Clone, Copy)]
struct Parts {
    strike: Option<(usize, Number)>,
    day: Option<(usize, Number)>,
    year: Option<(usize, Number)>,
}

impl Said {
    fn gather(tokens: &[Token]) -> Self {
        /// False if something else was said already.
        fn set<T: PartialEq + Copy>(slot: &mut Option<T>, value: T) -> bool {
            *slot.get_or_insert(value) == value
        }
        let mut said = Self { is_clear: true, ..Self::default() };
        for (place, &token) in tokens.iter().enumerate() {
            said.is_clear &= match token {
                Token::Kind(kind) => {
                    said.strike_place = said.strike_place.or(place.checked_sub(1));
                    set(&mut said.kind, kind)
                }
                Token::Position(position) => set(&mut said.position, position),
                Token::Period(period) => set(&mut said.period, period),
                Token::Month(month) => set(&mut said.month, (place, month)),
                Token::Date(..) | Token::DaysAhead(_) => set(&mut said.date, token),
                Token::Number(number) => {
                    said.numbers.push((place, number));
                    true
                }
                Token::Option => {
                    said.says_option = true;
                    true
                }
                Token::Name | Token::Expiry => true,
                Token::Unknown => false,
            };
        }
        said.is_clear &= !(said.says_option && said.kind == Some(Kind::Future));
        // To futures traders a bare "next" may be the month after the near one.
        if said.kind == Some(Kind::Future)
            && said.position == Some(Position::Next)
            && !tokens.contains(&Token::Expiry)
        {
            said.period.get_or_insert(Period::Monthly);
        }
        said
    }

    fn readings(&self, today: NaiveDate) -> Vec<Reading> {
        let mut readings: Vec<(Parts, Reading)> = Vec::new();
        for parts in self.castings() {
            let strike_millionths = parts.strike.map(|(_, number)| number.millionths);
            let expiries = self.expiries(parts, today).into_iter();
            readings.extend(
                expiries.map(|(when, is_doubtful)| (parts, Reading { strike_millionths, when, is_doubtful })),
            );
        }
        let has_usual_strike =
            |parts: &Parts| parts.strike.is_some_and(|(place, _)| Some(place) == self.strike_place);
        if readings.iter().any(|(parts, reading)| has_usual_strike(parts) && !reading.is_doubtful) {
            readings.retain(|(parts, _)| has_usual_strike(parts));
        }
        readings.sort_by_key(|(parts, reading)| (reading.is_doubtful, parts.day.is_none()));
        readings.into_iter().map(|(_, reading)| reading).collect()
    }

    /// Every way to give each number a part of its own that its form and place allow.
    fn castings(&self) -> Vec<Parts> {
        const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let cast = |order: [usize; 3]| order.map(|at| self.numbers.get(at).copied());
        let mut casts = Vec::new();
        for cast in ORDERS.map(cast) {
            if self.numbers.len() <= cast.len() && !casts.contains(&cast) {
                casts.push(cast);
            }
        }
        let all = casts.into_iter().map(|[strike, day, year]| Parts { strike, day, year });
        all.filter(|parts| self.allows(parts)).collect()
    }

    fn allows(&self, parts: &Parts) -> bool {
        let may_be_strike = |(_, number): (usize, Number)| {
            self.kind != Some(Kind::Future) && !matches!(number.form, Form::Day | Form::Year)
        };
        let beside_month = |place: usize| self.month.is_some_and(|(month, _)| month.abs_diff(place) == 1);
        let may_be_day = |(place, number): (usize, Number)| {
            beside_month(place) && !matches!(number.form, Form::Strike | Form::Year)
        };
        let may_be_year = |(place, number): (usize, Number)| {
            let Some((month, _)) = self.month else { return false };
            let placed = match parts.day {
                Some((day, _)) => place == day.max(month) + 1,
                None if number.form == Form::BeforeMonth => true,
                None => place == month + 1 && (number.form == Form::Year || number.whole() > Some(99)),
            };
            placed && !matches!(number.form, Form::Strike | Form::Day)
        };
        parts.strike.is_none_or(may_be_strike)
            && parts.day.is_none_or(may_be_day)
            && parts.year.is_none_or(may_be_year)
    }

    /// What the expiry may be, and whether that is doubtful. Empty if the words make no sense together.
    fn expiries(&self, parts: Parts, today: NaiveDate) -> Vec<(Option<When>, bool)> {
        let is_exact = self.position.is_none() && matches!(self.period, None | Some(Period::Weekly));
        let sure = |when: Option<When>| when.map(|when| (Some(when), false)).into_iter().collect();
        match (self.date, self.month) {
            (None, None) if self.position.is_none() && self.period.is_none() => vec![(None, false)],
            (None, None) => sure(Some(When::Relative(self.position, self.period))),
            (Some(Token::DaysAhead(days)), None) if is_exact => {
                sure(today.checked_add_days(Days::new(days)).map(When::Day))
            }
            (Some(Token::Date(first, second, year)), None) if is_exact => {
                numeric_dates(first, second, year, today)
            }
            (None, Some((_, month))) => {
                // In a tradingsymbol, `26AUG` is August 2026.
                let is_doubtful = parts.year.is_some_and(|(_, year)| year.form == Form::BeforeMonth);
                let when = self.in_month(month, parts, is_exact, today);
                when.map(|when| (Some(when), is_doubtful)).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn in_month(&self, month: u32, parts: Parts, is_exact: bool, today: NaiveDate) -> Option<When> {
        let year = match parts.year {
            Some((_, year)) => Some(full_year(year.whole()?, today)?),
            None => None,
        };
        if let Some((_, day)) = parts.day {
            return upcoming(day.whole()?, month, year, today).filter(|_| is_exact).map(When::Day);
        }
        let is_monthly =
            self.position.is_none() && matches!(self.period, None | Some(Period::Monthly | Period::Month));
        upcoming(1, month, year, today).filter(|_| is_monthly).map(When::Month)
    }
}

/// India writes the day first. Month first is doubtful, unless only that makes a date.
fn numeric_dates(first: u32, second: u32, last: Option<u32>, today: NaiveDate) -> Vec<(Option<When>, bool)> {
    let date = |day, month, year: Option<u32>| match year {
        Some(year) => upcoming(day, month, Some(full_year(year, today)?), today),
        None => upcoming(day, month, None, today),
    };
    let mut dates: Vec<_> = match last {
        Some(day) if first > 99 => date(day, second, Some(first)).into_iter().collect(),
        _ => date(first, second, last).into_iter().chain(date(second, first, last)).collect(),
    };
    dates.dedup();
    dates.into_iter().enumerate().map(|(at, date)| (Some(When::Day(date)), at > 0)).collect()
}
