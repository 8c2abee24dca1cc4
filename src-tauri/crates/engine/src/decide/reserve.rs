//! Budget is set aside before each request is sent, so that calls in parallel cannot overshoot it.

use jiff::Timestamp;
use study::{Allowance, Amounts, Blob, Bound, CallStart, Fact, Failure, History, Pricing, Purpose, Result, Route};

use super::shortfall::exhausted;
use super::{Decision, Surroundings};

#[derive(Debug, Clone)]
pub struct Offer {
    pub route: Route,
    pub provider: String,
    pub model: String,
    pub prompt: Blob,
    /// Of its first request.
    pub bound: Bound,
}

/// An open call asks for room before each of its requests: the first, a retry, a repair or a fallback.
#[derive(Debug, Clone)]
pub struct Claim {
    pub call: String,
    /// What its earlier requests are charged.
    pub spent: Allowance,
    pub bound: Bound,
}

/// The next step in settling claims. With neither part, those that remain wait for other calls to end.
#[derive(Debug, Default)]
pub struct Ruling {
    pub fact: Option<Fact>,
    /// The position of a claim, and the request that it may send once the fact is committed.
    pub answer: Option<(usize, Result<Bound>)>,
}

/// The event that starts a call. `BUDGET_EXHAUSTED` may pass once open calls have given back what they did not use.
pub(super) fn start_call(history: &History, purpose: Purpose, surroundings: &Surroundings) -> Result<Decision> {
    let left = history.remaining(surroundings.now);
    let offer = match &surroundings.quoted {
        Some((quoted, offer)) if *quoted == purpose => offer.clone()?,
        _ => return Ok(Decision::Quote(purpose)),
    };
    // Rather than be cut short, a call waits for the others.
    let is_alone = history.open_calls().next().is_none();
    let bound = offer.bound.within(left.into()).filter(|bound| is_alone || *bound == offer.bound);
    let bound = bound.ok_or_else(|| no_room(history, offer.bound, left))?;
    Ok(vec![Fact::CallStarted(CallStart {
        id: format!("call-{}", history.calls.len() + 1),
        purpose,
        reserved: bound.at_most(),
        priced: true,
        route: offer.route,
        provider: offer.provider,
        model: offer.model,
        prompt: offer.prompt,
    })]
    .into())
}

/// The caller applies the ruling, drops the claim that it answers, and asks again until it is empty.
pub fn rule_on(history: &History, claims: &[Claim], now: Timestamp) -> Ruling {
    let left_for = |claim: &Claim| {
        let others = history.open_calls().filter(|call| call.id != claim.call);
        let held = others.fold(claim.spent, |sum, call| sum.plus(call.reserved));
        history.limit.minus(Amounts { wall_seconds: history.wall_seconds(now), ..history.spent }.plus(held.into()))
    };
    let hold = |claim: &Claim, reserved: Allowance| {
        let is_news = history.calls.get(&claim.call).is_some_and(|call| call.reserved != reserved);
        is_news.then(|| Fact::CallReserved { id: claim.call.clone(), reserved })
    };
    let answer = |position: usize| {
        let (claim, left) = (&claims[position], left_for(&claims[position]));
        let bound = claim.bound.within(left.into()).ok_or_else(|| no_room(history, claim.bound, left));
        let fact = bound.as_ref().ok().and_then(|bound| hold(claim, claim.spent.plus(bound.at_most())));
        Ruling { fact, answer: Some((position, bound)) }
    };
    let fits_whole = |claim: &Claim| claim.bound.within(left_for(claim).into()) == Some(claim.bound);
    if let Some(position) = claims.iter().position(fits_whole) {
        return answer(position);
    }
    // A call that waits holds no more than it has spent. When all wait, the first gets what is left.
    let all_wait = !claims.is_empty() && history.open_calls().count() == claims.len();
    match claims.iter().skip(usize::from(all_wait)).find_map(|claim| hold(claim, claim.spent)) {
        None if all_wait => answer(0),
        fact => Ruling { fact, answer: None },
    }
}

fn no_room(history: &History, bound: Bound, left: Amounts) -> Failure {
    let more = Amounts::from(bound.at_most()).minus(left);
    let mut failure = exhausted(history, more, left);
    if bound.pricing == Pricing::Assumed && more.cost_usd > 0.0 {
        failure.message +=
            " The model's price is assumed, and cautious. You can give its own under Settings → Providers.";
    }
    failure
}
