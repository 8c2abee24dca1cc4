//! The tests in an analysis's result.

use serde_json::Value;

/// These parts of a result test its assumptions, and find nothing.
const DIAGNOSTICS: [&str; 3] = ["checks", "proportional_hazards", "robustness"];

pub struct Chance {
    /// Within the result. It is empty if the analysis is itself the test.
    pub path: Vec<String>,
    /// For people to read.
    pub name: String,
    pub p: f64,
    /// Where its evaluator has corrected it together with its neighbours.
    pub adjusted_p: Option<f64>,
    /// The coefficient that it tests, if it tests just one, by whatever statistic.
    pub coefficient: Option<String>,
}

pub fn chances_in(result: &Value) -> Vec<Chance> {
    let mut found = Vec::new();
    find(result, &mut Vec::new(), "", &mut found);
    found.into_iter().map(|chance| Chance { coefficient: coefficient_of(result, &chance.path), ..chance }).collect()
}

/// An effect with one degree of freedom that no interaction contains is the same hypothesis as its coefficient.
fn coefficient_of(result: &Value, path: &[String]) -> Option<String> {
    let (list, effect) = match path {
        [list, term] if list == "terms" => return Some(term.clone()),
        [table, list, effect] if table == "anova" => (result["anova"][list].as_object()?, effect),
        _ => return None,
    };
    let contains_it = |other: &&String| effect.split(':').all(|part| other.split(':').any(|it| it == part));
    let is_its_term = |term: &&String| {
        let (own, named) = (term.split(':'), effect.split(':'));
        own.clone().count() == named.clone().count() && own.zip(named).all(|(own, named)| own.starts_with(named))
    };
    match Vec::from_iter(result["terms"].as_object()?.keys().filter(is_its_term))[..] {
        [term] if list[effect]["df"] == 1 && list.keys().filter(contains_it).count() == 1 => Some(term.clone()),
        _ => None,
    }
}

/// `place` says at which levels of other columns it is taken.
fn find(value: &Value, path: &mut Vec<String>, place: &str, found: &mut Vec<Chance>) {
    let number = |name: &str| value[name].as_f64();
    // A fitted parameter has no p, but its interval can be read as a test.
    let is_parameter = path.iter().rev().nth(1).is_some_and(|list| list == "parameters");
    let implied = number("value").zip(number("stderr")).filter(|_| is_parameter);
    let p = number("p").or(implied.map(|(value, error)| verdict::normal_chance(value / error)));
    if let Some(p) = p.filter(|p| p.is_finite() && path.last().is_none_or(|name| name != "(Intercept)")) {
        let name = name_of(value, path) + place;
        let adjusted_p = number("adjusted_p").or(number("q"));
        found.push(Chance { path: path.clone(), name, p, adjusted_p, coefficient: None });
        // The estimate of a screen's outcome repeats its test.
        if number("q").is_some() {
            return;
        }
    }
    let levels = value["at"].as_object().into_iter().flatten();
    let levels = levels.filter_map(|(column, level)| Some(format!(" at {column} {}", level.as_str()?)));
    let place = place.to_owned() + &levels.collect::<String>();
    let fields = value.as_object().into_iter().flatten().map(|(name, child)| (name.clone(), child));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    for (name, child) in fields.chain(items).filter(|(_, child)| child.is_object() || child.is_array()) {
        if !(path.is_empty() && DIAGNOSTICS.contains(&name.as_str())) {
            path.push(name);
            find(child, path, &place, found);
            path.pop();
        }
    }
}

fn name_of(test: &Value, path: &[String]) -> String {
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    match (&steps[..], test["first"].as_str().zip(test["second"].as_str())) {
        (_, Some((first, second))) => format!("{first} - {second}"),
        ([], _) => test["test"].as_str().unwrap_or("the test").to_owned(),
        ([field], _) => field.replace('_', " "),
        (["contrasts", parameter, groups], _) => format!("{parameter}, {groups}"),
        (["anova", "type_3", effect], _) => format!("{effect} (type III)"),
        (["strata", level], _) => format!("stratum {level}"),
        ([.., last], _) => test["label"].as_str().unwrap_or(last).to_owned(),
    }
}
