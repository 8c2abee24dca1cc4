//! The random effects of a mixed model, in the formulation of lme4 (Bates and others 2015): the effects are a lower
//! triangle, whose cells are the parameters theta, times independent standard ones.

use std::rc::Rc;

use study::Result;

use crate::design::Coding;
use crate::frame::Frame;
use crate::numerics::{Factor, Matrix, Pattern};
use crate::words::refusal;

const MOST_PARAMETERS: usize = 60;

struct Term {
    grouping: String,
    names: Vec<String>,
    levels: usize,
    /// Its first effect, and its first place in a row.
    starts: (usize, usize),
    /// Makes its columns orthonormal, so that the units of a slope do not matter to the search.
    whitening: Matrix,
}

/// One parameter: a cell of a term's triangle.
struct Cell {
    term: usize,
    row: usize,
    column: usize,
}

pub struct Structure {
    terms: Vec<Term>,
    cells: Vec<Cell>,
    /// How many effects a row meets.
    width: usize,
    /// Row after row: those effects, and their columns' values.
    effects: Vec<u32>,
    values: Vec<f64>,
    /// Row after row: where each pair of them meets in the pattern.
    slots: Vec<u32>,
    pub pattern: Pattern,
}

/// The effects of one grouping that may be correlated.
#[derive(Clone)]
pub struct Component {
    pub grouping: String,
    pub names: Vec<String>,
    pub levels: usize,
    pub covariance: Matrix,
    /// A variance is zero, or a correlation perfect.
    pub is_singular: bool,
    /// A row for each level.
    pub effects: Matrix,
}

/// The penalised least squares problem at one theta and one set of weights, factorised.
pub struct Penalised {
    structure: Rc<Structure>,
    /// As the structure's values, for the standard effects.
    loadings: Vec<f64>,
    pub weights: Vec<f64>,
    factor: Factor,
}

impl Structure {
    pub fn new(frame: &Frame) -> Result<Self> {
        let rows = frame.rows.len();
        let mut random: Vec<_> = frame.random.iter().collect();
        // Inner groupings come before outer ones, and then nesting fills in nothing.
        random.sort_by_key(|(_, grouping)| std::cmp::Reverse(grouping.levels.count));
        let (mut terms, mut cells, mut columns, mut starts) = (Vec::new(), Vec::new(), Vec::new(), (0, 0));
        for (part, grouping) in random {
            let (coding, name, levels) =
                (Coding::new(&frame.variables, part, false)?, &grouping.name, grouping.levels.count);
            let size = coding.names.len();
            // Counts have no residual variance for an effect of each row to be confused with.
            if levels < 2 || levels * size + usize::from(frame.family == study::ModelFamily::Gaussian) > rows {
                return Err(refusal(
                    format!(
                        "\"{name}\" has {levels} levels in {rows} rows, which cannot show how {size} of their effects vary."
                    ),
                    "A random effect needs several levels, and more rows in them than effects. Leave it out, or drop its slope.",
                ));
            }
            cells.extend(
                (0..size).flat_map(|column| (column..size).map(move |row| (row, column))).map(|(row, column)| Cell {
                    term: terms.len(),
                    row,
                    column,
                }),
            );
            if cells.len() > MOST_PARAMETERS {
                let message =
                    format!("The random effects have more than {MOST_PARAMETERS} variances and correlations.");
                return Err(refusal(message, "Use fewer random slopes."));
            }
            let design = coding.matrix(&frame.variables, rows);
            let gram = design.gram(&vec![1.0 / rows as f64; rows]);
            let whitening = gram.clone().cholesky().map(|it| it.whitening());
            let whitening =
                whitening.filter(|it| (0..size).all(|at| it[(at, at)].powi(2) * gram[(at, at)] < 1e14)).ok_or_else(
                    || refusal(format!("The random slopes of \"{name}\" are collinear."), "Leave one of them out."),
                )?;
            columns.push((design.times(&whitening), &grouping.levels.codes));
            terms.push(Term { grouping: name.clone(), names: coding.names, levels, starts, whitening });
            starts = (starts.0 + levels * size, starts.1 + size);
        }
        let (mut effects, mut values) = (Vec::new(), Vec::new());
        for row in 0..rows {
            for (term, (design, codes)) in terms.iter().zip(&columns) {
                let first = term.starts.0 + codes[row] as usize * design.columns;
                effects.extend(first as u32..(first + design.columns) as u32);
                values.extend((0..design.columns).map(|column| design[(row, column)]));
            }
        }
        let width = starts.1;
        let pattern = Pattern::new(starts.0, effects.chunks(width)).ok_or_else(|| {
            refusal(
                "The crossed random effects have too many levels.",
                "All but the largest may have 6,000 effects together.",
            )
        })?;
        let mut slots = Vec::new();
        for row in effects.chunks(width) {
            for (at, &first) in row.iter().enumerate() {
                slots.extend(row[at..].iter().map(|&second| pattern.slot(second as usize, first as usize) as u32));
            }
        }
        Ok(Self { terms, cells, width, effects, values, slots, pattern })
    }

