//! Budget is set aside before a call starts, so that calls in parallel cannot overshoot it.

use study::{Allowance, Blob, CallStart, Code, Fact, Failure, Purpose, Result, Route, Study};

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
    /// What the route's fallbacks may take once the first choice has used all its tries.
    pub for_fallbacks: Allowance,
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
    let tokens = (offer.input_tokens + offer.max_output_tokens) * replies;
    let cost_usd = offer.cost_usd(offer.max_output_tokens) * replies as f64;
    Ok(vec![Fact::CallStarted(CallStart {
        id: format!("call-{}", study.calls.len() + 1),
        purpose,
        reserved: Allowance {
            replies: left.model_calls.min(replies + offer.for_fallbacks.replies),
            tokens: left.tokens.min(tokens + offer.for_fallbacks.tokens),
            cost_usd: left.cost_usd.min(cost_usd + offer.for_fallbacks.cost_usd),
        },
        priced: offer.price.is_some(),
        route: offer.route,
        provider: offer.provider,
        model: offer.model,
        prompt: offer.prompt,
    })])
}

/// What a call costs the budget. One whose outcome is unknown is charged its reservation. One that got no reply still
/// counts as a call, so that failures cannot go on for ever.
pub fn charge(reserved: Allowance, spent: Option<Allowance>) -> Allowance {
    spent.map_or(reserved, |spent| Allowance { replies: spent.replies.max(1), ..spent })
}
