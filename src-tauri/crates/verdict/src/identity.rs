//! Finds a target that was computed from several columns, as a difference, a total or a ratio is.

use study::{ColumnType, Result};

use crate::fit::Triangle;
use crate::numbers::{correlation, mean, order, scatter, thinned};
use crate::{Column, Table};

const MOST_COLUMNS: usize = 60;

/// A column's values or their logarithms, and the variance that its rounding adds to them.
struct Term<'a> {
    name: &'a str,
    values: Vec<f64>,
    rounding: f64,
    is_whole: bool,
}

impl<'a> Term<'a> {
    fn of(column: &'a Column, rows: &[usize], in_logarithms: bool) -> Option<Self> {
        let values = column.numbers(rows);
        let is_multiple = |step: f64| values.iter().all(|value| (value / step - (value / step).round()).abs() < 1e-6);
        let step = (0..8).map(|decimals| 10f64.powi(-decimals)).find(|&step| is_multiple(step)).unwrap_or(0.0);
        let rounding = values.iter().map(|value| if in_logarithms { step / value } else { step }.powi(2) / 12.0);
        let rounding = mean(&rounding.collect::<Vec<_>>());
        let values: Vec<f64> =
            values.iter().map(|value| if in_logarithms { value.abs().ln() } else { *value }).collect();
        let centre = mean(&values);
        let values = values.into_iter().map(|value| value - centre).collect();
        centre.is_finite().then_some(Self { name: &column.name, values, rounding, is_whole: step == 1.0 })
    }
}

/// The features of which a weighted sum, or a product of powers, gives the target to within rounding. Empty if none do.
pub fn computed_from(table: &Table, target: &str, ignored: &[String]) -> Result<Vec<String>> {
    let (outcome, all) = (table.column(target)?, thinned(&table.complete_rows(&[target])?, 1000));
    let is_feature = |column: &&Column| {
        let is_free = column.name != target && !ignored.contains(&column.name);
        column.kind == ColumnType::Number && is_free && column.filled(&all).len() * 10 >= all.len() * 8
    };
    let features: Vec<&Column> = table.columns().iter().filter(is_feature).collect();
    let weakness = |column: &&Column| {
        let rows = column.filled(&all);
        -correlation(&column.numbers(&rows), &outcome.numbers(&rows)).abs().max(0.0)
    };
    let mut strongest = order(&features.iter().map(weakness).collect::<Vec<_>>());
    strongest.truncate(MOST_COLUMNS.min(all.len() / 3));
    strongest.sort_unstable();
    let features: Vec<&Column> = strongest.into_iter().map(|index| features[index]).collect();
    let rows: Vec<usize> = all.into_iter().filter(|&row| features.iter().all(|it| !it.is_missing(row))).collect();
    let found = |in_logarithms: bool| {
        let rows: Vec<usize> =
            rows.iter().copied().filter(|&row| !in_logarithms || outcome.number(row) != 0.0).collect();
        let terms: Vec<Term> = features.iter().filter_map(|column| Term::of(column, &rows, in_logarithms)).collect();
        identity(&Term::of(outcome, &rows, in_logarithms)?, &terms).filter(|_| rows.len() >= 15 + terms.len())
    };
    Ok(found(false).or_else(|| found(true)).unwrap_or_default())
}

fn identity(target: &Term, terms: &[Term]) -> Option<Vec<String>> {
    let rows = target.values.len();
    let mut triangle = Triangle::new(terms.len());
    for row in 0..rows {
        triangle.absorb(&mut terms.iter().chain([target]).map(|term| term.values[row]).collect::<Vec<_>>());
    }
    let weights = triangle.solve();
    let left =
        |row: usize| target.values[row] - terms.iter().zip(&weights).map(|(it, by)| by * it.values[row]).sum::<f64>();
    let left = scatter(&(0..rows).map(left).collect::<Vec<_>>()) / (rows as f64 - 1.0 - terms.len() as f64);
    let whole = scatter(&target.values) / rows as f64;
    // Computed from the cells, it has its own rounding alone. Computed before they were rounded, it has just theirs too.
    let inherited = terms.iter().zip(&weights).filter(|(term, _)| !term.is_whole || target.is_whole);
    let expected = target.rounding + inherited.map(|(term, by)| by * by * term.rounding).sum::<f64>();
    let is_rounding = left < 1.5 * target.rounding + 1e-9 * whole || (0.6..1.5).contains(&(left / expected));
    let matters =
        |(term, by): &(&Term, &f64)| *by * *by * scatter(&term.values) / rows as f64 > 4.0 * left + 1e-9 * whole;
    let names: Vec<String> = terms.iter().zip(&weights).filter(matters).map(|(term, _)| term.name.to_owned()).collect();
    (is_rounding && left < 0.02 * whole && names.len() > 1).then_some(names)
}