    /// About how many multiplications one value of the criterion takes.
    pub fn work(&self) -> f64 {
        self.pattern.work() + 10.0 * self.slots.len() as f64
    }

    /// Theta, and its slopes, at a point of the search. The search's coordinates are logarithmic for a large variance,
    /// pass through zero, and have a curvature near 1. `information` is the sum of the rows' weights.
    pub fn theta(&self, information: f64, place: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let at = |(cell, place): (&Cell, &f64)| {
            let levels = self.terms[cell.term].levels as f64;
            let (size, stretch) = ((levels / information).sqrt(), 0.5 / levels.sqrt());
            (size * (stretch * place).sinh(), size * stretch * (stretch * place).cosh())
        };
        self.cells.iter().zip(place).map(at).unzip()
    }

    pub fn start(&self) -> Vec<f64> {
        let start =
            |cell: &Cell| f64::from(cell.row == cell.column) * 2.6 * (self.terms[cell.term].levels as f64).sqrt();
        self.cells.iter().map(start).collect()
    }

    /// A cell's row and column, as places in a row of the data.
    fn places(&self, cell: &Cell) -> (usize, usize) {
        let start = self.terms[cell.term].starts.1;
        (start + cell.row, start + cell.column)
    }

    pub fn loadings(&self, theta: &[f64]) -> Vec<f64> {
        let mut loadings = vec![0.0; self.values.len()];
        for (cell, theta) in self.cells.iter().zip(theta) {
            let (from, to) = self.places(cell);
            let rows = loadings.chunks_exact_mut(self.width).zip(self.values.chunks_exact(self.width));
            rows.for_each(|(loadings, values)| loadings[to] += theta * values[from]);
        }
        loadings
    }

