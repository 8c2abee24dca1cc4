//! Budget is set aside before a call starts, so that calls in parallel cannot overshoot it.

use study::{Allowance, Blob, CallRecord, CallStart, Code, Fact, Failure, Purpose, Result, Route, Study};

use super::Surroundings;

/// An answer and two repairs of it.
const MOST_REPLIES: u64 = 3;
/// With less room than this for its reply, a call is not worth making.
const SHORTEST_REPLY_TOKENS: u64 = 512;

#[derive(Debug, Clone)]
pub struct Offer {
    pub route: Route,
    pub provider: String,
    pub model: String,
    pub prompt: Blob,
    /// An upper bound.
    pub input_tokens: u64,
    pub max_output_tokens: u64,
    /// Dollars for an input token and for an output token, if known.
    pub price: Option<(f64, f64)>,
}

impl Offer {
    fn cost_usd(&self, output_tokens: u64) -> f64 {
        self.price.map_or(0.0, |(input, output)| input * self.input_tokens as f64 + output * output_tokens as f64)
    }
}

pub(super) fn exhausted(key: &str) -> Failure {
    Failure::new(
        Code::BudgetExhausted,
        format!("The budget for {key} is used up."),
        format!("Add to {key} and resume, or finish with the best so far. The test rows are still sealed."),
    )
}

/// The event that starts a call. `BUDGET_EXHAUSTED` may pass once open calls have given back what they did not use.
pub(super) fn start_call(study: &Study, purpose: Purpose, surroundings: &Surroundings) -> Result<Vec<Fact>> {
    let left = study.remaining(surroundings.now);
    let offer = (surroundings.offer)(&purpose)?;
    // Rather than be cut short, a call waits for the others.
    let alone = study.open_calls().next().is_none();
    let output_tokens =
        if alone { offer.max_output_tokens.min(SHORTEST_REPLY_TOKENS) } else { offer.max_output_tokens };
    if left.model_calls == 0 {
        return Err(exhausted("model_calls"));
    } else if left.tokens < offer.input_tokens + output_tokens {
        return Err(exhausted("tokens"));
    } else if left.cost_usd < offer.cost_usd(output_tokens) {
        return Err(exhausted("cost_usd"));
    }
    let replies = left.model_calls.min(MOST_REPLIES);
    let cost_usd = match offer.price {
        Some(_) => offer.cost_usd(offer.max_output_tokens) * replies as f64,
        // The route's fallbacks may have a price.
        None => left.cost_usd / MOST_REPLIES as f64,
    };
    Ok(vec![Fact::CallStarted(CallStart {
        id: format!("call-{}", study.calls.len() + 1),
        purpose,
        reserved: Allowance {
            replies,
            tokens: left.tokens.min((offer.input_tokens + offer.max_output_tokens) * replies),
            cost_usd: cost_usd.min(left.cost_usd),
        },
        priced: offer.price.is_some(),
        route: offer.route,
        provider: offer.provider,
        model: offer.model,
        prompt: offer.prompt,
    })])
}

/// What a call costs the budget. With no record, its outcome is unknown and it is charged its reservation. A count
/// that the provider left out is charged at the most that the replies could have used.
pub fn charge(reserved: Allowance, priced: bool, record: Option<&CallRecord>) -> Allowance {
    let reserved = Allowance { cost_usd: if priced { reserved.cost_usd } else { 0.0 }, ..reserved };
    let Some(record) = record else { return reserved };
    let replies = (1 + u64::from(record.repairs)).min(reserved.replies);
    let share = replies as f64 / reserved.replies.max(1) as f64;
    Allowance {
        replies,
        tokens: record.tokens.map_or((reserved.tokens as f64 * share) as u64, |tokens| tokens.input + tokens.output),
        cost_usd: record.cost_usd.unwrap_or(reserved.cost_usd * share),
    }
}
