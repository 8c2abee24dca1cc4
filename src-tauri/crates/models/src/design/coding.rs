//! Which columns each term makes, and their names: R's treatment coding.

use std::ops::Range;

use study::Result;

use crate::frame::{Part, Variable};
use crate::numerics::{Matrix, Wide};
use crate::words::refusal;

const MOST_COLUMNS: usize = 1000;

/// A term's columns. Its first variable changes fastest along them.
pub struct Block {
    pub name: String,
    pub variables: Vec<usize>,
    /// For each variable: 1 if its reference level has no column, else 0.
    skipped: Vec<usize>,
    pub columns: Range<usize>,
}

pub struct Coding {
    /// Whether the first column is of ones.
    pub intercept: bool,
    pub blocks: Vec<Block>,
    pub names: Vec<String>,
}

impl Coding {
    /// With `has_baseline`, thresholds or a baseline hazard stand in for the intercept.
    pub fn new(variables: &[Variable], part: &Part, has_baseline: bool) -> Result<Self> {
        let intercept = part.intercept && !has_baseline;
        let mut coding =
            Self { intercept, blocks: Vec::new(), names: Vec::from_iter(intercept.then(|| "(Intercept)".into())) };
        let mut spans_constant = part.intercept || has_baseline;
        for (at, term) in part.terms.iter().enumerate() {
            // A factor leaves its reference out if the term without it is there already.
            let mut skips = |&own: &usize| {
                let holds_rest = |other: &Vec<usize>| term.iter().all(|it| *it == own || other.contains(it));
                variables[own].is_factor()
                    && (term.len() == 1 || part.terms[..at].iter().any(holds_rest))
                    && std::mem::replace(&mut spans_constant, true)
            };
            let skipped: Vec<usize> = term.iter().map(|own| usize::from(skips(own))).collect();
            let name = term.iter().map(|&it| variables[it].name.as_str()).collect::<Vec<_>>().join(":");
            if let Some(single) = term.iter().map(|&it| &variables[it]).find(|it| it.levels().len() == 1) {
                let message = format!("{} has only one level in the rows that have every value.", single.name);
                return Err(refusal(message, "Leave it out of the formula."));
            }
            let widths = term.iter().zip(&skipped).map(|(&it, skipped)| variables[it].width - skipped);
            let start = coding.names.len();
            let end = widths.fold(1, usize::saturating_mul).saturating_add(start);
            if end > MOST_COLUMNS {
                return Err(refusal(
                    format!("With {name}, the model has more than {MOST_COLUMNS} coefficients."),
                    "Make a label with many values a random effect, as in (1 | subject). A quantity must hold only numbers.",
                ));
            }
            let block = Block { name, variables: term.clone(), skipped, columns: start..end };
            for column in block.columns.clone() {
                let parts = block.parts(variables, column).into_iter().zip(term);
                coding.names.push(parts.map(|(own, &it)| variables[it].column_name(own)).collect::<Vec<_>>().join(":"));
            }
            coding.blocks.push(block);
        }
        // A record keeps its terms by name, and a factor "a" with a level "b" would hide a column "ab".
        if let Some((_, name)) = coding.names.iter().enumerate().find(|(at, name)| coding.names[..*at].contains(name)) {
            return Err(refusal(
                format!("Two coefficients would be named {name}."),
                "Write one column inside I() or factor().",
            ));
        }
        Ok(coding)
    }

    pub fn fill(&self, variables: &[Variable], position: usize, row: &mut [Wide]) {
        row.fill(Wide::default());
        row[..usize::from(self.intercept)].fill(Wide::ONE);
        for block in &self.blocks {
            block.each_column(variables, &|it| variables[it].values[position], &mut |at, value| row[at] = value);
        }
    }

    pub fn matrix(&self, variables: &[Variable], rows: usize) -> Matrix {
        let (mut matrix, mut row) = (Matrix::zeros(rows, self.names.len()), vec![Wide::default(); self.names.len()]);
        for position in 0..rows {
            self.fill(variables, position, &mut row);
            row.iter().enumerate().for_each(|(column, value)| matrix[(position, column)] = value.high);
        }
        matrix
    }

    /// The terms that hold all of a term's variables, and more.
    pub fn containing<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = &'a Block> {
        let holds = |other: &&Block| block.variables.iter().all(|variable| other.variables.contains(variable));
        self.blocks.iter().filter(|other| other.variables.len() > block.variables.len()).filter(holds)
    }

    /// A column's coefficient, averaged evenly over the levels of the other factors that its term interacts with. It is
    /// what that coefficient would be with factors coded to sum to zero, and so what a test of type III is about.
    pub fn averaged(&self, variables: &[Variable], block: &Block, column: usize) -> Vec<f64> {
        let mut function = vec![0.0; self.names.len()];
        function[column] = 1.0;
        let own = block.parts(variables, column);
        let share = |(part, variable): (usize, &usize)| match block.variables.iter().position(|it| it == variable) {
            Some(at) => f64::from(part == own[at]) - f64::from(part < block.skipped[at]),
            None if variables[*variable].is_factor() => 1.0 / variables[*variable].width as f64,
            None => 0.0,
        };
        for other in self.containing(block) {
            for column in other.columns.clone() {
                function[column] =
                    other.parts(variables, column).into_iter().zip(&other.variables).map(share).product();
            }
        }
        function
    }
}

impl Block {
    /// For each of its variables, the column of that variable which goes into this one.
    fn parts(&self, variables: &[Variable], column: usize) -> Vec<usize> {
        let mut rest = column - self.columns.start;
        let part = |(&variable, skipped): (&usize, &usize)| {
            let width = variables[variable].width - skipped;
            let own = rest % width;
            rest /= width;
            own + skipped
        };
        self.variables.iter().zip(&self.skipped).map(part).collect()
    }

    /// Gives `visit` each of its columns that need not be zero where the variables have these values.
    pub fn each_column(
        &self,
        variables: &[Variable],
        value: &dyn Fn(usize) -> Wide,
        visit: &mut dyn FnMut(usize, Wide),
    ) {
        self.multiply(variables, value, self.variables.len(), (0, Wide::ONE), visit);
    }

    fn multiply(
        &self,
        variables: &[Variable],
        value: &dyn Fn(usize) -> Wide,
        left: usize,
        (place, product): (usize, Wide),
        visit: &mut dyn FnMut(usize, Wide),
    ) {
        let Some(at) = left.checked_sub(1) else { return visit(self.columns.start + place, product) };
        let (variable, skipped) = (&variables[self.variables[at]], self.skipped[at]);
        variable.each_column(value(self.variables[at]), &mut |column, factor| {
            if column >= skipped {
                let place = place * (variable.width - skipped) + column - skipped;
                self.multiply(variables, value, at, (place, product * factor), visit);
            }
        });
    }
}
