//! `cargo xtask COMMAND`. Each command is a module, and installs whatever it needs beyond Rust and Node.

mod bench;
mod calibrate;
mod check_crates;
mod compare_r;
mod cycles;
mod demo;
mod fuzz;
mod local_model;
mod measure_attachments;
mod measure_sweep;
mod measure_ui;
mod package;
mod project;
mod real_clients;
mod setup;
mod sshd;
mod suite;
mod systems;
mod test;
mod trials;

use std::process::ExitCode;

use anyhow::Result;
use project::Project;

type Task = fn(&Project, &[String]) -> Result<()>;

const COMMANDS: &[(&str, &str, Task)] = &[
    ("demo", "Runs the bundled example to a verified result, and opens it in the app", demo::run),
    ("test", "Runs every check and test, or only the named ones: lint, rust, python, ui", test::run),
    ("cycles", "Fails if the top-level modules of a crate import one another in a circle", cycles::run),
    ("package", "Builds this system's installers", package::run),
    ("check-packages", "Installs each Linux package as a user would, and runs the example from it", package::check),
    ("systems", "Type-checks Windows and macOS, and tests the Windows program under Wine", systems::run),
    ("local-model", "Downloads a small real model, and has it take `ask` to a verified result", local_model::run),
    ("suite", "Runs the standard suite of `benchmark` with the built-in capabilities alone", suite::run),
    ("local-suite", "Runs a part of that suite with the small real model", local_model::suite),
    ("real-clients", "Tries the official SDKs, Codex CLI and llama.cpp, which it downloads", real_clients::run),
    ("bench", "Times a release build beside AIDE, Phoenix, MLflow and an empty app", bench::run),
    ("measure-ui", "Times the Control Room on a run of a million events", measure_ui::run),
    (
        "crashes",
        "Kills the runtime 200 times in searches and 50 in a conversation, and checks the logs",
        trials::crashes,
    ),
    ("soak", "Holds 20 runs and 100 streams for ten minutes, and watches the memory", trials::soak),
    ("fuzz", "Has cargo fuzz try each of our own parsers for ten minutes", fuzz::run),
    ("fuzz-api", "Has schemathesis look for a 5xx in the Control API", trials::fuzz_api),
    ("check-crates", "Has the rocrate library read exported studies, and executes their notebooks", check_crates::run),
    ("calibrate", "Measures how often intervals cover the truth, and how often noise passes", calibrate::run),
    ("hunt", "Has a scripted model hunt for significance in noise, by each route", trials::hunt),
    ("compare-r", "Holds the statistical models against R on real data sets, and times both", compare_r::run),
    ("measure-attachments", "Times packing against zip, and the refusal of ZIP bombs", measure_attachments::run),
    ("measure-meaning", "Counts what search by meaning finds, against words alone", trials::measure_meaning),
    ("measure-sweep", "Times a sweep of a solver against xargs", measure_sweep::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((_, _, task)) = COMMANDS.iter().find(|(name, ..)| arguments.first().is_some_and(|given| given == name))
    else {
        eprintln!("Usage: cargo xtask COMMAND\n");
        for (name, purpose, _) in COMMANDS {
            eprintln!("  {name:<21}{purpose}");
        }
        return ExitCode::from(2);
    };
    match Project::locate().and_then(|project| task(&project, &arguments[1..])) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
