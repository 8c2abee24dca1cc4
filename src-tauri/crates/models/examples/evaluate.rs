//! `evaluate CAPABILITY TABLE.csv INPUTS` prints a record, where the inputs are JSON. `evaluate SUITE.json` holds the
//! crate against the values that the scripts in `tests/r` wrote, and fails if one is out of its tolerance.

#[path = "../tests/models/run.rs"]
mod run;
#[path = "../tests/models/suite.rs"]
mod suite;

use std::error::Error;
use std::fs::read_to_string;

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [capability, table, inputs] => {
            let table = run::table(&read_to_string(table)?);
            let text = run::evaluate(capability, table, &serde_json::from_str(inputs)?)?.to_string();
            println!("{text}");
            Ok(())
        }
        [suite] => compare(&serde_json::from_str(&read_to_string(suite)?)?),
        _ => Err("give CAPABILITY TABLE.csv INPUTS, or SUITE.json".into()),
    }
}

fn compare(suite: &suite::Suite) -> Result<(), Box<dyn Error>> {
    let tallies = suite.run();
    println!("{} analyses of {} tables\n", suite.cases.len(), suite.tables.len());
    println!("| Kind | Values | Largest error | Tolerance |\n| --- | --- | --- | --- |");
    for (kind, tally) in tallies.iter().filter(|(_, tally)| tally.values > 0) {
        println!("| {kind} | {} | {:.1e} | {:.0e} |", tally.values, tally.worst, suite.tolerances[*kind]);
    }
    let failures: Vec<&String> = tallies.values().flat_map(|tally| &tally.failures).collect();
    failures.iter().for_each(|failure| println!("{failure}"));
    if failures.is_empty() { Ok(()) } else { Err(format!("{} values differ", failures.len()).into()) }
}
