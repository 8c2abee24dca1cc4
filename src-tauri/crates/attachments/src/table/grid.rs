//! Finds the cells of a block in which every line is one whole row, without copying them. Any other block is left
//! to the general parser.

use std::borrow::Cow;
use std::ops::Range;

use csv::ByteRecord;
use memchr::memchr;
use study::Separator;

use super::ends::cell_bounds;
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

    /// A quote inside it is still doubled.
    #[inline]
    pub fn unquoted(self) -> Self {
        match self.onwards {
            [b'"', onwards @ ..] => Self { onwards, length: self.length - 2, ..self },
            _ => self,
        }
    }

    #[inline]
    pub fn content(self) -> Cow<'a, [u8]> {
        let inside = self.unquoted().bytes();
        if inside.len() == self.length || memchr(b'"', inside).is_none() {
            return inside.into();
        }
        String::from_utf8_lossy(inside).replace("\"\"", "\"").into_bytes().into()
    }
}

pub struct Grid<'a> {
    bytes: &'a [u8],
    pub first_line: u64,
    pub rows: usize,
    pub width: usize,
    /// Where each cell starts, row after row, and last the block's length. Among spaces, also where each ends.
    bounds: Vec<u32>,
    is_among_spaces: bool,
}

impl<'a> Grid<'a> {
    pub fn split(block: &'a Block, layout: &Layout) -> Option<Self> {
        let (bytes, rows, first_line) = (&block.bytes[..], block.line_ends, block.first_line);
        let width = layout.width_within(first_line, first_line + rows as u64)?;
        let is_among_spaces = block.separator == Some(Separator::Whitespace);
        // Among spaces, a remark may follow the values.
        if bytes.last() != Some(&b'\n') || (is_among_spaces && memchr(b'#', bytes).is_some()) {
            return None;
        }
        let in_a_row = width << usize::from(is_among_spaces);
        let bounds = cell_bounds(bytes, delimiter(block.separator), (rows * in_a_row).min(bytes.len()))?;
        if bounds.len() != rows * in_a_row + 1 {
            return None;
        }
        let grid = Self { bytes, first_line, rows, width, bounds, is_among_spaces };
        let is_whole = |row: usize| {
            let [last, next] = [1, 0].map(|back| grid.bounds[(row + 1) * in_a_row - back] as usize);
            if is_among_spaces {
                bytes[last..next].contains(&b'\n')
            } else {
                bytes[next - 1] == b'\n' && !bytes[..next].ends_with(b"\r\r\n")
            }
        };
        let is_data = |first: GridCell| layout.is_data(first.unquoted().bytes(), || grid.record(first.row));
        let is_regular = grid.column(0, 0..rows).all(|first| is_whole(first.row) && is_data(first));
        is_regular.then_some(grid)
    }

    #[inline(always)]
    pub fn column(&self, column: usize, rows: Range<usize>) -> impl ExactSizeIterator<Item = GridCell<'a>> {
        rows.map(move |row| self.cell(column, row))
    }

    #[inline(always)]
    pub fn cell(&self, column: usize, row: usize) -> GridCell<'a> {
        let place = (row * self.width + column) << usize::from(self.is_among_spaces);
        let (next, start) = (self.bounds[place + 1] as usize, self.bounds[place] as usize);
        let (onwards, length) = (&self.bytes[start..], next - start - usize::from(!self.is_among_spaces));
        let has_carriage_return = column + 1 == self.width && onwards.get(length.wrapping_sub(1)) == Some(&b'\r');
        GridCell { onwards, length: length - usize::from(has_carriage_return), row }
    }

    pub fn record(&self, row: usize) -> ByteRecord {
        (0..self.width).map(|column| self.cell(column, row).content()).collect()
    }
}
