//! The usual laws, tried in turn on a table. The best by the Bayesian information criterion is kept.

use study::{ColumnType, FitInputs, Result};

use super::Fitting;
use super::triangle::Triangle;
use crate::numbers::{correlation, extent, order, ranks};
use crate::{Random, Table, invalid_contract};

const MOST_ROWS: usize = 500;
/// Laws of one variable are tried on this many of the columns that follow the target most closely.
const LONE_COLUMNS: usize = 2;
/// A ratio of polynomials describes and does not explain, so it must beat the other laws by this much of the criterion.
const LEAD_OF_A_RATIO: f64 = 10.0;

/// A formula whose parameters are written `#0`, `#1`, ..., and their first guesses.
type Law = (String, Vec<f64>);

struct Variable {
    /// As a formula writes it.
    name: String,
    values: Vec<f64>,
}

fn lone_laws(variable: &Variable, observed: &[f64]) -> Vec<Law> {
    let (low, high) = extent(variable.values.iter().copied());
    let (width, middle) = (high - low, variable.values[order(&variable.values)[observed.len() / 2]]);
    let peak = variable.values[order(observed)[observed.len() - 1]];
    let mut laws = vec![
        ("#0*X", vec![1.0]),
        ("#0 + #1*X", vec![1.0; 2]),
        ("#0 + #1*X + #2*X**2", vec![1.0; 3]),
        ("#0 + #1*X + #2*X**2 + #3*X**3", vec![1.0; 4]),
        ("#0 + #1/X", vec![1.0; 2]),
        ("#0 + #1*log(X)", vec![1.0; 2]),
        ("#0*X**#1", vec![1.0; 2]),
        ("#0*X**#1 + #2", vec![1.0; 3]),
        ("#0*exp(#1*X)", vec![1.0, 1.0 / width]),
        ("#0*exp(#1*X) + #2", vec![1.0, 1.0 / width, 1.0]),
        ("#0*exp(-#1*X) + #2", vec![1.0, 2.0 / width, 1.0]),
        ("#0*(1 - exp(-#1*X))", vec![1.0, 2.0 / width]),
        ("#0*exp(-#1/X)", vec![1.0, middle]),
        ("#0*X/(#1 + X)", vec![1.0, middle]),
        ("#0/(1 + exp(-(X - #1)/#2)) + #3", vec![1.0, middle, width / 8.0, 1.0]),
        ("#0/(1 + (X/#1)**#2) + #3", vec![1.0, middle, 1.0, 1.0]),
        ("#0*exp(-((X - #1)/#2)**2/2) + #3", vec![1.0, peak, width / 8.0, 1.0]),
    ];
    // A wave has a valley for every frequency, so it starts from the one that matches best.
    let strength = |frequency: &f64| {
        let matched = |wave: fn(f64) -> f64| {
            correlation(&variable.values.iter().map(|x| wave(frequency * x)).collect::<Vec<_>>(), observed)
        };
        matched(f64::sin).hypot(matched(f64::cos)).max(0.0)
    };
    let frequencies: Vec<f64> = (2..observed.len().min(200)).map(|step| step as f64 * 1.5 / width).collect();
    let strongest = order(&frequencies.iter().map(strength).collect::<Vec<_>>()).pop();
    laws.extend(strongest.map(|index| ("#0*sin(#1*X) + #2*cos(#1*X) + #3", vec![1.0, frequencies[index], 1.0, 1.0])));
    laws.into_iter().map(|(text, start)| (text.replace('X', &variable.name), start)).collect()
}

/// One plus these multiples of the powers of `x`.
fn denominator(multiples: &[f64], x: f64) -> f64 {
    1.0 + multiples.iter().rev().fold(0.0, |sum, multiple| (sum + multiple) * x)
}

/// A ratio of two polynomials of this degree. The first guess is Sanathanan and Koerner's: multiplied by the denominator
/// the law is linear, and each row is weighted by the last round's denominator.
fn ratio_law(variable: &Variable, observed: &[f64], degree: usize) -> Law {
    let mut start = vec![0.0; 2 * degree + 1];
    for _ in 0..5 {
        let mut linear = Triangle::new(start.len());
        for (&x, &y) in variable.values.iter().zip(observed) {
            let (powers, weight) = ((0..=degree).map(|it| x.powi(it as i32)), denominator(&start[degree + 1..], x));
            let row = powers.clone().chain(powers.skip(1).map(|power| -y * power)).chain([y]);
            linear.absorb(&mut Vec::from_iter(row.map(|cell| cell / weight)));
        }
        start = linear.solve();
    }
    let terms = |first: usize| {
        let term = |power| format!(" + #{}*X**{power}", first + power);
        (1..=degree).map(term).collect::<String>().replace("**1", "").replace('X', &variable.name)
    };
    (format!("(#0{})/(1{})", terms(0), terms(degree)), start)
}

/// Whether a fitted ratio is infinite among the rows, or a little beyond them.
fn has_a_pole(variable: &Variable, parameters: &[f64]) -> bool {
    let (low, high) = extent(variable.values.iter().copied());
    let at = |step: i32| low + (high - low) * f64::from(step) / 2000.0;
    let (least, most) = extent((-20..=2020).map(|step| denominator(&parameters[parameters.len() / 2 + 1..], at(step))));
    least <= 0.0 && most >= 0.0
}

