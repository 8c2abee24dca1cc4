//! The tests of a study are one family. Together with all later studies of the table, they leave noise a chance of
//! under 6% to give a verified finding.

use indexmap::IndexMap;
use serde_json::Value;
use study::Test;

const LEVEL: f64 = 0.05;
/// Tests that a study was not declared for, and all later studies, each share a tenth of the level.
const AFTERTHOUGHT: f64 = 10.0;
/// One analysis with no more terms than this is one question. Once one of its terms has passed the correction, the others
/// need not, as in Fisher's protected test. They are still shown with their adjusted p.
const TERMS_OF_ONE_QUESTION: usize = 8;

/// These parts of a result test its assumptions, and find nothing.
const DIAGNOSTICS: [&str; 3] = ["checks", "proportional_hazards", "robustness"];

/// Tests that their evaluator has corrected together, or a single one.
struct Unit {
    /// Its analysis, and the list in it that holds it.
    list: Vec<String>,
    members: Vec<(Vec<String>, f64, f64)>,
}

fn find(value: &Value, path: &mut Vec<String>, found: &mut Vec<(Vec<String>, f64, Option<f64>)>) {
    let number = |name: &str| value[name].as_f64();
    // A fitted parameter has no p, but its interval can be read as a test.
    let is_parameter = path.iter().rev().nth(1).is_some_and(|list| list == "parameters");
    let implied = number("value")
        .zip(number("stderr"))
        .filter(|_| is_parameter)
        .map(|(value, error)| verdict::normal_chance(value / error));
    if let Some(p) =
        number("p").or(implied).filter(|p| p.is_finite() && path.last().is_none_or(|name| name != "(Intercept)"))
    {
        found.push((path.clone(), p, number("adjusted_p").or(number("q"))));
        // The estimate of a screen's outcome repeats its test.
        if number("q").is_some() {
            return;
        }
    }
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| path.len() > 1 || !DIAGNOSTICS.contains(&name.as_str()))
            .map(|(name, it)| (name.clone(), it))
            .collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    for (name, child) in children.into_iter().filter(|(_, child)| child.is_object() || child.is_array()) {
        path.push(name);
        find(child, path, found);
        path.pop();
    }
}

fn units_of(analyses: &IndexMap<String, Value>) -> Vec<Unit> {
    let mut units = Vec::<Unit>::new();
    for (id, result) in analyses {
        let (mut found, mut is_open) = (Vec::new(), false);
        find(result, &mut vec![id.clone()], &mut found);
        for (path, p, adjusted) in found {
            let (list, member) = (path[..(path.len() - 1).max(1)].to_vec(), (path, p, adjusted.unwrap_or(p)));
            match units.last_mut().filter(|last| is_open && adjusted.is_some() && last.list == list) {
                Some(last) => last.members.push(member),
                None => units.push(Unit { list, members: vec![member] }),
            }
            is_open = adjusted.is_some();
        }
    }
    units
}

fn is_named(path: &[String], declared: &str) -> bool {
    let declared = declared.replace('[', ".").replace(']', "");
    let declared = declared.trim_end_matches(".p").trim_end_matches(".adjusted_p").trim_end_matches(".value");
    // With or without its analysis. A factor's name stands for its levels' terms.
    [path, &path[1..]].iter().any(|path| !declared.is_empty() && path.join(".").starts_with(declared))
}

/// The first of the runtime's alternatives under which a model's term or effect comes out otherwise.
fn overturning(result: &Value, path: &[String]) -> Option<String> {
    let list = match path.get(1)?.as_str() {
        "terms" => "terms",
        "anova" if path.get(2)? == "type_2" => "effects",
        _ => return None,
    };
    result["robustness"][list][path.last()?]["overturned_by"][0]["name"].as_str().map(str::to_owned)
}

/// `analyses` holds each result by its step's id. `earlier` counts the studies of the table before this one.
pub(crate) fn tests_of(analyses: &IndexMap<String, Value>, declared: &[String], earlier: usize) -> Vec<Test> {
    let units = units_of(analyses);
    let is_declared =
        |unit: &Unit| unit.members.iter().any(|(path, ..)| declared.iter().any(|name| is_named(path, name)));
    let least = |unit: &Unit| unit.members.iter().map(|member| member.2).fold(1.0, f64::min);
    let mut primary: Vec<f64> = units.iter().filter(|unit| is_declared(unit)).map(least).collect();
    primary.sort_by(f64::total_cmp);
    // The lists of one analysis, such as its terms and its table of variance, put the same questions in other words.
    let of_list = |list: &[String]| {
        units.iter().filter(|unit| unit.list == list && (primary.is_empty() || !is_declared(unit))).count()
    };
    let widest = |id: &String| {
        units.iter().filter(|unit| unit.list[0] == *id).map(|unit| of_list(&unit.list)).max().unwrap_or(0)
    };
    let others: usize = analyses.keys().map(widest).sum();
    let later = if earlier == 0 { 1.0 } else { AFTERTHOUGHT * (earlier * (earlier + 1)) as f64 };

    let is_protected = units.iter().any(|unit| least(unit) * others as f64 * later < LEVEL);

    let mut tests = Vec::new();
    for unit in &units {
        let is_primary = primary.is_empty() || is_declared(unit);
        let among = if is_declared(unit) { primary.len() } else { others };
        // Holm's steps: no test passes unless those with a smaller p have.
        let before = primary.iter().enumerate().take_while(|(_, p)| **p < least(unit)).filter(|_| is_declared(unit));
        let (rank, floor) =
            before.fold((0, 0.0), |(_, floor), (rank, p)| (rank + 1, f64::max(floor, p * (among - rank) as f64)));
        let factor = (among - rank) as f64 * if is_primary { 1.0 } else { AFTERTHOUGHT };
        let is_one_question =
            primary.is_empty() && analyses.len() == 1 && among <= TERMS_OF_ONE_QUESTION && is_protected;
        for (path, p, own) in &unit.members {
            let adjusted_p = ((own * factor).max(floor) * later).min(1.0);
            let deciding = if is_one_question { own * later } else { adjusted_p };
            let among = among + unit.members.len() - 1;
            tests.push(Test {
                path: path.clone(),
                p: *p,
                adjusted_p,
                among,
                is_primary,
                is_a_fluke: *p < LEVEL && deciding >= LEVEL,
                overturned_by: overturning(&analyses[&path[0]], path).filter(|_| *p < LEVEL),
            });
        }
    }
    tests
}
