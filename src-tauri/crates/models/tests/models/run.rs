//! Runs a capability by its name on a CSV text. The examples use this too.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use study::{Codebook, ColumnType, Result};
use verdict::{Column, Table};

pub fn table(text: &str) -> Table {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = reader.headers().expect("a header").clone();
    let rows: Vec<csv::StringRecord> = reader.records().map(|row| row.expect("a row")).collect();
    let column = |(at, name): (usize, &str)| {
        let is_logical = rows.iter().all(|row| ["TRUE", "FALSE", ""].contains(&&row[at]));
        Column::new(name, is_logical.then_some(ColumnType::Boolean), rows.iter().map(|row| &row[at]))
            .expect("a small column")
    };
    Table::of(names.iter().enumerate().map(column).collect())
}

fn typed<Inputs: DeserializeOwned>(inputs: &Value) -> Inputs {
    Inputs::deserialize(inputs).unwrap_or_else(|error| panic!("{error} in {inputs}"))
}

/// `inputs` may hold a `codebook` for the table.
pub fn evaluate(capability: &str, table: Table, inputs: &Value) -> Result<Value> {
    let mut inputs = inputs.clone();
    let codebook = inputs.as_object_mut().and_then(|fields| fields.remove("codebook"));
    let (table, inputs, on) =
        (&table.described(&codebook.as_ref().map_or_else(Codebook::new, typed)), &inputs, &|| Ok(()));
    Ok(match capability {
        "model.fit" => json!(models::fit_model(table, &typed(inputs), on)?),
        "groups.survival" => json!(models::survival_curves(table, &typed(inputs), on)?),
        "groups.counts" => json!(models::test_counts(table, &typed(inputs), on)?),
        "table.test" => json!(models::test_values(table, &typed(inputs), on)?),
        "curve.compare" => json!(models::compare_curves(table, &typed(inputs), on)?),
        "model.screen" => json!(models::screen(table, &typed(inputs), on)?),
        "model.power" => json!(models::power(&typed(inputs), on)?),
        "robustness" => json!(models::fit_and_vary(table, &typed(inputs), on)?.1),
        other => panic!("there is no capability {other}"),
    })
}
