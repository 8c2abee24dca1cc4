//! Saying what a budget lacks for the next step, in the words of the dialog that adds to it.

use jiff::Timestamp;
use study::{Amounts, Code, Failure, History, dollars};

pub(super) fn out_of_time(history: &History, now: Timestamp) -> Failure {
    // A job that was let finish has taken the clock past the limit. The next step needs that made up, and a minute.
    let minutes = ((history.wall_seconds(now) - history.limit.wall_seconds) / 60.0).round().max(0.0) + 1.0;
    exhausted(history, Amounts { wall_seconds: 60.0 * minutes, ..Amounts::default() }, history.remaining(now))
}

pub(super) fn out_of_jobs(history: &History, now: Timestamp) -> Failure {
    exhausted(history, Amounts { jobs: 1, ..Amounts::default() }, history.remaining(now))
}

pub(super) fn exhausted(history: &History, more: Amounts, left: Amounts) -> Failure {
    // Up to a whole cent, but not for an error of rounding.
    let more = Amounts { cost_usd: (more.cost_usd * 100.0 - 1e-10).ceil() / 100.0, ..more };
    let (mut sentences, mut options) = (Vec::new(), Vec::new());
    let amounts = more.by_name().into_iter().zip(left.by_name()).zip(history.limit.by_name());
    for (((key, more), (_, left)), (_, limit)) in amounts.filter(|(((_, more), _), _)| *more > 0.0) {
        let (field, shown): (_, fn(f64) -> String) = match key {
            "wall_seconds" => ("Minutes", |seconds| ((seconds / 0.6).round() / 100.0).to_string()),
            "jobs" => ("Jobs", |count| count.to_string()),
            "model_calls" => ("Model calls", |count| count.to_string()),
            "tokens" => ("Tokens", |count| count.to_string()),
            _ => ("Cost (USD)", dollars),
        };
        options.push(format!("--add {key}={more}"));
        let [more, left, limit] = [more, left, limit].map(shown);
        sentences.push(format!("The next step needs {more} more under {field}, which has {left} of {limit} left."));
    }
    let hint = match history.run() {
        Some(_) => format!(
            "Add that and resume, or finish with the best so far. The test rows are still sealed. In a terminal: `budget RUN_ID {}`.",
            options.join(" ")
        ),
        None => format!("Add that and resume. In a terminal: `budget {} {}`.", history.id, options.join(" ")),
    };
    Failure::new(Code::BudgetExhausted, sentences.join(" "), hint)
}
