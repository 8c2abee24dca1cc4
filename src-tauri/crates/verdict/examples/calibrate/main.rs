//! Measures, on seeded synthetic data with a known truth, how often intervals cover it, how often noise passes, and how
//! often a plain signal does. No column has a name that means anything.
//! Prints the tables of the manual, and fails if a rate is out of range. A first argument keeps the cases that contain
//! it, and a second sets the number of datasets.

mod coverage;
mod noise;
mod power;
mod studies;
mod unnamed;

use std::process::ExitCode;

use study::{ColumnType, Score};
use verdict::{Backtest, Pooled, Random, Series, Table};

const DATASETS: u64 = 2000;

/// What one dataset showed: for each thing measured, its name and whether it happened.
type Outcomes = Vec<(String, bool)>;

struct Case {
    name: &'static str,
    trial: Box<dyn Fn(&mut Random) -> Outcomes + Sync>,
}

fn case(name: &'static str, trial: impl Fn(&mut Random) -> Outcomes + Sync + 'static) -> Case {
    Case { name, trial: Box::new(trial) }
}

impl Case {
    /// Percentages.
    fn rates(&self, datasets: u64) -> Vec<(String, f64)> {
        let half = |first: u64| {
            (first..datasets)
                .step_by(2)
                .flat_map(|seed| (self.trial)(&mut Random::new(seed + 1_000_000)))
                .collect::<Outcomes>()
        };
        let outcomes = std::thread::scope(|scope| {
            let other = scope.spawn(|| half(1));
            [half(0), other.join().expect("a trial panicked")].concat()
        });
        let mut counts = indexmap::IndexMap::<String, (f64, f64)>::new();
        for (name, happened) in outcomes {
            let count = counts.entry(name).or_default();
            *count = (count.0 + f64::from(happened), count.1 + 1.0);
        }
        counts.into_iter().map(|(name, (happened, all))| (name, 100.0 * happened / all)).collect()
    }
}

fn table(header: &str, rows: impl IntoIterator<Item = Vec<f64>>) -> Table {
    let mut table = Table::new(header.split(',').map(|name| (name, ColumnType::Number)));
    for row in rows {
        table.push_row(row.iter().map(f64::to_string)).expect("the table is small");
    }
    table
}

/// A stationary series of variance 1, in which each value keeps `memory` of the one before.
fn streaks(random: &mut Random, length: usize, memory: f64) -> Vec<f64> {
    let mut value = random.normal();
    let next = |_| {
        value = memory * value + (1.0 - memory * memory).sqrt() * random.normal();
        value
    };
    (0..length).map(next).collect()
}

fn random_walk(random: &mut Random, length: usize) -> Vec<f64> {
    let step = |level: &mut f64, _| {
        *level += random.normal();
        Some(*level)
    };
    (0..length).scan(0.0, step).collect()
}

/// Values of variance 1, of which the share `shared` is common to each run of `size`.
fn clumps(random: &mut Random, length: usize, size: usize, shared: f64) -> Vec<f64> {
    let common = streaks(random, length.div_ceil(size), 0.0);
    (0..length).map(|row| shared.sqrt() * common[row / size] + (1.0 - shared).sqrt() * random.normal()).collect()
}

fn forecast_scores(series: &Series, positions: &[usize], predicted: &[f64]) -> Vec<Score> {
    let (positions, paths) = (positions.to_vec(), predicted.iter().map(|&value| vec![value]).collect());
    Pooled::new(&[Backtest { series, positions, paths }]).scores().expect("valid predictions")
}

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let datasets = std::env::args().nth(2).and_then(|count| count.parse().ok()).unwrap_or(DATASETS);
    let mut passed = true;
    let mut cell = |rate: f64, allowed: std::ops::RangeInclusive<f64>| {
        passed &= allowed.contains(&rate);
        format!("{rate:.1}{}", if allowed.contains(&rate) { "" } else { " (OUT OF RANGE)" })
    };
    println!("| Data | 95% intervals that cover the truth, % of {datasets} datasets |\n| --- | --- |");
    for case in coverage::cases().iter().filter(|case| case.name.contains(&wanted)) {
        let cells: Vec<String> = case
            .rates(datasets)
            .into_iter()
            .map(|(name, rate)| format!("`{name}` {}", cell(rate, 92.0..=98.0)))
            .collect();
        println!("| {} | {} |", case.name, cells.join(", "));
    }
    println!(
        "\n| Data with no signal | False claims, % of {datasets} datasets | The naive way, % |\n| --- | --- | --- |"
    );
    for case in noise::cases().iter().chain(&unnamed::cases()).filter(|case| case.name.contains(&wanted)) {
        let rates = case.rates(datasets);
        println!("| {} | {} | {:.1}, {} |", case.name, cell(rates[0].1, 0.0..=6.0), rates[1].1, rates[1].0);
    }
    println!("\n| Data with a plain signal | Conclusive, % of {datasets} datasets |\n| --- | --- |");
    for case in power::cases().iter().filter(|case| case.name.contains(&wanted)) {
        println!("| {} | {} |", case.name, cell(case.rates(datasets)[0].1, 90.0..=100.0));
    }
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
