//! Turns what a trader types into exactly one instrument, or says why not and offers candidates.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::query::{Query, is_isin, pieces, squash};
use super::spoken::Spoken;
use super::underlying::index_symbol;
use super::{Catalog, Instrument, QueryError, Search, exchange};

pub const MAX_CANDIDATES: usize = 10;

#[derive(Debug, PartialEq)]
pub enum Resolution<'a> {
    One(Instrument<'a>),
    /// At most [`MAX_CANDIDATES`], the likeliest first, and perhaps none. Even a lone candidate is only an offer.
    Candidates {
        reason: Reason,
        list: Vec<Instrument<'a>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Ambiguous,
    PartialMatch,
    SimilarSpelling,
    OtherExchange,
    UnclearWords,
    TypeNotGiven,
    StrikeNotGiven,
    ExpiryNotGiven,
    NoSuchStrike,
    NoSuchExpiry,
    Expired,
    Isin,
    NotFound,
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Ambiguous => "The query fits more than one instrument.",
            Self::PartialMatch => "The query is only part of a symbol or name.",
            Self::SimilarSpelling => "Nothing is spelt that way; these are close.",
            Self::OtherExchange => "It is not listed on the exchange named.",
            Self::UnclearWords => "Some words were not understood, or contradict each other.",
            Self::TypeNotGiven => "The query does not say call, put or future.",
            Self::StrikeNotGiven => "The query does not give a strike.",
            Self::ExpiryNotGiven => "The query does not give an expiry.",
            Self::NoSuchStrike => "That strike is not listed; these are the nearest.",
            Self::NoSuchExpiry => "No such contract expires then.",
            Self::Expired => "That contract has expired.",
            Self::Isin => {
                "The broker's instrument list has no ISINs, so this may well be listed: give the company's name or \
                 symbol. Only resolve_symbol and search_instruments take an ISIN, and only of a share that the user \
                 holds."
            }
            Self::NotFound => "No instrument matches.",
        }
    }

    pub(super) fn offer<'a>(self, candidates: impl IntoIterator<Item = Instrument<'a>>) -> Resolution<'a> {
        let mut list = Vec::new();
        let mut candidates = candidates.into_iter();
        while list.len() < MAX_CANDIDATES
            && let Some(candidate) = candidates.next()
        {
            if !list.iter().any(|&earlier| earlier == candidate || gives_way(candidate, earlier)) {
                list.push(candidate);
            }
        }
        Resolution::Candidates { reason: self, list }
    }
}

impl<'a> Resolution<'a> {
    pub fn one(&self) -> Option<Instrument<'a>> {
        match self {
            Self::One(instrument) => Some(*instrument),
            Self::Candidates { .. } => None,
        }
    }

    pub(super) fn into_list(self) -> Vec<Instrument<'a>> {
        match self {
            Self::One(instrument) => vec![instrument],
            Self::Candidates { list, .. } => list,
        }
    }
}

