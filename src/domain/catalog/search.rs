//! Ranked, paged search by symbol or name.

use std::cmp::Reverse;

use chrono::NaiveDate;

use super::query::{Query, pieces, squash};
use super::row_set::RowSet;
use super::terms::{Spellings, Terms};
use super::{Catalog, Instrument, Kind, QueryError};

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub query: &'a str,
    /// In any letter case.
    pub exchange: Option<&'a str>,
    /// Empty for every kind.
    pub kinds: &'a [Kind],
    pub offset: usize,
    pub limit: usize,
}

#[derive(Debug, Default)]
pub struct Matches<'a> {
    /// Over all pages.
    pub total: usize,
    pub rows: Vec<Instrument<'a>>,
    /// Nothing matched as typed, so these are spelt nearly the same.
    pub approximate: bool,
}

#[derive(Default)]
pub(super) struct SearchIndex {
    /// Squashed symbols of shares, indices and debt, and the names of underlyings.
    symbols: Terms,
    /// Squashed whole names of shares and indices.
    pub names: Terms,
    /// Each word of those symbols and of all names.
    words: Terms,
    /// What a misspelling is corrected to: symbols and first words of names, leaving out debt.
    headwords: Terms,
    spellings: Spellings,
    exchanges: Vec<(String, RowSet)>,
    kinds: [RowSet; Kind::ALL.len()],
    shares_and_indices: RowSet,
}

impl SearchIndex {
    pub fn of(catalog: &Catalog) -> Self {
        let mut index = Self::default();
        catalog.iter().for_each(|instrument| index.add(instrument));
        for underlying in catalog.underlyings() {
            let name = squash(underlying.name());
            index.symbols.add(&name, underlying.family.rows.clone());
            index.headwords.add(&name, underlying.family.rows.clone());
        }
        let [symbols, names, words, headwords] =
            [index.symbols, index.names, index.words, index.headwords].map(Terms::sorted);
        Self { spellings: Spellings::of(&headwords), symbols, names, words, headwords, ..index }
    }

    fn add(&mut self, instrument: Instrument<'_>) {
        let (row, kind, exchange) = (instrument.id, instrument.kind(), instrument.exchange());
        self.kinds[kind as usize].insert(row);
        match self.exchanges.iter_mut().rfind(|(known, _)| known == exchange) {
            Some((_, rows)) => rows.insert(row),
            None => self.exchanges.push((exchange.to_owned(), RowSet::from_iter([row]))),
        }
        if kind.is_derivative() {
            return;
        }
        let rows = row..row + 1;
        let symbol = squash(instrument.tradingsymbol());
        let name = instrument.name().unwrap_or_default().to_ascii_uppercase();
        self.symbols.add(&symbol, rows.clone());
        let symbol_words = pieces(instrument.tradingsymbol()).filter(|_| kind != Kind::Debt);
        symbol_words.chain(pieces(&name)).for_each(|word| self.words.add(word, rows.clone()));
        if kind != Kind::Debt {
            self.shares_and_indices.insert(row);
            self.names.add(&squash(&name), rows.clone());
            pieces(&name).take(1).chain([&*symbol]).for_each(|word| self.headwords.add(word, rows.clone()));
        }
    }

    pub fn has_exchange(&self, name: &str) -> bool {
        self.exchanges.iter().any(|(known, _)| known == name)
    }

    pub fn of_kind(&self, kind: Kind) -> &RowSet {
        &self.kinds[kind as usize]
    }

    fn on_exchanges(&self, wanted: impl Fn(&str) -> bool) -> RowSet {
        union(self.exchanges.iter().filter(|(name, _)| wanted(name)).map(|(_, rows)| rows))
    }

    /// Rows in which every typed word starts some word.
    fn with_all_words(&self, text: &str) -> RowSet {
        // The longest word matches least, so an empty result shows soonest.
        let mut typed: Vec<&str> = pieces(text).collect();
        typed.sort_unstable_by_key(|word| (Reverse(word.len()), *word));
        typed.dedup();
        let mut sets = typed.into_iter().map(|word| self.words.starting_with(word).collect::<RowSet>());
        let mut rows = sets.next().unwrap_or_default();
        while !rows.is_empty()
            && let Some(next) = sets.next()
        {
            rows.keep(&next);
        }
        rows
    }

