//! Measures, on seeded tables with a known truth, how often the models' intervals cover it and how often they claim an
//! effect that is not there. Prints the tables of the manual, and fails if a rate is out of range. A first argument keeps
//! the cases that contain it, and a second sets the number of datasets.

mod cases;
#[path = "../../tests/models/run.rs"]
mod run;
#[path = "../../tests/models/simulate.rs"]
mod simulate;

use std::process::ExitCode;

use serde_json::Value;
use verdict::Random;

const DATASETS: u64 = 4000;

struct Case {
    name: String,
    capability: &'static str,
    inputs: Value,
    table: Box<dyn Fn(&mut Random) -> String + Sync>,
    /// Pointers to intervals in the record, each with the truth.
    intervals: Vec<(&'static str, f64)>,
    /// Pointers to the p of effects that are not there. A `*` stands for any of a map's entries.
    nulls: Vec<&'static str>,
}

fn is_claim(record: &Value, pointer: &str) -> bool {
    match pointer.split_once("/*") {
        Some((map, rest)) => record
            .pointer(map)
            .and_then(Value::as_object)
            .is_some_and(|it| it.values().any(|entry| is_claim(entry, rest))),
        None => record.pointer(pointer).and_then(Value::as_f64).is_some_and(|p| p < 0.05),
    }
}

impl Case {
    /// Whether each interval covers, if it has an end; whether each null is claimed; and whether there is a doubt.
    fn trial(&self, seed: u64, heeds_doubts: bool) -> Vec<Option<bool>> {
        let table = run::table(&(self.table)(&mut Random::new(seed + 2_000_000)));
        let record = run::evaluate(self.capability, table, &self.inputs).unwrap_or_default();
        let is_doubted = record["doubts"].as_array().is_none_or(|doubts| !doubts.is_empty());
        let covers = |&(pointer, truth): &(&str, f64)| {
            let [low, high] =
                ["low", "high"].map(|end| record.pointer(pointer).and_then(|interval| interval[end].as_f64()));
            low.or(high).map(|_| low.is_none_or(|low| low <= truth) && high.is_none_or(|high| truth <= high))
        };
        let claims = self.nulls.iter().map(|pointer| Some(is_claim(&record, pointer) && !(heeds_doubts && is_doubted)));
        self.intervals.iter().map(covers).chain(claims).chain([Some(is_doubted)]).collect()
    }

    /// Percentages, in the order of `trial`.
    fn rates(&self, datasets: u64, heeds_doubts: bool) -> Vec<f64> {
        let half =
            |first: u64| (first..datasets).step_by(2).map(|seed| self.trial(seed, heeds_doubts)).collect::<Vec<_>>();
        let trials = std::thread::scope(|scope| {
            let other = scope.spawn(|| half(1));
            [half(0), other.join().expect("a trial panicked")].concat()
        });
        let rate = |at: usize| {
            100.0 * verdict::mean(&trials.iter().filter_map(|trial| trial[at].map(f64::from)).collect::<Vec<_>>())
        };
        (0..trials[0].len()).map(rate).collect()
    }
}

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let datasets = std::env::args().nth(2).and_then(|count| count.parse().ok()).unwrap_or(DATASETS);
    let mut passed = true;
    let mut cells = |rates: &[f64], allowed: std::ops::RangeInclusive<f64>| {
        passed &= rates.iter().all(|rate| allowed.contains(rate));
        let cell = |rate: &f64| format!("{rate:.1}{}", if allowed.contains(rate) { "" } else { " (OUT OF RANGE)" });
        rates.iter().map(cell).collect::<Vec<_>>().join(", ")
    };
    let tables = [
        ("Data, rightly modelled", false, cases::rightly_modelled()),
        ("Data, wrongly modelled", true, cases::wrongly_modelled()),
    ];
    for (title, heeds_doubts, cases) in tables {
        println!("\n| {title} | Coverage, % of {datasets} | False claims, % | Doubted, % |\n| --- | --- | --- | --- |");
        for case in cases.iter().filter(|case| case.name.contains(&wanted)) {
            let rates = case.rates(datasets, heeds_doubts);
            let (coverage, rest) = rates.split_at(case.intervals.len());
            let (claims, doubted) = rest.split_at(case.nulls.len());
            println!(
                "| {} | {} | {} | {:.1} |",
                case.name,
                cells(coverage, 92.0..=98.0),
                cells(claims, 0.0..=6.0),
                doubted[0]
            );
        }
    }
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
