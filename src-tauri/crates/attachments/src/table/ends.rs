//! Finds where cells end, 64 bytes at a time, for as long as the quotes are regular: each pair encloses a whole cell
//! on one line, and a quote inside it is doubled.

use multiversion::multiversion;
use wide::u8x16;

/// As many bounds as a chunk of numbers usually has.
const WRITTEN_AT_ONCE: usize = 12;
const MOST_WRITTEN: usize = 64usize.next_multiple_of(WRITTEN_AT_ONCE);

struct Follower {
    delimiter: u8,
    is_quoted: bool,
    /// Of the byte before the chunk.
    is_after_end: bool,
    is_after_closing: bool,
}

impl Follower {
    fn new(delimiter: u8) -> Self {
        Self { delimiter, is_quoted: false, is_after_end: true, is_after_closing: false }
    }

    /// A bit for each delimiter and line end outside quotes. `None` at irregular quotes.
    #[inline(always)]
    fn ends(&mut self, chunk: &[u8; 64]) -> Option<u64> {
        let (quotes, mut ends) = (bits_of(chunk, [b'"'; 2]), bits_of(chunk, [self.delimiter, b'\n']));
        if (quotes != 0) | self.is_quoted | self.is_after_closing {
            // Each bit becomes the parity of the quotes up to it.
            let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
            let inside = if self.is_quoted { !parity } else { parity };
            let (opening, closing) = (quotes & inside, quotes & !inside);
            ends &= !inside;
            let after_end = ends << 1 | u64::from(self.is_after_end);
            let after_closing = closing << 1 | u64::from(self.is_after_closing);
            let opens_inside_a_cell = opening & !(after_end | after_closing);
            let closes_inside_a_cell = after_closing & !(ends | opening | bits_of(chunk, [b'\r'; 2]));
            if opens_inside_a_cell | closes_inside_a_cell | (bits_of(chunk, [b'\n'; 2]) & inside) != 0 {
                return None;
            }
            (self.is_quoted, self.is_after_closing) = (inside >> 63 == 1, closing >> 63 == 1);
        }
        self.is_after_end = ends >> 63 == 1;
        Some(ends)
    }
}

/// How many bytes, at least, come before the first irregular quote.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub fn regular_length(bytes: &[u8], delimiter: u8) -> usize {
    let (mut follower, mut length) = (Follower::new(delimiter), 0);
    for chunk in bytes.as_chunks().0 {
        if follower.ends(chunk).is_none() {
            break;
        }
        length += chunk.len();
    }
    length
}

/// Where each cell starts, among spaces also where it ends, and last the length of `bytes`, which end with a line.
/// `None` at irregular quotes, or far more bounds than `expected`.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub fn cell_bounds(bytes: &[u8], delimiter: u8, expected: usize) -> Option<Vec<u32>> {
    let is_among_spaces = delimiter == b' ';
    let (chunks, rest) = bytes.as_chunks::<64>();
    let mut last = [if is_among_spaces { b' ' } else { 0 }; 64];
    last[..rest.len()].copy_from_slice(rest);
    // A cell starts one past the end of another.
    let past = u32::from(!is_among_spaces);
    let (mut bounds, mut count) = (vec![0; expected + 2 + MOST_WRITTEN], past as usize);
    let (mut follower, mut gap_before) = (Follower::new(delimiter), 1);
    for (index, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut marks = follower.ends(chunk)?;
        if is_among_spaces {
            let gaps = marks | bits_of(chunk, [b'\r'; 2]);
            (marks, gap_before) = (gaps ^ (gaps << 1 | gap_before), gaps >> 63);
        }
        let slots = bounds[count..].first_chunk_mut::<MOST_WRITTEN>()?;
        count += marks.count_ones() as usize;
        // Writing too many, to be overwritten, is faster than a loop whose length the processor cannot foresee.
        for group in slots.as_chunks_mut::<WRITTEN_AT_ONCE>().0 {
            for slot in group {
                *slot = index as u32 * 64 + past + marks.trailing_zeros();
                marks &= marks.wrapping_sub(1);
            }
            if marks == 0 {
                break;
            }
        }
    }
    bounds.truncate(count);
    bounds.extend(is_among_spaces.then_some(bytes.len() as u32));
    Some(bounds)
}

/// A bit for each byte that is one of the two.
#[inline(always)]
fn bits_of(chunk: &[u8; 64], wanted: [u8; 2]) -> u64 {
    let ([first, second], mut bits) = (wanted.map(u8x16::splat), 0);
    for (index, &part) in chunk.as_chunks::<16>().0.iter().enumerate() {
        let part = u8x16::from_array(part);
        bits |= u64::from((part.simd_eq(first) | part.simd_eq(second)).to_bitmask()) << (16 * index);
    }
    bits
}