    /// Rows spelt nearly as the whole query is, or else as its longest word is.
    fn spelt_like(&self, query: &Query) -> RowSet {
        let mut nearest = self.spellings.nearest(&query.squashed, &self.headwords);
        let words =
            pieces(&query.text).filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
        if nearest.is_empty()
            && let Some(longest) = words.max_by_key(|word| word.len()).filter(|word| **word != query.squashed)
        {
            nearest = self.spellings.nearest(longest, &self.headwords);
        }
        nearest.into_iter().flat_map(|term| self.headwords.equal_to(term)).collect()
    }
}

fn union<'a>(sets: impl Iterator<Item = &'a RowSet>) -> RowSet {
    let mut all = RowSet::default();
    sets.for_each(|set| all.add(set));
    all
}

impl Catalog {
    /// Best first: the exact symbol; contracts that fit a spoken description; shares and indices by the start
    /// of the symbol, of the name, and of any words; then derivatives and debt.
    pub fn search(&self, search: &Search<'_>, today: NaiveDate) -> Result<Matches<'_>, QueryError> {
        let queries = Query::interpretations(search.query, self)?;
        let as_typed = queries.iter().map(|query| self.search_as_typed(query, search, today));
        let respelt = queries.last().into_iter().map(|query| self.search_respelt(query, search));
        Ok(as_typed.chain(respelt).find(|matches| matches.total > 0).unwrap_or_default())
    }

    pub(super) fn search_as_typed(
        &self,
        query: &Query,
        search: &Search<'_>,
        today: NaiveDate,
    ) -> Matches<'_> {
        let index = &self.index;
        let underlyings = || self.underlyings_named(&query.squashed);
        let spots = underlyings().filter_map(|underlying| underlying.spot());
        let exact =
            self.with_symbol(&query.text).chain(self.with_squashed_symbol(&query.squashed)).chain(spots);
        let by_symbol: RowSet = index.symbols.starting_with(&query.squashed).collect();
        let by_words = index.with_all_words(&query.text);
        // Until a digit is typed, a contract's symbol starts as its underlying's name does.
        let has_digit = query.text.bytes().any(|byte| byte.is_ascii_digit());
        let contracts = if has_digit { self.with_symbol_prefix(&query.text) } else { &[] };
        let ranks = [
            exact.map(|instrument| instrument.id).collect(),
            self.described(query, today),
            by_symbol.intersection(&index.shares_and_indices),
            index.names.starting_with(&query.squashed).collect(),
            by_words.intersection(&index.shares_and_indices),
            underlyings().map(|underlying| underlying.family.rows.clone()).collect(),
            by_symbol,
            contracts.iter().copied().collect(),
            by_words,
        ];
        self.page(ranks, query, search)
    }

    pub(super) fn search_respelt(&self, query: &Query, search: &Search<'_>) -> Matches<'_> {
        Matches { approximate: true, ..self.page([self.index.spelt_like(query)], query, search) }
    }

    /// Shares, indices and debt whose symbol differs from the text only in spaces and punctuation.
    pub(super) fn with_squashed_symbol(&self, squashed: &str) -> impl Iterator<Item = Instrument<'_>> {
        let firsts = self.index.symbols.equal_to(squashed).map(|rows| self.at(rows.start));
        firsts.filter(|instrument| !instrument.kind().is_derivative())
    }

    /// A row counts once, at its best rank.
    fn page(
        &self,
        ranks: impl IntoIterator<Item = RowSet>,
        query: &Query,
        search: &Search<'_>,
    ) -> Matches<'_> {
        let mut matches = Matches::default();
        let mut unseen = None;
        for mut rank in ranks.into_iter().filter(|rank| !rank.is_empty()) {
            let unseen = unseen.get_or_insert_with(|| self.allowed(query, search));
            rank.keep(unseen);
            unseen.remove(&rank);
            let on_page = rank.iter_from(search.offset.saturating_sub(matches.total));
            matches.rows.extend(on_page.take(search.limit - matches.rows.len()).map(|row| self.at(row)));
            matches.total += rank.len();
        }
        matches
    }

    fn allowed(&self, query: &Query, search: &Search<'_>) -> RowSet {
        let is_wanted =
            |name: &str| search.exchange.is_none_or(|only| only.trim().eq_ignore_ascii_case(name));
        let mut rows = self.index.on_exchanges(|name| is_wanted(name) && query.allows(name));
        if !search.kinds.is_empty() {
            rows.keep(&union(search.kinds.iter().map(|&kind| self.index.of_kind(kind))));
        }
        rows
    }
}
