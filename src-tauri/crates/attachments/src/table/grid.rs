//! Finds the cells of a block in which every line is one whole row, 64 bytes at a time and without copying them.
//! Any other block is left to the general parser.

use std::borrow::Cow;
use std::ops::Range;

use csv::ByteRecord;
use memchr::memchr;
use multiversion::multiversion;
use study::Separator;
use wide::u8x16;

use super::layout::Layout;
use super::text::{Block, delimiter};

/// A cell, with its quotes if it has any.
#[derive(Clone, Copy)]
pub struct GridCell<'a> {
    /// The block from the cell's start on, so that several bytes can be read at once whatever its length.
    pub onwards: &'a [u8],
    pub length: usize,
    pub row: usize,
}

impl<'a> GridCell<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }
}

pub struct Grid<'a> {
    bytes: &'a [u8],
    pub first_line: u64,
    pub rows: usize,
    pub width: usize,
    /// Where each cell starts, row after row, and last the block's length.
    starts: Vec<u32>,
}

impl<'a> Grid<'a> {
    pub fn split(block: &'a Block, layout: &Layout) -> Option<Self> {
        let (bytes, first_line) = (&block.bytes[..], block.first_line);
        let rows = block.line_ends;
        let width = layout.width_within(first_line, first_line + rows as u64)?;
        if block.separator == Some(Separator::Whitespace) || bytes.last() != Some(&b'\n') {
            return None;
        }
        let starts = cell_starts(bytes, delimiter(block.separator), (rows * width).min(bytes.len()));
        if starts.len() != rows * width + 1 {
            return None;
        }
        let grid = Self { bytes, first_line, rows, width, starts };
        let is_whole = |row: usize| bytes[grid.starts[(row + 1) * width] as usize - 1] == b'\n';
        let is_data = |first: GridCell| match first.bytes() {
            [b'"', inside @ .., b'"'] | inside => layout.is_data(inside, || grid.record(first.row)),
        };
        let is_regular = grid.column(0, 0..rows).all(|first| is_whole(first.row) && is_data(first));
        is_regular.then_some(grid)
    }

    #[inline(always)]
    pub fn column(&self, column: usize, rows: Range<usize>) -> impl ExactSizeIterator<Item = GridCell<'a>> {
        rows.map(move |row| self.cell(column, row))
    }

    #[inline(always)]
    pub fn cell(&self, column: usize, row: usize) -> GridCell<'a> {
        let place = row * self.width + column;
        let (next, start) = (self.starts[place + 1], self.starts[place]);
        let (onwards, length) = (&self.bytes[start as usize..], (next - start) as usize - 1);
        let has_carriage_return = column + 1 == self.width && onwards.get(length.wrapping_sub(1)) == Some(&b'\r');
        GridCell { onwards, length: length - usize::from(has_carriage_return), row }
    }

    pub fn record(&self, row: usize) -> ByteRecord {
        let cells = (0..self.width).map(|column| self.cell(column, row).bytes());
        cells.map(|cell| unescape(cell).unwrap_or(cell.into())).collect()
    }
}

/// A cell's content. `None` if its quotes are not the regular kind, which the splitting relies on.
#[inline]
pub fn unescape(cell: &[u8]) -> Option<Cow<'_, [u8]>> {
    let has_quote = |bytes| memchr(b'"', bytes).is_some();
    let [b'"', inside @ .., b'"'] = cell else { return (!has_quote(cell)).then_some(cell.into()) };
    if !has_quote(inside) {
        return Some(inside.into());
    }
    let parts: Vec<_> = std::str::from_utf8(inside).ok()?.split("\"\"").collect();
    parts.iter().all(|part| !part.contains('"')).then(|| parts.join("\"").into_bytes().into())
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn cell_starts(bytes: &[u8], delimiter: u8, expected: usize) -> Vec<u32> {
    let (chunks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut starts, mut count, mut is_quoted) = (vec![0; expected + 74], 1, false);
    for (index, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut ends = bits_of(chunk, [delimiter, b'\n']);
        let quotes = bits_of(chunk, [b'"'; 2]);
        if quotes != 0 || is_quoted {
            // Each bit becomes the parity of the quotes up to it.
            let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
            let inside = if is_quoted { !parity } else { parity };
            (ends, is_quoted) = (ends & !inside, inside >> 63 == 1);
        }
        // A block with more cells than expected is not regular.
        let Some(slots) = starts[count..].first_chunk_mut::<72>() else { break };
        count += ends.count_ones() as usize;
        // Writing too many, to be overwritten, is faster than a loop whose length the processor cannot foresee.
        for group in slots.as_chunks_mut::<12>().0 {
            for slot in group {
                *slot = index as u32 * 64 + ends.trailing_zeros() + 1;
                ends &= ends.wrapping_sub(1);
            }
            if ends == 0 {
                break;
            }
        }
    }
    starts.truncate(count);
    starts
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
