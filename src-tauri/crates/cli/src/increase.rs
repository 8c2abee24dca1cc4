//! An increase of a budget, as the user types it: `KEY=AMOUNT`.

use serde_json::{Map, Value};
use study::{Amounts, Failure, Result};

pub fn parse_increase<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Amounts> {
    let parse = |pair: &str| -> Option<Amounts> {
        let (key, amount) = pair.split_once('=')?;
        let amount: f64 = amount.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0)?;
        let amount = if amount.fract() == 0.0 { Value::from(amount as u64) } else { Value::from(amount) };
        serde_json::from_value(Map::from_iter([(key.trim().to_owned(), amount)]).into()).ok()
    };
    pairs.into_iter().try_fold(Amounts::default(), |sum, pair| {
        let hint = "Give a finite amount above zero for wall_seconds, jobs, model_calls, tokens or cost_usd.";
        Ok(sum.plus(parse(pair).ok_or_else(|| Failure::invalid_request(format!("{pair} is not an increase."), hint))?))
    })
}
