//! A sorted dictionary from text to rows, looked up exactly, by prefix or by near spelling.

use super::Rows;

/// Shorter words are a slip away from too many others.
const SHORTEST_CORRECTED: usize = 3;
const SHORTEST_WITH_TWO_SLIPS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Terms {
    text: String,
    terms: Vec<Term>,
}

#[derive(Clone)]
struct Term {
    start: u32,
    end: u32,
    rows: Rows,
}

impl Terms {
    /// Call [`Self::sorted`] after the last.
    pub fn add(&mut self, term: &str, rows: Rows) {
        let start = self.text.len() as u32;
        self.text.push_str(term);
        self.terms.push(Term { start, end: self.text.len() as u32, rows });
    }

    pub fn sorted(mut self) -> Self {
        self.terms.sort_by_cached_key(|term| &self.text[term.start as usize..term.end as usize]);
        // A copy has no spare room.
        self.clone()
    }

    fn text_of(&self, term: &Term) -> &str {
        &self.text[term.start as usize..term.end as usize]
    }

    fn onwards(&self, text: &str) -> &[Term] {
        &self.terms[self.terms.partition_point(|term| self.text_of(term) < text)..]
    }

    pub fn equal_to(&self, text: &str) -> impl Iterator<Item = Rows> {
        self.onwards(text)
            .iter()
            .take_while(move |term| self.text_of(term) == text)
            .map(|term| term.rows.clone())
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = Rows> {
        let onwards = self.onwards(prefix);
        let count = onwards.partition_point(|term| self.text_of(term).starts_with(prefix));
        onwards[..count].iter().map(|term| term.rows.clone())
    }
}

/// The distinct terms of a dictionary by length, each with an outline that rules most of them out at a glance.
#[derive(Default)]
pub(super) struct Spellings(Vec<Outline>);

#[derive(Clone, Copy)]
struct Outline {
    term: u32,
    /// One bit for each character used. Digits share bits with letters.
    characters: u32,
    len: u16,
    first: u8,
    last: u8,
}

impl Outline {
    fn of(text: &str, term: u32) -> Option<Self> {
        let bytes = text.as_bytes();
        let characters = bytes.iter().fold(0, |set, byte| set | 1 << (byte % 32));
        Some(Self { term, characters, len: bytes.len() as u16, first: *bytes.first()?, last: *bytes.last()? })
    }

    fn may_be_within(self, other: Self, slips: u16) -> bool {
        let lacks = |a: Self, b: Self| (a.characters & !b.characters).count_ones() as u16;
        (self.first == other.first || self.last == other.last)
            && lacks(self, other) <= slips
            && lacks(other, self) <= slips
    }
}

impl Spellings {
    pub fn of(terms: &Terms) -> Self {
        let mut texts: Vec<_> = (0..).zip(&terms.terms).map(|(at, term)| (terms.text_of(term), at)).collect();
        texts.dedup_by_key(|(text, _)| *text);
        let mut outlines: Vec<_> = texts.into_iter().filter_map(|(text, at)| Outline::of(text, at)).collect();
        outlines.sort_by_key(|outline| outline.len);
        Self(outlines.clone())
    }

    /// The terms that are the fewest slips away from `typed`, if any is close.
    pub fn nearest<'a>(&self, typed: &str, terms: &'a Terms) -> Vec<&'a str> {
        let Some(wanted) = Outline::of(typed, 0).filter(|_| typed.len() >= SHORTEST_CORRECTED) else {
            return Vec::new();
        };
        let most_slips = if typed.len() < SHORTEST_WITH_TWO_SLIPS { 1 } else { 2 };
        let within = |slips: u16| {
            let from = self.0.partition_point(|outline| outline.len + slips < wanted.len);
            let to = self.0.partition_point(|outline| outline.len <= wanted.len + slips);
            let plausible = self.0[from..to].iter().filter(|outline| outline.may_be_within(wanted, slips));
            let texts = plausible.map(|outline| terms.text_of(&terms.terms[outline.term as usize]));
            texts.filter(|text| strsim::osa_distance(typed, text) <= slips.into()).collect::<Vec<_>>()
        };
        (1..=most_slips).map(within).find(|texts| !texts.is_empty()).unwrap_or_default()
    }
}
