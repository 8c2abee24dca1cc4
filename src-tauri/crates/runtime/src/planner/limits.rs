//! The limits of time and money that a request sets, whatever form plans it.

use serde::Deserialize;
use serde_json::{Value, json};
use study::{Contract, PlanSetup};

use super::wording::holds_amount;

/// How the words for lengths of time begin, and how many minutes each is.
const TIMES: [(&str, f64); 6] =
    [("sec", 1.0 / 60.0), ("min", 1.0), ("hour", 60.0), ("hr", 60.0), ("day", 1440.0), ("week", 10_080.0)];

#[derive(Deserialize)]
pub(crate) struct Limits {
    max_minutes: Option<f64>,
    max_cost_usd: Option<f64>,
}

impl Limits {
    /// Adds its optional fields to the schema of a form.
    pub fn offered_in(mut schema: Value) -> Value {
        for field in ["max_minutes", "max_cost_usd"] {
            schema["properties"][field] = json!({"type": "number"});
        }
        schema
    }

    /// A follow-up starts from the earlier study's limits. Returns what to tell the user.
    pub fn apply(&self, setup: &PlanSetup, said: &str, contract: &mut Contract) -> Vec<String> {
        let budget = &mut contract.budget;
        if let Some(earlier) = setup.follows.as_ref().map(|earlier| earlier.contract.budget) {
            (budget.wall_seconds, budget.cost_usd) = (earlier.wall_seconds, earlier.cost_usd);
        }
        let spoken = super::wording::words(said);
        let is_spoken =
            |start: &str| spoken.iter().any(|word| word.trim_start_matches(char::is_numeric).starts_with(start));
        let units: Vec<f64> = TIMES.iter().filter(|(start, _)| is_spoken(start)).map(|(_, minutes)| *minutes).collect();
        let speaks_of_money = said.contains('$') || ["usd", "dollar", "cents", "spend"].into_iter().any(is_spoken);
        let mut doubted = Vec::new();
        if let Some(minutes) = self.max_minutes.filter(|&it| it > 0.0 && 60.0 * it != budget.wall_seconds) {
            // "An hour" and "a quarter of an hour" hold no number.
            if units.iter().any(|&unit| holds_amount(said, minutes / unit) || (unit == 60.0 && minutes <= unit)) {
                budget.wall_seconds = 60.0 * minutes;
            } else if !units.is_empty() {
                doubted.push(format!("{minutes} minutes"));
            }
        }
        if let Some(cost) = self.max_cost_usd.filter(|&it| it > 0.0 && it != budget.cost_usd && speaks_of_money) {
            if (cost == 1.0 && said.contains("a dollar"))
                || holds_amount(said, cost)
                || holds_amount(said, 100.0 * cost)
            {
                budget.cost_usd = cost;
            } else {
                doubted.push(format!("${cost}"));
            }
        }
        doubted.into_iter().map(|limit| super::overruled(&format!("a limit of {limit}"))).collect()
    }
}