    /// For each effect, the sum of the rows' values times their loadings on it.
    pub fn gathered(&self, loadings: &[f64], by_row: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.pattern.size];
        for ((effects, loadings), value) in
            self.effects.chunks_exact(self.width).zip(loadings.chunks_exact(self.width)).zip(by_row)
        {
            effects.iter().zip(loadings).for_each(|(&effect, loading)| sums[effect as usize] += loading * value);
        }
        sums
    }

    /// For each row, what these standard effects add to it.
    pub fn scattered(&self, loadings: &[f64], standard: &[f64]) -> Vec<f64> {
        let rows = self.effects.chunks_exact(self.width).zip(loadings.chunks_exact(self.width));
        rows.map(|(effects, loadings)| {
            effects.iter().zip(loadings).map(|(&at, loading)| loading * standard[at as usize]).sum()
        })
        .collect()
    }

    /// As `gathered`, with the columns' own values as loadings.
    pub fn totals(&self, by_row: &[f64]) -> Vec<f64> {
        self.gathered(&self.values, by_row)
    }

    /// Adds to each slope in theta a multiple of the slope of: some `totals`, times the triangle, times standard effects.
    pub fn add_slopes(&self, slopes: &mut [f64], factor: f64, totals: &[f64], standard: &[f64]) {
        for (slope, cell) in slopes.iter_mut().zip(&self.cells) {
            let term = &self.terms[cell.term];
            let firsts = (0..term.levels).map(|level| term.starts.0 + level * term.names.len());
            *slope +=
                factor * firsts.map(|first| totals[first + cell.row] * standard[first + cell.column]).sum::<f64>();
        }
    }

    pub fn components(&self, theta: &[f64], standard: &[f64], scale: f64) -> Vec<Component> {
        let component = |(index, term): (usize, &Term)| {
            let size = term.names.len();
            let mut triangle = Matrix::zeros(size, size);
            let cells = self.cells.iter().zip(theta).filter(|(cell, _)| cell.term == index);
            cells.for_each(|(cell, &value)| triangle[(cell.row, cell.column)] = value);
            let root = term.whitening.times(&triangle).transposed();
            let standard =
                Matrix::of(term.levels, size, &|level, column| standard[term.starts.0 + level * size + column]);
            Component {
                grouping: term.grouping.clone(),
                names: term.names.clone(),
                levels: term.levels,
                covariance: root.transposed_times(&root).scaled(scale),
                is_singular: (0..size).any(|at| triangle[(at, at)].abs() < 1e-4),
                effects: standard.times(&root),
            }
        };
        self.terms.iter().enumerate().map(component).collect()
    }
}

impl Penalised {
    pub fn new(structure: &Rc<Structure>, loadings: Vec<f64>, weights: Vec<f64>) -> Option<Self> {
        let (mut values, mut slots) = (structure.pattern.identity(), structure.slots.iter());
        for (row, weight) in loadings.chunks_exact(structure.width).zip(&weights) {
            for (at, first) in row.iter().enumerate() {
                row[at..]
                    .iter()
                    .zip(&mut slots)
                    .for_each(|(second, &slot)| values[slot as usize] += weight * first * second);
            }
        }
        Some(Self { factor: structure.pattern.factorise(values)?, structure: structure.clone(), loadings, weights })
    }

    pub fn solve(&self, by_effect: Vec<f64>) -> Vec<f64> {
        self.structure.pattern.solve(&self.factor, by_effect)
    }

    /// The standard effects that best explain some values, and what they leave of each.
    pub fn explain(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let standard =
            self.solve(self.structure.gathered(&self.loadings, &crate::numerics::products(values, &self.weights)));
        let mut left = self.structure.scattered(&self.loadings, &standard);
        left.iter_mut().zip(values).for_each(|(part, value)| *part = value - *part);
        (standard, left)
    }

    pub fn log_determinant(&self) -> f64 {
        self.structure.pattern.log_determinant(&self.factor)
    }

    /// The slopes of the log determinant in theta, and in each row's weight.
    pub fn determinant_slopes(&self) -> (Vec<f64>, Vec<f64>) {
        let structure = &*self.structure;
        let (inverse, mut slots) = (structure.pattern.inverse(&self.factor), structure.slots.iter());
        let places: Vec<_> = structure.cells.iter().map(|cell| structure.places(cell)).collect();
        let (mut slopes, mut solved) = (vec![0.0; places.len()], vec![0.0; structure.width]);
        let rows = self.loadings.chunks_exact(structure.width).zip(structure.values.chunks_exact(structure.width));
        let of_row = |((row, values), weight): ((&[f64], &[f64]), &f64)| {
            solved.fill(0.0);
            for first in 0..row.len() {
                for (second, &slot) in (first..row.len()).zip(&mut slots) {
                    solved[first] += inverse[slot as usize] * row[second];
                    solved[second] += if first == second { 0.0 } else { inverse[slot as usize] * row[first] };
                }
            }
            slopes
                .iter_mut()
                .zip(&places)
                .for_each(|(slope, &(from, to))| *slope += 2.0 * weight * values[from] * solved[to]);
            row.iter().zip(&solved).map(|(own, solved)| own * solved).sum()
        };
        let by_weight = rows.zip(&self.weights).map(of_row).collect();
        (slopes, by_weight)
    }
}