/// A sum of terms, or a product of powers.
fn joint_law(variables: &[&Variable], is_product: bool) -> Law {
    let term = |(index, variable): (usize, &&Variable)| match is_product {
        true => format!("*{}**#{}", variable.name, index + 1),
        false => format!(" + #{}*{}", index + 1, variable.name),
    };
    (format!("#0{}", variables.iter().enumerate().map(term).collect::<String>()), vec![0.1; variables.len() + 1])
}

pub fn find_formula(table: &Table, y: &str, features: &[&str], most_parameters: usize) -> Result<FitInputs> {
    let mut rows = table.complete_rows(&[y])?;
    let features = foldhash::HashSet::from_iter(features.iter().copied());
    // A column with many gaps would leave too few rows for all the others.
    let is_usable = |column: &&crate::Column| {
        let is_plain = column.kind == ColumnType::Number
            && !column.name.contains(['`', '#'])
            && features.contains(column.name.as_str());
        is_plain
            && rows.iter().filter(|&&row| column.is_missing(row)).count() * 10 <= rows.len()
            && column.levels(&rows).count > 1
    };
    let columns: Vec<_> = table.columns().iter().filter(is_usable).collect();
    rows.retain(|&row| columns.iter().all(|column| !column.is_missing(row)));
    Random::new(0).shuffle(&mut rows);
    rows.truncate(MOST_ROWS);
    let observed = table.column(y)?.numbers(&rows);
    let variable = |column: &&crate::Column| {
        let is_word = column.name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            && column.name.starts_with(char::is_alphabetic);
        Variable {
            name: if is_word && crate::formula::constant(&column.name).is_none() {
                column.name.clone()
            } else {
                format!("`{}`", column.name)
            },
            values: column.numbers(&rows),
        }
    };
    let all: Vec<Variable> = columns.iter().filter(|_| rows.len() > 3).map(variable).collect();
    let distances: Vec<f64> = all.iter().map(|it| -correlation(&ranks(&it.values), &ranks(&observed)).abs()).collect();
    let closest: Vec<&Variable> =
        order(&distances).into_iter().map(|index| &all[index]).take(most_parameters - 1).collect();

    let names = ('a'..='z').map(String::from).chain((1..).map(|number| format!("p{number}")));
    let names: Vec<String> =
        names.filter(|name| name != "e" && table.column(name).is_err()).take(most_parameters).collect();
    let sample = table.select(&rows)?;
    let floor = 1e-24 * observed.iter().map(|value| value * value).sum::<f64>();
    let attempt = |(text, start): Law| {
        let formula =
            (0..start.len()).rev().fold(text, |text, index| text.replace(&format!("#{index}"), &names[index]));
        let mut inputs = FitInputs {
            formula,
            y: y.to_owned(),
            start: names.iter().cloned().zip(start).collect(),
            ..FitInputs::default()
        };
        let solution = Fitting::new(&sample, &inputs).and_then(|fitting| fitting.solve(&fitting.problem()?)).ok()?;
        let (count, size) = (rows.len() as f64, solution.parameters.len() as f64);
        inputs.start.values_mut().zip(&solution.parameters).for_each(|(start, value)| *start = *value);
        (solution.converged && count > 2.0 * size)
            .then(|| (count * (solution.cost + floor).ln() + size * count.ln(), inputs))
    };
    let best = |tried: Vec<(f64, FitInputs)>| tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    let mut tried: Vec<_> = closest
        .iter()
        .take(LONE_COLUMNS)
        .flat_map(|variable| lone_laws(variable, &observed))
        .filter_map(attempt)
        .collect();
    for (variable, degree) in closest.first().into_iter().flat_map(|it| [(it, 2), (it, 3)]) {
        let ratio = (2 * degree < most_parameters).then(|| attempt(ratio_law(variable, &observed, degree))).flatten();
        let ratio = ratio.filter(|(_, it)| !has_a_pole(variable, &Vec::from_iter(it.start.values().copied())));
        tried.extend(ratio.map(|(criterion, inputs)| (criterion + LEAD_OF_A_RATIO, inputs)));
    }
    for is_product in [false, true] {
        let mut kept: Vec<&Variable> =
            closest.iter().copied().filter(|it| !is_product || it.values.iter().all(|&value| value > 0.0)).collect();
        // From the least related column up, each goes if the law does better without it.
        let mut current = attempt(joint_law(&kept, is_product));
        for index in (0..kept.len()).rev() {
            let fewer = [&kept[..index], &kept[index + 1..]].concat();
            let simpler = attempt(joint_law(&fewer, is_product)).filter(|_| !fewer.is_empty());
            if simpler
                .as_ref()
                .map_or(current.is_none(), |simpler| current.as_ref().is_none_or(|current| simpler.0 < current.0))
            {
                (kept, current) = (fewer, simpler);
            }
        }
        tried.extend(current.filter(|_| !kept.is_empty()));
    }
    best(tried).map(|(_, inputs)| inputs).ok_or_else(|| {
        invalid_contract(
            "None of the standard formulas can be fitted to the table.",
            "A formula needs a numeric column that varies.",
        )
    })
}
