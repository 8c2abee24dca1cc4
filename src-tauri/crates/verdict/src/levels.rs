//! The distinct values of a list, and what can be told from them alone.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

/// Values numbered from 0 in order of first appearance.
#[derive(Debug, Clone, PartialEq)]
pub struct Levels {
    pub codes: Vec<u32>,
    pub count: usize,
}

impl Levels {
    pub fn of<Key: Hash + Eq>(keys: impl IntoIterator<Item = Key>) -> Self {
        let mut seen = HashMap::default();
        let code = |key| {
            let next = seen.len() as u32;
            *seen.entry(key).or_insert(next)
        };
        let codes = keys.into_iter().map(code).collect();
        Self { codes, count: seen.len() }
    }

    /// As `of`, for the keys of so many positions. It holds no key, and so takes a fifth of the memory where most differ.
    pub fn by<Key: Hash + Eq>(positions: usize, key: impl Fn(usize) -> Key) -> Self {
        let (hasher, mut firsts) = (FixedState::default(), HashTable::<u32>::with_capacity(positions));
        let mut codes = Vec::with_capacity(positions);
        // With the hashes at hand, the processor waits for several of the table's lines at once.
        const AHEAD: usize = 256;
        let (hash, mut hashes) = (|position: usize| hasher.hash_one(key(position)), Vec::with_capacity(AHEAD));
        for start in (0..positions).step_by(AHEAD) {
            hashes.extend((start..positions.min(start + AHEAD)).map(hash));
            for (position, own) in (start..).zip(hashes.drain(..)) {
                let (is_same, next) = (|&first: &u32| key(first as usize) == key(position), firsts.len() as u32);
                let first = *firsts.entry(own, is_same, |&first| hash(first as usize)).or_insert(position as u32).get();
                codes.push(codes.get(first as usize).copied().unwrap_or(next));
            }
        }
        Self { codes, count: firsts.len() }
    }

    /// Each position is a level of its own.
    pub fn distinct(positions: usize) -> Self {
        Self { codes: (0..positions as u32).collect(), count: positions }
    }

    pub fn crossed(&self, other: &Self) -> Self {
        Self::by(self.codes.len().min(other.codes.len()), |at| (self.codes[at], other.codes[at]))
    }

    /// Positions that share a level of either share one of the result.
    pub fn joined(&self, other: &Self) -> Self {
        let firsts = other.firsts();
        let links = self.codes.iter().zip(&other.codes);
        let links = links.map(|(&own, &other)| (own as usize, self.codes[firsts[other as usize]] as usize));
        let joined = Self::linked(self.count, links);
        Self::of(self.codes.iter().map(|&code| joined.codes[code as usize]))
    }

    /// A level for each set of positions that the links connect.
    pub fn linked(positions: usize, links: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut parents: Vec<usize> = (0..positions).collect();
        let root = |parents: &mut [usize], mut position: usize| {
            while parents[position] != position {
                parents[position] = parents[parents[position]];
                position = parents[position];
            }
            position
        };
        for (one, other) in links {
            let (one, other) = (root(&mut parents, one), root(&mut parents, other));
            parents[one] = other;
        }
        Self::of((0..positions).map(|position| root(&mut parents, position)))
    }

    /// Whether each of its levels lies within one of the other's.
    pub fn is_within(&self, other: &Self) -> bool {
        self.crossed(other).count == self.count
    }

    /// A level for each stretch of equal neighbours.
    pub fn runs(&self) -> Self {
        let stretches = self.codes.chunk_by(|a, b| a == b).enumerate();
        Self::of(stretches.flat_map(|(index, stretch)| std::iter::repeat_n(index, stretch.len())))
    }

    /// The levels at some of the positions, numbered anew.
    pub fn at(&self, positions: &[usize]) -> Self {
        Self::of(positions.iter().map(|&position| self.codes[position]))
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.count];
        self.codes.iter().for_each(|&code| sizes[code as usize] += 1);
        sizes
    }

    /// The position at which each level first appears.
    pub fn firsts(&self) -> Vec<usize> {
        let mut firsts = Vec::with_capacity(self.count);
        for (position, &code) in self.codes.iter().enumerate() {
            if code as usize == firsts.len() {
                firsts.push(position);
            }
        }
        firsts
    }

    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        self.codes.iter().zip(values).for_each(|(&code, value)| sums[code as usize] += value);
        sums.iter().zip(self.sizes()).map(|(sum, size)| sum / size as f64).collect()
    }

    /// Each value less the mean of its level.
    pub fn centred(&self, values: &[f64]) -> Vec<f64> {
        let means = self.means(values);
        self.codes.iter().zip(values).map(|(&code, value)| value - means[code as usize]).collect()
    }

    /// The share of positions whose level occurs more than once.
    pub fn repeated_share(&self) -> f64 {
        self.sizes().into_iter().filter(|&size| size > 1).sum::<usize>() as f64 / self.codes.len().max(1) as f64
    }
}
