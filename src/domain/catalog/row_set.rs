//! A set of rows, one bit each, so that filters and totals cost the same for any number of matches.

use std::iter::successors;

use super::Rows;

const BLOCK: u32 = u64::BITS;

#[derive(Clone, Default)]
pub(super) struct RowSet(Vec<u64>);

impl RowSet {
    pub fn insert(&mut self, row: u32) {
        self.insert_bits(row / BLOCK, 1 << (row % BLOCK));
    }

    pub fn insert_all(&mut self, Rows { mut start, end }: Rows) {
        while start < end {
            let count = (end - start).min(BLOCK - start % BLOCK);
            self.insert_bits(start / BLOCK, (u64::MAX >> (BLOCK - count)) << (start % BLOCK));
            start += count;
        }
    }

    fn insert_bits(&mut self, block: u32, bits: u64) {
        let block = block as usize;
        if block >= self.0.len() {
            self.0.resize(block + 1, 0);
        }
        self.0[block] |= bits;
    }

    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(block, other)| *block |= other);
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(block, other)| *block &= other);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(block, other)| *block &= !other);
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(block, other)| block & other).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&block| block == 0)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|block| block.count_ones() as usize).sum()
    }

    /// The rows in order, after the first `skip`.
    pub fn iter_from(&self, mut skip: usize) -> impl Iterator<Item = u32> {
        let mut blocks = (0..).zip(&self.0).filter(|(_, bits)| **bits != 0).peekable();
        while let Some((_, bits)) = blocks.next_if(|(_, bits)| bits.count_ones() as usize <= skip) {
            skip -= bits.count_ones() as usize;
        }
        let rows_of = |(block, &bits): (u32, &u64)| {
            let remaining = successors(Some(bits), |bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            remaining.map(move |bits| block * BLOCK + bits.trailing_zeros())
        };
        blocks.flat_map(rows_of).skip(skip)
    }
}

impl FromIterator<u32> for RowSet {
    fn from_iter<I: IntoIterator<Item = u32>>(rows: I) -> Self {
        let mut set = Self::default();
        rows.into_iter().for_each(|row| set.insert(row));
        set
    }
}

impl FromIterator<Rows> for RowSet {
    fn from_iter<I: IntoIterator<Item = Rows>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|rows| set.insert_all(rows));
        set
    }
}
