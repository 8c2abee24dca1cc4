//! Seeded random numbers. Only the ChaCha stream comes from a library, so an upgrade cannot move a split.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Many draws below a small bound, such as a few hundred, several from each number of the stream.
    pub fn fill_below(&mut self, draws: &mut [usize], bound: usize) {
        for chunk in draws.chunks_mut(5) {
            let mut fraction = self.0.next_u64();
            for draw in chunk {
                let product = u128::from(fraction) * bound as u128;
                (*draw, fraction) = ((product >> 64) as usize, product as u64);
            }
        }
    }

    /// Strictly between 0 and 1.
    pub fn uniform(&mut self) -> f64 {
        ((self.0.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
