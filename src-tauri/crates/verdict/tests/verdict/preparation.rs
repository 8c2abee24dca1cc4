//! Changes to a table that a contract asks for.

use serde_json::{Value, json};
use study::Result;
use verdict::{Table, prepare, with_absent_times};

use crate::table;

fn rows(lines: &[&str]) -> Table {
    table(lines[0], lines[1..].iter().map(|line| line.to_string()))
}

fn changed(lines: &[&str], changes: Value) -> Result<Vec<String>> {
    let layout = |_: &str| Ok(rows(&["row,1,2", "A,control,drug", "B,control,"]));
    let sheet = |_: &str| Ok((rows(&["ID,diet,cage", "m1,chow,1", "M2,fat,1", "m9,fat,2"]), Vec::new()));
    let (table, _) = prepare(rows(lines), &serde_json::from_value(changes).unwrap(), layout, sheet)?;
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
fn a_word_among_numbers_can_become_missing_and_never_a_number() {
    let lines = ["id,y", "a,Undetermined", "b,3"];
    assert_eq!(changed(&lines, json!({"below_limit": {"y": {"replace": "missing"}}})).unwrap(), ["a,", "b,3"]);
    assert_eq!(changed(&lines, json!({"below_limit": {"y": {"replace": "zero"}}})).unwrap()[0], "a,Undetermined");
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

#[test]
fn absent_times_become_empty_rows_but_weekends_do_not() {
    let added = |times: Vec<String>| {
        let rows = times.len();
        let (filled, count) =
            with_absent_times(table("t,y", times.into_iter().map(|time| format!("{time},1"))), "t").unwrap();
        count.map(|_| (rows..filled.rows()).map(|row| filled.columns()[0].cell(row).to_owned()).collect::<Vec<_>>())
    };
    let working_days = (1..=31).filter(|day| day % 7 != 6 && day % 7 != 0 && *day != 16);
    assert_eq!(added(working_days.map(|day| format!("2024-01-{day:02}")).collect()).unwrap(), ["2024-01-16"]);
    let months = ["01-31", "02-29", "03-31", "05-31", "06-30", "07-31"].map(|end| format!("2024-{end}"));
    assert_eq!(added(months.into()).unwrap(), ["2024-04-30"]);
    assert_eq!(added(["0.1", "0.2", "0.3", "0.6", "0.7"].map(String::from).into()).unwrap(), ["0.4", "0.5"]);
    let numbered =
        (0..48).filter(|&month| month != 17).map(|month| format!("{}{:02}", 1990 + month / 12, 1 + month % 12));
    assert_eq!(added(numbered.collect()).unwrap(), ["199106"]);
    assert_eq!(added((1..40).map(|step| f64::from(step).powf(1.7).to_string()).collect()), None);
}

#[test]
fn a_join_finds_partners_in_any_letter_case_and_never_multiplies_rows() {
    let join = |own: &str, other: &str| json!({"join": [{"table": "sheet", "on": {own: other}}]});
    let joined = changed(&["mouse,mass", "m1,20", "m2,25", "m1,21", "m3,30"], join("mouse", "id")).unwrap();
    assert_eq!(joined, ["m1,20,chow,1", "m2,25,fat,1", "m1,21,chow,1", "m3,30,,"]);
    assert!(changed(&["box,mass", "1.0,20"], join("box", "cage")).unwrap_err().message.contains("multiply rows"));
    assert!(
        changed(&["mouse,mass", "x,20"], join("mouse", "ID")).unwrap_err().message.contains("No row has a partner")
    );
}

#[test]
fn cells_are_recoded_before_a_column_is_derived_and_no_value_is_lost_in_silence() {
    let changes = json!({"recode": {"dose": {"none": 0}}, "derive": {"share": "dose / mass"}});
    assert_eq!(changed(&["dose,mass", "None,4", "2,8", "3,"], changes).unwrap(), ["0,4,0", "2,8,0.25", "3,,"]);
    let refusal = changed(&["dose", "1", "0"], json!({"derive": {"level": "log(dose)"}})).unwrap_err();
    assert!(refusal.message.contains("no value in row 2"));
}

#[test]
fn a_comparison_gives_one_or_zero_and_excluded_rows_need_no_value() {
    let derive = json!({"a": "x >= 2", "b": "(1 < x) * (x != 3)", "c": "x == 1 + 2"});
    assert_eq!(
        changed(&["x,y", "1,0", "2,0", "3,0", ",0"], json!({"derive": derive})).unwrap(),
        ["1,0,0,0,0", "2,0,1,1,0", "3,0,1,0,1", ",0,,,"]
    );
    assert!(changed(&["x", "1"], json!({"derive": {"a": "0 < x < 2"}})).unwrap_err().message.contains("multiplied"));
    assert!(verdict::Formula::parse("x > edge", vec!["edge".to_owned()], |name| name == "x").is_err());
    let exclude = json!([{"column": "level", "above": 1}, {"column": "dose", "equals": 0}]);
    let changes = json!({"derive": {"level": "log10(dose)"}, "exclude": exclude});
    assert_eq!(changed(&["dose", "0", "10", "100"], changes).unwrap(), ["10,1"]);
}

#[test]
fn replicates_are_averaged_and_set_side_by_side_before_a_formula_takes_them() {
    let lines = [
        "mouse,diet,well,gene,ct",
        "m1,fat,1,ref,20",
        "m1,fat,2,ref,22",
        "m1,fat,3,il6,30",
        "m2,chow,4,il6,",
        "m2,chow,5,ref,19",
    ];
    let aggregate = json!({"by": ["Mouse", "gene"], "columns": {"ct": {"statistic": "mean", "of": "ct"}}});
    let widen = json!({"by": ["mouse"], "names_from": "gene", "values_from": "ct", "names": ["il6", "ref"]});
    let all = json!({"aggregate": aggregate, "widen": widen, "derive": {"delta": "il6 - ref"}});
    assert_eq!(changed(&lines, all).unwrap(), ["m1,fat,30,21,9", "m2,chow,,19,"]);
    assert!(changed(&lines, json!({"widen": widen})).unwrap_err().message.contains("Rows 1 and 2"));
    assert!(changed(&lines, json!({"aggregate": aggregate, "derive": {"delta": "il6"}})).is_err());

    let each =
        ["count", "sum", "median", "min", "max", "sd"].map(|it| (it.to_owned(), json!({"statistic": it, "of": "y"})));
    let aggregate = json!({"aggregate": {"by": ["g"], "columns": serde_json::Map::from_iter(each)}});
    assert_eq!(changed(&["g,y", "a,1", "b,", "a,3", "a,5"], aggregate.clone()).unwrap(), ["a,3,9,3,1,5,2", "b,0,,,,,"]);
    assert!(changed(&["g,y", "a,1", ",2"], aggregate).unwrap_err().message.contains("Row 2"));
}
