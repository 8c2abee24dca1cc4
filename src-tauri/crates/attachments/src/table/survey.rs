//! One pass over all rows, in bounded memory, that tallies each column and keeps a few rows to look at.

use csv::ByteRecord;
use rayon::prelude::*;

use super::cell::{CellReader, trim};
use super::layout::Layout;
use super::markers::{Hits, Markers};
use super::problem::Parsed;
use super::rows::Skipped;
use super::source::{Batch, FEWEST_BATCH_ROWS, Row, Source, check_width};
use super::tally::Tally;

const PREVIEW_ROWS: usize = 5;
/// Totals and footnotes are looked for in the rows that start in the last lines.
const TAIL_LINES: u64 = 12;
const SAMPLE_ROWS: usize = 5000;
const SAMPLE_BYTES: usize = 8 << 20;
/// Different values are counted up to this many in all columns together, and a tenth of it in one.
const DISTINCT_VALUES: usize = 1_000_000;
/// The tallies of more columns than this do not stay in the processor's cache from one row to the next.
const WIDE: usize = 1000;

#[derive(Default)]
pub struct Survey {
    pub rows: u64,
    pub columns: Vec<Tally>,
    pub skipped: Skipped,
    pub hits: Hits,
    pub first: Vec<Row>,
    /// As they are written. In the other rows, marked cells are empty.
    pub last: Vec<Row>,
    /// Every row of a short table, and of a long one those whose line number hashes low.
    pub sample: Vec<Row>,
    /// The sample holds one row in two to this power.
    thinning: u32,
    sample_bytes: usize,
}

pub fn survey(source: &Source, layout: &Layout, markers: &Markers) -> Parsed<Survey> {
    let mut survey = Survey::default();
    survey.columns.resize_with(layout.named_width(), Tally::default);
    let merge = |survey: &mut Survey, later| {
        survey.merge(later);
        Ok(())
    };
    source.fold(&mut survey, |earlier, batch| Survey::of(batch, earlier, layout, markers), merge)?;
    Ok(survey)
}

impl Survey {
    /// `None` for a table that is too long to be kept whole.
    pub fn all_rows(&self) -> Option<&[Row]> {
        (self.thinning == 0).then_some(&self.sample)
    }

    fn of(batch: &Batch, earlier: &Survey, layout: &Layout, markers: &Markers) -> Parsed<Self> {
        let mut survey = Self { thinning: earlier.thinning, ..Self::default() };
        let (mut reader, nothing, last_line) = (CellReader::default(), Tally::default(), batch.last_filled_line());
        let (mut spare, mut waiting) = (ByteRecord::new(), Vec::new());
        survey.skipped = layout.rows.each_data_row(batch, |line, written| {
            check_width(written.len())?;
            if line + TAIL_LINES > last_line {
                survey.last.push(Row { line, cells: written.iter().collect() });
            }
            let cells = markers.apply(written, &mut spare, &mut survey.hits);
            let known = survey.columns.len();
            survey.columns.extend((known..cells.len()).map(|index| Tally::new(layout.is_verbatim(index))));
            if earlier.columns.len() > WIDE {
                waiting.push(Row { line, cells: cells.iter().collect() });
                if waiting.len() > 2 * FEWEST_BATCH_ROWS {
                    tally_by_column(&mut survey.columns, &std::mem::take(&mut waiting), earlier);
                }
            } else {
                for (index, (cell, tally)) in cells.iter().zip(&mut survey.columns).enumerate() {
                    tally.add(line, trim(cell), &mut reader, earlier.columns.get(index).unwrap_or(&nothing));
                }
            }
            survey.keep(line, earlier, cells);
            Ok(())
        })?;
        if !waiting.is_empty() {
            tally_by_column(&mut survey.columns, &waiting, earlier);
        }
        Ok(survey)
    }

    fn keep(&mut self, line: u64, earlier: &Survey, cells: &ByteRecord) {
        // A clone would copy the parser's whole buffer.
        let cells = || cells.iter().collect();
        self.rows += 1;
        if earlier.first.len() + self.first.len() < PREVIEW_ROWS {
            self.first.push(Row { line, cells: cells() });
        }
        if is_sampled(line, self.thinning) {
            let row = Row { line, cells: cells() };
            self.sample_bytes += size_of_row(&row);
            self.sample.push(row);
            if self.sample_is_too_large() {
                self.thin();
            }
        }
    }

    fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.skipped.merge(later.skipped);
        later.hits.into_iter().for_each(|(marker, count)| *self.hits.entry(marker).or_default() += count);
        self.columns.resize_with(self.columns.len().max(later.columns.len()), Tally::default);
        let most_distinct = DISTINCT_VALUES / self.columns.len().max(10);
        let pairs = self.columns.par_iter_mut().zip(later.columns).with_min_len(WIDE);
        pairs.for_each(|(tally, later)| tally.merge(later, most_distinct));
        self.first.extend(later.first);
        self.first.truncate(PREVIEW_ROWS);
        self.last.extend(later.last);
        self.last.drain(..self.last.len().saturating_sub(TAIL_LINES as usize));
        self.sample_bytes += later.sample_bytes;
        self.sample.extend(later.sample);
        if later.thinning != self.thinning || self.sample_is_too_large() {
            self.thinning = self.thinning.max(later.thinning);
            self.thin();
        }
    }

    fn thin(&mut self) {
        loop {
            let thinning = self.thinning;
            self.sample.retain(|row| is_sampled(row.line, thinning));
            self.sample_bytes = self.sample.iter().map(size_of_row).sum();
            if !self.sample_is_too_large() {
                return;
            }
            self.thinning += 1;
        }
    }

    fn sample_is_too_large(&self) -> bool {
        self.sample.len() > SAMPLE_ROWS || self.sample_bytes > SAMPLE_BYTES
    }
}

fn tally_by_column(columns: &mut [Tally], rows: &[Row], earlier: &Survey) {
    let nothing = Tally::default();
    columns.par_iter_mut().enumerate().for_each_init(CellReader::default, |reader, (index, tally)| {
        let earlier = earlier.columns.get(index).unwrap_or(&nothing);
        tally.reserve(rows.len(), earlier);
        for (line, cell) in rows.iter().filter_map(|row| Some((row.line, row.cells.get(index)?))) {
            tally.add(line, trim(cell), reader, earlier);
        }
    });
}

fn size_of_row(row: &Row) -> usize {
    row.cells.as_slice().len() + size_of::<usize>() * row.cells.len()
}

/// A fixed stride could fall in step with the data's own period.
#[inline]
fn is_sampled(line: u64, thinning: u32) -> bool {
    line.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= thinning
}
