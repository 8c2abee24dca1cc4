//! Exact tests of counts. Where there are too many tables to list, they are drawn at random.

use statrs::function::factorial::{ln_binomial, ln_factorial};
use study::Result;
use verdict::Random;

use crate::numerics::chance::no_likelier;
use crate::numerics::{Matrix, draw};
use crate::words::{MayGoOn, refusal};

const MOST_STEPS: usize = 20_000_000;
/// The cases that all the drawn tables may hold together.
const MOST_DRAWS: f64 = 2e8;

pub struct Exact {
    pub p: f64,
    /// How many tables were drawn, unless all were listed.
    pub drawn: Option<usize>,
}

pub fn binomial(successes: f64, trials: f64, share: f64) -> f64 {
    let chance = |count: u64| {
        (ln_binomial(trials as u64, count) + count as f64 * share.ln() + (trials - count as f64) * (-share).ln_1p())
            .exp()
    };
    no_likelier(&(0..=trials as u64).map(chance).collect::<Vec<_>>(), successes as usize)
}

/// The logarithm of a table's chance, less a constant. `tilts` are those of its rows' shares, if these are given.
fn weight(counts: &[f64], tilts: &[f64]) -> f64 {
    counts.iter().zip(tilts.iter().cycle()).map(|(&count, tilt)| count * tilt - ln_factorial(count as u64)).sum()
}

/// Goes through the tables cell by cell, down each column.
struct Listing<'a> {
    tilts: &'a [f64],
    /// What each row and each column has still to get.
    rows: Vec<u64>,
    columns: Vec<u64>,
    observed: f64,
    /// Relative to the observed table's: the chance of those that are no likelier, and of all.
    sums: [f64; 2],
    steps: usize,
}

impl Listing<'_> {
    fn fill(&mut self, cell: usize, so_far: f64) {
        let (row, column) = (cell % self.rows.len(), cell / self.rows.len());
        self.steps += 1;
        if column == self.columns.len() {
            let relative = (so_far - self.observed).exp();
            self.sums = [self.sums[0] + if relative <= 1.0 + 1e-7 { relative } else { 0.0 }, self.sums[1] + relative];
            return;
        }
        let least = self.columns[column].saturating_sub(self.rows[row + 1..].iter().sum());
        for count in least..=self.rows[row].min(self.columns[column]) {
            if self.steps > MOST_STEPS {
                return;
            }
            (self.rows[row], self.columns[column]) = (self.rows[row] - count, self.columns[column] - count);
            self.fill(cell + 1, so_far + count as f64 * self.tilts[row] - ln_factorial(count));
            (self.rows[row], self.columns[column]) = (self.rows[row] + count, self.columns[column] + count);
        }
    }
}

/// Fisher's test of a table of any shape or, with its rows' `shares`, the multinomial test of one column.
pub fn of_table(counts: &Matrix, shares: Option<&[f64]>, may_go_on: MayGoOn) -> Result<Exact> {
    let (total, tilts) = (
        counts.cells.iter().sum::<f64>(),
        shares.map_or(vec![0.0; counts.rows], |it| it.iter().map(|share| share.ln()).collect()),
    );
    let columns: Vec<u64> = counts.each_column().map(|column| column.iter().sum::<f64>() as u64).collect();
    let rows: Vec<u64> =
        (0..counts.rows).map(|row| shares.map_or(counts.row(row).iter().sum(), |_| total) as u64).collect();
    let observed = weight(&counts.cells, &tilts);
    let mut listing =
        Listing { tilts: &tilts, rows: rows.clone(), columns: columns.clone(), observed, sums: [0.0; 2], steps: 0 };
    if counts.cells.len() <= 200 {
        listing.fill(0, 0.0);
        if listing.steps <= MOST_STEPS {
            return Ok(Exact { p: listing.sums[0] / listing.sums[1], drawn: None });
        }
    }
    let tables = (MOST_DRAWS / (total + counts.cells.len() as f64)).min(99_999.0) as usize;
    if tables < 199 {
        return Err(refusal(
            "The table holds too many cases for an exact test.",
            "Merge the rare levels, and use chi_squared.",
        ));
    }
    let mut cases: Vec<usize> = rows
        .iter()
        .enumerate()
        .flat_map(|(row, &count)| std::iter::repeat_n(row, count as usize))
        .take(total as usize)
        .collect();
    let (mut random, mut rarer) = (Random::new(0), 0);
    for _ in 0..tables {
        may_go_on()?;
        match shares {
            Some(shares) => cases.fill_with(|| draw::class(&mut random, shares)),
            None => random.shuffle(&mut cases),
        }
        let (mut drawn, mut cases) = (Matrix::zeros(counts.rows, counts.columns), cases.iter());
        for (column, &count) in columns.iter().enumerate() {
            cases.by_ref().take(count as usize).for_each(|&row| drawn[(row, column)] += 1.0);
        }
        rarer += usize::from(weight(&drawn.cells, &tilts) <= observed + 1e-7);
    }
    Ok(Exact { p: (rarer + 1) as f64 / (tables + 1) as f64, drawn: Some(tables) })
}
