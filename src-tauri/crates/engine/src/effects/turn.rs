//! The request for a turn of a conversation, or for its summary.

use gate::Briefing;
use providers::TurnRequest;
use study::{Code, Failure, History, Purpose, Result, Route, Said};

use super::{Chat, Worker};
use crate::decide::Offer;
use crate::services::Services;

/// Where a model's window is larger or unknown. A longer history costs more than it helps.
const LARGEST_WINDOW: u64 = 200_000;
/// The rest is for the summary, and for one more turn with its results.
const SHARE_TO_FILL: f64 = 0.75;

pub(super) fn request(
    services: &Services,
    worker: &dyn Worker,
    history: &History,
    purpose: &Purpose,
) -> Result<(Briefing, TurnRequest)> {
    let (providers, blobs) = (&services.providers, &services.store.blobs);
    let Chat { briefing, messages } =
        worker.chat(history, blobs, purpose, providers.context_window(Route::Reasoning)?)?;
    let request = providers.turn_request(Route::Reasoning, &briefing, &messages, &|blob| blobs.read(blob))?;
    Ok((briefing, request))
}

/// Fails with `CONTEXT_TOO_LONG` where a summary is due.
pub(crate) fn offer_of_a_turn(
    services: &Services,
    worker: &dyn Worker,
    history: &History,
    purpose: &Purpose,
) -> Result<Offer> {
    let (providers, (briefing, request)) = (&services.providers, request(services, worker, history, purpose)?);
    let window = providers.context_window(Route::Reasoning)?.map_or(LARGEST_WINDOW, |it| it.min(LARGEST_WINDOW));
    let since_summary = history.conversation.entries.iter().rev().take_while(|it| !matches!(it.said, Said::Summary(_)));
    // A summary of one turn saves nothing.
    let is_worth_it = since_summary.filter(|it| matches!(it.said, Said::Assistant(_))).nth(1).is_some();
    if *purpose == Purpose::Turn
        && is_worth_it
        && providers.estimate_tokens(&request)? as f64 > SHARE_TO_FILL * window as f64
    {
        return Err(Failure::new(Code::ContextTooLong, "The model's window is nearly full.", ""));
    }
    let (quote, prompt) = (providers.quote_turn(&request)?, services.store.blobs.put_json(&briefing)?);
    Ok(Offer { route: Route::Reasoning, provider: quote.provider, model: quote.model, prompt, bound: quote.bound })
}
