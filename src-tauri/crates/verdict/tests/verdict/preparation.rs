//! Changes to a table that a contract asks for.

use serde_json::{Value, json};
use study::Result;
use verdict::{Table, prepare};

use crate::table;

fn rows(lines: &[&str]) -> Table {
    table(lines[0], lines[1..].iter().map(|line| line.to_string()))
}

fn changed(lines: &[&str], changes: Value) -> Result<Vec<String>> {
    let layout = |_: &str| Ok(rows(&["row,1,2", "A,control,drug", "B,control,"]));
    let (table, _) = prepare(rows(lines), &serde_json::from_value(changes).unwrap(), layout)?;
    let line = |row: usize| table.columns().iter().map(|column| column.cell(row)).collect::<Vec<_>>().join(",");
    Ok((0..table.rows()).map(line).collect())
}

#[test]
fn a_plate_takes_its_labels_from_a_layout_of_the_same_shape() {
    let reshape =
        json!({"reshape": {"keep": ["row"], "names_to": "column", "values_to": "y", "layouts": {"given": "map"}}});
    assert_eq!(
        changed(&["row,1,2", "A,5,6", "B,7,"], reshape.clone()).unwrap(),
        ["A,1,5,control", "A,2,6,drug", "B,1,7,control"]
    );
    assert!(changed(&["row,1,2", "B,7,8", "A,5,6"], reshape).unwrap_err().message.contains("does not match"));
}

#[test]
fn a_value_below_an_unstated_limit_is_never_guessed() {
    let lines = ["y", "< 0.5", "ND", "3"];
    assert_eq!(
        changed(&lines, json!({"below_limit": {"y": {"replace": "half_limit", "limit": 2}}})).unwrap(),
        ["0.25", "1", "3"]
    );
    assert!(
        changed(&lines, json!({"below_limit": {"y": {"replace": "half_limit"}}}))
            .unwrap_err()
            .message
            .contains("Row 2")
    );
}

#[test]
fn an_exclusion_that_matches_nothing_is_refused() {
    let lines = ["x,y", "1.0,5", "2,6", "3,7"];
    assert_eq!(
        changed(&lines, json!({"exclude": [{"column": "x", "equals": 1}, {"column": "y", "above": 6}]})).unwrap(),
        ["2,6"]
    );
    assert!(changed(&lines, json!({"exclude": [{"column": "x", "equals": 4}]})).is_err());
}
