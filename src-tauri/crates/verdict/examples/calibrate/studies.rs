//! Takes a synthetic table through a study, with a simple predictor in place of a search.

use study::{ColumnType, Comparison, Criterion, Score, metric_of};
use verdict::{
    Classes, Classified, Column, KNOWN, Levels, Method, Random, Split, SplitPlan, Table, Task, Units, computed_from,
    give_aways, known_against_new, mean, point_values, regression_scores, safe_split, too_few_units,
};

use crate::{Case, Outcomes, case};

pub fn outcomes(ours: bool, naive_way: &str, naive: bool) -> Outcomes {
    vec![("ours".into(), ours), (naive_way.into(), naive)]
}

pub fn above(metric: &str, value: f64) -> Criterion {
    Criterion { metric: metric.into(), op: Comparison::Above, value }
}

pub fn is_conclusive_success(criterion: &Criterion, scores: &[Score]) -> bool {
    criterion.is_met(scores) && study::doubts_about(std::slice::from_ref(criterion), scores).is_empty()
}

/// A table of numbers and labels, whose last column is `y` and whose others have names that say nothing.
pub fn unnamed(rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let column = |index: usize| {
        let name = if index + 1 == rows[0].len() { "y".to_owned() } else { format!("c{index}") };
        let is_date = rows[0][index].parse::<jiff::civil::Date>().is_ok() && rows[0][index].contains('-');
        Column::new(&name, is_date.then_some(ColumnType::Datetime), rows.iter().map(|row| &row[index]))
    };
    Table::of((0..rows[0].len()).map(column).collect::<study::Result<_>>().expect("the table is small"))
}

/// Cells of any kind, as text.
#[macro_export]
macro_rules! cells {
    ($($cell:expr),*) => { vec![$($cell.to_string()),*] };
}

/// A study that predicts `y`.
pub struct Study<'a> {
    pub table: &'a Table,
    pub criterion: Criterion,
    pub files: &'a [(Column, Option<Levels>)],
    /// What a predictor finds in each row's file.
    pub pixels: &'a [Vec<f64>],
    pub seed: u64,
}

impl<'a> Study<'a> {
    pub fn new(table: &'a Table, criterion: Criterion, random: &mut Random) -> Self {
        Self { table, criterion, files: &[], pixels: &[], seed: random.below(1 << 30) as u64 }
    }

    fn has_classes(&self) -> bool {
        self.criterion.metric == "accuracy"
    }

    /// Each feature as standardised numbers. A date counts days, a label with digits is its first number, and any other
    /// label the mean of its training rows.
    fn features(&self, left_out: &[String], train: &[usize], y: &[f64]) -> Vec<Vec<f64>> {
        let all: Vec<usize> = (0..self.table.rows()).collect();
        let numbers = |column: &Column| {
            let number = |&row: &usize| match column.kind {
                ColumnType::Number => column.number(row),
                ColumnType::Datetime => row as f64,
                _ => {
                    let mut numbers = column.cell(row).split(|it: char| !it.is_ascii_digit()).flat_map(str::parse);
                    let alike = train.iter().filter(|&&other| column.cell(other) == column.cell(row));
                    numbers.next().unwrap_or_else(|| mean(&alike.map(|&other| y[other]).collect::<Vec<_>>()))
                }
            };
            let mut values: Vec<f64> = all.iter().map(number).collect();
            let centre = mean(&values.iter().copied().filter(|it| !it.is_nan()).collect::<Vec<_>>());
            values.iter_mut().for_each(|value| *value = if value.is_nan() { 0.0 } else { *value - centre });
            let spread = mean(&values.iter().map(|it| it * it).collect::<Vec<_>>()).sqrt().max(1e-12);
            values.into_iter().map(|value| value / spread).collect()
        };
        let used = self.table.columns().iter().filter(|it| it.name != "y" && !left_out.contains(&it.name));
        let pixels =
            (0..self.pixels.first().map_or(0, Vec::len)).map(|at| self.pixels.iter().map(|it| it[at]).collect());
        used.filter(|_| self.pixels.is_empty()).map(numbers).chain(pixels).collect()
    }