impl Catalog {
    /// Picks an instrument only if every word of the query is accounted for and nothing else fits as well.
    /// The one preference is between exchanges that list the same symbol, such as NSE over BSE.
    pub fn resolve(&self, query: &str, today: NaiveDate) -> Result<Resolution<'_>, QueryError> {
        let queries = Query::interpretations(query, self)?;
        // Letter case is lost from here on, and may be all that tells two keys apart.
        if let Some(exact) = self.get(query) {
            return Ok(if exact.has_expired(today) {
                Reason::Expired.offer([])
            } else {
                Resolution::One(exact)
            });
        }
        let named = queries.iter().find_map(|query| self.named(query, today));
        if named.is_none() && is_isin(query) {
            return Ok(Reason::Isin.offer([]));
        }
        let understood = |query| Spoken::parse(query, self, today).filter(|spoken| spoken.is_clear);
        let spoken = || queries.iter().find_map(understood).map(|spoken| spoken.resolve(today));
        Ok(named.or_else(spoken).unwrap_or_else(|| self.suggest(&queries, today)))
    }

    /// By tradingsymbol, by an index's or underlying's other names, or by a company's whole name.
    fn named(&self, query: &Query, today: NaiveDate) -> Option<Resolution<'_>> {
        let (text, squashed) = (query.text.as_str(), query.squashed.as_str());
        let spots = || self.underlyings_named(squashed).filter_map(|underlying| underlying.spot());
        let resolution = pick(self.with_symbol(text), query)
            .or_else(|| pick(self.with_squashed_symbol(squashed), query))
            .or_else(|| pick(self.with_symbol(index_symbol(squashed)?), query))
            .or_else(|| self.by_company_name(query))
            .or_else(|| pick(spots(), query))?;
        let Some(instrument) = resolution.one() else { return Some(resolution) };
        if instrument.has_expired(today) {
            return Some(Reason::Expired.offer([]));
        }
        // `SILVER` is a fund on NSE and a metal on MCX.
        let namesake =
            self.underlyings_named(squashed).find(|one| !one.is_equity() && query.exchange.is_none());
        Some(match namesake {
            Some(commodity) => {
                Reason::Ambiguous.offer([instrument].into_iter().chain(commodity.futures(today)))
            }
            None => resolution,
        })
    }

    /// A whole name settles it only if no other company's name begins the same way.
    fn by_company_name(&self, query: &Query) -> Option<Resolution<'_>> {
        let names = &self.index.names;
        let whole = names.equal_to(&query.squashed).any(|rows| query.allows(self.at(rows.start).exchange()));
        whole.then(|| pick(names.starting_with(&query.squashed).map(|rows| self.at(rows.start)), query))?
    }

    fn suggest(&self, queries: &[Query], today: NaiveDate) -> Resolution<'_> {
        // Twice as many, since most shares are on two exchanges and are offered once.
        let page = Search { query: "", exchange: None, kinds: &[], offset: 0, limit: 2 * MAX_CANDIDATES };
        let offer = |reason: Reason, list: Vec<_>| (!list.is_empty()).then(|| reason.offer(list));
        let partial = |query| offer(Reason::PartialMatch, self.search_as_typed(query, &page, today).rows);
        let last = queries.last().expect("a query has an interpretation");
        let anywhere = Query { exchange: None, text: last.text.clone(), squashed: last.squashed.clone() };
        let elsewhere = || {
            last.exchange.as_ref()?;
            offer(Reason::OtherExchange, self.search_as_typed(&anywhere, &page, today).rows)
        };
        (queries.iter().find_map(partial))
            .or_else(elsewhere)
            .or_else(|| offer(Reason::UnclearWords, self.despite_unclear_words(&anywhere, today)))
            .or_else(|| offer(Reason::SimilarSpelling, self.search_respelt(&anywhere, &page).rows))
            .or_else(|| offer(Reason::SimilarSpelling, self.with_longest_shared_start(&anywhere.text)))
            .unwrap_or_else(|| Reason::NotFound.offer([]))
    }

    /// What the rest of the query would mean without the words that were not understood.
    fn despite_unclear_words(&self, query: &Query, today: NaiveDate) -> Vec<Instrument<'_>> {
        let spoken = Spoken::parse(query, self, today).map(|spoken| spoken.resolve(today).into_list());
        spoken.filter(|list| !list.is_empty()).unwrap_or_else(|| {
            let words = query.text.split([' ', ':']).chain(pieces(&query.text).take(1));
            let symbols = words.map(|word| index_symbol(&squash(word)).unwrap_or(word));
            symbols.flat_map(|symbol| self.with_symbol(symbol)).collect()
        })
    }

    /// For a contract's symbol that is not listed: its neighbours, if they share its underlying and year.
    fn with_longest_shared_start(&self, symbol: &str) -> Vec<Instrument<'_>> {
        let Some(stem) = symbol.find(|character: char| character.is_ascii_digit()).filter(|&at| at > 0)
        else {
            return Vec::new();
        };
        let starts = (stem + 1..symbol.len()).rev().filter_map(|len| symbol.get(..len));
        let shared = starts.map(|start| self.with_symbol_prefix(start)).find(|rows| !rows.is_empty());
        shared.unwrap_or_default().iter().take(MAX_CANDIDATES).map(|&row| self.at(row)).collect()
    }
}

/// One instrument, if all others that fit the query's exchange give way to it.
fn pick<'a>(found: impl Iterator<Item = Instrument<'a>>, query: &Query) -> Option<Resolution<'a>> {
    let mut found: Vec<_> = found.filter(|one| query.allows(one.exchange())).take(MAX_CANDIDATES).collect();
    found.sort_by_key(|one| exchange::rank(one.exchange()));
    let (&first, others) = found.split_first()?;
    let is_alone = others.iter().all(|&other| gives_way(other, first));
    Some(if is_alone { Resolution::One(first) } else { Reason::Ambiguous.offer(found) })
}

/// Whether `other` is the same symbol on a preferred exchange.
fn gives_way(one: Instrument<'_>, other: Instrument<'_>) -> bool {
    one.tradingsymbol() == other.tradingsymbol()
        && exchange::rank(one.exchange()) > exchange::rank(other.exchange())
}
