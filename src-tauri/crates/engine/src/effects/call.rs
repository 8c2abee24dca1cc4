//! One model call, and what its answer becomes.

use std::time::Instant;

use futures_util::future::BoxFuture;
use providers::{Outcome, Payer, Purse, Stops};
use serde_json::Value;
use study::{Allowance, Bound, CallRecord, Ending, Fact, Failure, ModelCall, Proposal, Purpose, Result, Spender};
use tokio::sync::oneshot;
use tokio::task::block_in_place;

use super::Context;
use super::Message;
use crate::decide::Claim;

/// A preview shows the end of a longer reply.
const LIVE_BYTES: usize = 64 << 10;
const MOST_PACKAGES: usize = 8;

pub(super) async fn perform(context: &Context, call: &ModelCall) -> Vec<Fact> {
    if context.inherited {
        let lost =
            block_in_place(|| context.services.lost_call(&context.history, call, context.wind_down.is_cancelled()));
        return vec![lost];
    }
    let started = Instant::now();
    let mut record = CallRecord::of_charges(&call.record.provider, &call.record.model, []);
    let (mut transcript, mut consequence) = (None, None);
    let answer = match ask(context, call).await {
        Ok(outcome) => {
            record = outcome.record.clone();
            let store = || {
                transcript = Some(context.blobs().put_json(&outcome.transcript)?);
                let answer = outcome.answer.as_ref().map_err(Failure::clone)?;
                consequence = interpret(context, call, answer)?;
                context.blobs().put_json(answer)
            };
            context.store_patiently(store).await
        }
        Err(failure) => Err(failure),
    };
    let finished = Fact::CallFinished {
        id: call.id.clone(),
        ending: Ending {
            duration_ms: started.elapsed().as_millis() as u64,
            abandoned: answer.is_err() && context.wind_down.is_cancelled(),
            failure: answer.as_ref().err().cloned(),
        },
        charged: record.charged(),
        record: Some(record),
        transcript,
        answer: answer.ok(),
    };
    std::iter::once(finished).chain(consequence).collect()
}

async fn ask(context: &Context, call: &ModelCall) -> Result<Outcome> {
    let (services, shared) = (&context.services, &context.shared);
    let request = services.providers.request(call.route, context.blobs().read_json(&call.prompt)?)?;
    let key = (context.history.id.clone(), call.id.clone());
    let on_text = |text: &str| {
        let mut replies = shared.live_replies.lock();
        let so_far = replies.entry(key.clone()).or_default();
        so_far.push_str(text);
        if so_far.len() > LIVE_BYTES {
            so_far.drain(..so_far.ceil_char_boundary(so_far.len() - LIVE_BYTES / 2));
        }
    };
    let variables = shared.variables_of(&context.history.id);
    let spender = Spender::Call { log: context.history.id.clone(), call: call.id.clone() };
    let stops = Stops { abandon: context.abandon.clone(), wind_down: context.wind_down.clone() };
    let payer = Payer { ledger: &services.ledger, spender };
    let outcome = services.providers.call(&request, &payer, context, &variables, &on_text, &stops).await;
    shared.live_replies.lock().remove(&key);
    Ok(outcome)
}

impl Purse for Context {
    fn cover(&self, spent: Allowance, bound: Bound) -> BoxFuture<'_, Result<Bound>> {
        Box::pin(async move {
            let (claimant, ruling) = oneshot::channel();
            let claim = Claim { call: self.id.clone(), spent, bound };
            self.inbox.send(Message::Claim(claim, claimant)).map_err(Failure::internal)?;
            ruling.await.map_err(Failure::internal)?
        })
    }
}

fn interpret(context: &Context, call: &ModelCall, answer: &Value) -> Result<Option<Fact>> {
    Ok(match &call.purpose {
        Purpose::Plan => Some(Fact::PlanReasoned { answer: answer.clone() }),
        Purpose::Deliverable { .. } => None,
        Purpose::Candidate { candidate, origin, parent } => {
            let script = answer["script"].as_str().unwrap_or_default();
            let earlier = parent.as_ref().and_then(|id| context.history.candidates.get(id)?.proposal.script.clone());
            let name = format!("{candidate}.py");
            let stored = context.keep_bytes(&name, "script", script.as_bytes(), earlier.into_iter().collect())?;
            Some(Fact::Proposed(Proposal {
                id: candidate.clone(),
                origin: *origin,
                parent: parent.clone(),
                approach: study::excerpt(answer["approach"].as_str().unwrap_or_default(), 2000),
                script: Some(stored.id),
                step: None,
                packages: requested_packages(script),
            }))
        }
    })
}

/// The names on a line `# packages: a, b`, less those that every job has.
fn requested_packages(script: &str) -> Vec<String> {
    let listed = script.lines().find_map(|line| line.trim().strip_prefix("# packages:")).unwrap_or_default();
    let names = listed.split(',').map(|name| name.trim().to_lowercase());
    let is_extra = |name: &String| {
        !jobs::BASE_PACKAGES.contains(&name.as_str()) && name != "none" && jobs::check_package(name).is_ok()
    };
    names.filter(is_extra).collect::<indexmap::IndexSet<_>>().into_iter().take(MOST_PACKAGES).collect()
}
