//! Times a kernel for `cargo xtask bench`: `time_cells FOLDER REPEATS FIRST_CELL CELL...`.
//!
//! It prints the seconds until the first cell has run, and for each other cell those of every round trip, with a durable
//! commit before the cell and one after it.

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use host::{Folders, Variables};
use jobs::{Cell, CellEnding, CellRun, Environments, Kernel, KernelSpec};
use serde_json::json;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(code) = jobs::run_if_supervisor() {
        return Ok(code);
    }
    tokio::runtime::Runtime::new()?.block_on(measure()).map(|()| ExitCode::SUCCESS)
}

async fn measure() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, repeats, first, cells @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let folders = Folders::as_named(Some(folder.into()))?;
    let spec = KernelSpec::new(Environments::new(&folders).prepare(&[], &Variables::default(), |_| {}).await?);
    let log = rusqlite::Connection::open(folders.data.join("log.sqlite"))?;
    log.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (event TEXT)")?;
    let kernel = Kernel::new(&folders, folders.data.join("kernel"));
    let run = async |id: String, code: &str| -> Result<f64, Box<dyn Error>> {
        let (start, cell) =
            (Instant::now(), Cell { id, code: code.to_owned(), language: jobs::Language::Python, timeout_seconds: 60 });
        log.execute("INSERT INTO events VALUES (?)", [serde_json::to_string(&cell)?])?;
        match kernel.run(&cell).await? {
            CellRun::Finished(result) if result.ending == CellEnding::Completed => {
                log.execute("INSERT INTO events VALUES (?)", [serde_json::to_string(&result)?])?;
                Ok(start.elapsed().as_secs_f64())
            }
            other => Err(format!("{other:?}").into()),
        }
    };

    let start = Instant::now();
    kernel.start(&spec).await?;
    run("first".to_owned(), first).await?;
    let (start, mut times) = (start.elapsed().as_secs_f64(), vec![Vec::new(); cells.len()]);
    for (index, code) in cells.iter().enumerate() {
        for repeat in 0..repeats.parse::<usize>()? {
            times[index].push(run(format!("{index}-{repeat}"), code).await?);
        }
    }
    kernel.stop().await;
    println!("{}", json!({"start": start, "cells": times}));
    Ok(())
}