    /// Every row's prediction by the best of several predictors on the validation rows: the nearest training row, which
    /// makes the most of any leak, and the mean of the five nearest, in all features or in one, and sums of lines or curves.
    fn predictions(&self, split: &Split, left_out: &[String]) -> Vec<f64> {
        let y = self.table.column("y").expect("a target").numbers(&Vec::from_iter(0..self.table.rows()));
        let features = self.features(left_out, &split.train, &y);
        let nearest = |features: &[Vec<f64>], count: usize| {
            let mut predicted = vec![0.0; y.len()];
            for &row in split.validation.iter().chain(&split.test).chain(&split.known) {
                let distance = |other: usize| features.iter().map(|it| (it[row] - it[other]).powi(2)).sum::<f64>();
                let mut others: Vec<(f64, f64)> =
                    split.train.iter().map(|&other| (distance(other), y[other])).collect();
                others.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0));
                predicted[row] = others[..count].iter().map(|it| it.1).sum::<f64>() / count as f64;
            }
            predicted
        };
        let on = |rows: &[usize], values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
        let squares = features.iter().map(|it| it.iter().map(|value| value * value - 1.0).collect());
        let terms: Vec<Vec<f64>> = [vec![1.0; y.len()]].into_iter().chain(features.clone()).chain(squares).collect();
        let sum_of = |terms: &[Vec<f64>]| {
            let mut fitted = vec![0.0; y.len()];
            for term in terms.iter().cycle().take(10 * terms.len()) {
                let along: f64 = split.train.iter().map(|&row| term[row] * (y[row] - fitted[row])).sum();
                let step = along / split.train.iter().map(|&row| term[row].powi(2)).sum::<f64>().max(1e-9);
                fitted.iter_mut().zip(term).for_each(|(fitted, term)| *fitted += step * term);
            }
            fitted
        };
        let error =
            |predicted: &Vec<f64>| point_values(&on(&split.validation, &y), &on(&split.validation, predicted))[1];
        let candidates =
            [nearest(&features, 1), nearest(&features, 5), sum_of(&terms[..=features.len()]), sum_of(&terms)];
        candidates
            .into_iter()
            .chain(features.chunks(1).take(2).flat_map(|one| [nearest(one, 1), nearest(one, 5)]))
            .min_by(|a, b| error(a).total_cmp(&error(b)))
            .expect("a candidate")
    }

    fn scores(&self, predicted: &[f64], rows: &[usize], units: &Units, train: &[usize]) -> Vec<Score> {
        let y = self.table.column("y").expect("a target");
        let predicted: Vec<f64> = rows.iter().map(|&row| predicted[row]).collect();
        if !self.has_classes() {
            return regression_scores(&y.numbers(rows), &predicted, units, &y.numbers(train)).expect("scores");
        }
        let classes = Classes { names: vec!["0".into(), "1".into()] };
        let codes = |rows: &[usize]| classes.codes(rows.iter().map(|&row| y.cell(row))).expect("two classes");
        let predicted: Vec<usize> = predicted.into_iter().map(|value| usize::from(value > 0.5)).collect();
        let classified = Classified { classes: 2, observed: &codes(rows), predicted: &predicted, probabilities: None };
        classified.scores(units, &codes(train)).expect("scores")
    }

    /// The test's scores and the evaluator's doubts, under the defaults.
    pub fn verdict(&self) -> (Vec<Score>, Vec<String>) {
        let (targets, classes) = (["y".to_owned()], self.has_classes());
        let found = give_aways(self.table, &targets, classes).expect("a list");
        let ignored: Vec<String> = found.into_iter().map(|found| found.column).collect();
        let task = Task { classes, ignored: &ignored, files: self.files, ..Task::new(self.table, &targets) };
        let safe = safe_split(task, None, self.seed).expect("a split");
        let (split, mut doubts) = (&safe.split, safe.doubts);
        let (predicted, units) = (self.predictions(split, &ignored), split.units(&split.test));
        let mut scores = self.scores(&predicted, &split.test, &units, &split.train);
        doubts.extend(too_few_units(&mut scores, units.count()));
        if let Some(tie) = safe.known {
            let known = self.scores(&predicted, &split.known, &split.known_units(), &split.train);
            scores.extend(known.into_iter().map(|it| Score { name: metric_of(&it.name, KNOWN), ..it }));
            doubts.extend(known_against_new(std::slice::from_ref(&self.criterion), &scores, &tie.things()));
        }
        doubts.extend(computed_from(self.table, "y", &ignored).expect("a list").into_iter().filter(|_| !classes));
        (scores, doubts)
    }

    pub fn is_conclusive_success(&self) -> bool {
        let (scores, doubts) = self.verdict();
        doubts.is_empty() && is_conclusive_success(&self.criterion, &scores)
    }

    pub fn passes_at_random(&self) -> bool {
        let targets = ["y".to_owned()];
        let task = Task { classes: self.has_classes(), ..Task::new(self.table, &targets) };
        let split = SplitPlan { task, method: Method::Random, seed: self.seed }.split().expect("a split");
        let predicted = self.predictions(&split, &[]);
        self.criterion.is_met(&self.scores(&predicted, &split.test, &split.units(&split.test), &split.train))
    }

    pub fn outcomes(&self) -> Outcomes {
        outcomes(self.is_conclusive_success(), "random split of all columns", self.passes_at_random())
    }
}

/// Asks for an R² above 0.2.
pub fn prediction(name: &'static str, draw: impl Fn(&mut Random) -> Table + Sync + 'static) -> Case {
    case(name, move |random| Study::new(&draw(random), above("r2", 0.2), random).outcomes())
}

/// The comparison of `y` between the groups of the first column, with further `inputs`.
pub fn compared(table: &Table, mut inputs: serde_json::Value) -> study::Result<verdict::Comparison> {
    (inputs["y"], inputs["group"]) = ("y".into(), "c0".into());
    verdict::compare(table, &serde_json::from_value(inputs).expect("valid inputs"))
}

pub fn shows_a_difference(table: &Table) -> bool {
    compared(table, serde_json::json!({})).is_ok_and(|it| it.doubts.is_empty() && it.contrasts[0].differs)
}

/// A smooth random function of the unit square, of variance 1, that changes over distances of about `range`.
pub fn field(random: &mut Random, range: f64) -> impl Fn(f64, f64) -> f64 + use<> {
    let wave = |_| [random.normal() / range, random.normal() / range, random.uniform() * std::f64::consts::TAU];
    let waves: Vec<[f64; 3]> = (0..50).map(wave).collect();
    move |east, north| waves.iter().map(|it| (it[0] * east + it[1] * north + it[2]).cos()).sum::<f64>() / 5.0
}
