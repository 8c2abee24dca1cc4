//! One model call: the route's choices in order, each with its retries and repairs. Each request is paid for on its own.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use host::Variables;
use serde_json::{Value, json};
use study::{Allowance, Bound, CallRecord, Code, Failure, Result, Route};
use tokio_util::sync::CancellationToken;

use crate::Providers;
use crate::answer::Reader;
use crate::errors::{Fault, shortened, stopped};
use crate::ledger::Payer;
use crate::pace::Slot;
use crate::prices::Tariff;
use crate::session::{Exchange, Session, Turn, bound};
use crate::settings::{Choice, Provider};
use crate::wire::{Dialect, Prompt};

const MOST_ATTEMPTS: u32 = 3;
const MOST_REPAIRS: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Most rate limits are for a minute, so a busy server is tried for that long, and at most once for each second of it.
const BUSY_PATIENCE: Duration = Duration::from_secs(60);
const MOST_BUSY_ATTEMPTS: u32 = 60;

#[derive(Debug, Clone)]
pub struct Request {
    pub(crate) route: Route,
    pub(crate) system: String,
    pub(crate) prompt: String,
    pub(crate) schema_name: String,
    pub(crate) schema: Value,
}

/// The route's first choice, and the most that the first request to it can take.
#[derive(Debug, Clone, PartialEq)]
pub struct Quote {
    pub provider: String,
    pub model: String,
    pub bound: Bound,
}

/// The budget that a call draws on.
pub trait Purse: Sync {
    /// Sets aside room for one more request, beside what the call has `spent`. It may wait for other calls, and may
    /// give the request a lower limit on output.
    fn cover(&self, spent: Allowance, bound: Bound) -> BoxFuture<'_, Result<Bound>>;
}

#[derive(Debug, Clone)]
pub struct Stops {
    /// Hangs up at once.
    pub abandon: CancellationToken,
    /// Lets the reply that is under way arrive, and sends nothing more. It follows `abandon`.
    pub wind_down: CancellationToken,
}

impl Default for Stops {
    fn default() -> Self {
        let abandon = CancellationToken::new();
        Self { wind_down: abandon.child_token(), abandon }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub answer: Result<Value>,
    pub record: CallRecord,
    /// `{exchanges: [Exchange]}`.
    pub transcript: Value,
}

impl Request {
    pub(crate) fn first_prompt(&self) -> Prompt<'_> {
        Prompt {
            system: &self.system,
            turns: vec![self.prompt.clone()],
            schema_name: &self.schema_name,
            schema: &self.schema,
        }
    }
}

impl Providers {
    pub fn quote(&self, request: &Request) -> Result<Quote> {
        let settings = self.read()?;
        let stored = settings.resolve(&settings.route(request.route)?.first)?;
        let bound =
            bound(&stored.provider, &Tariff::of(&stored), &request.first_prompt(), &Dialect::of(&stored.provider));
        Ok(Quote { provider: stored.provider.name, model: stored.provider.model, bound })
    }

    /// However it ends, its record has a charge for each line that it left in the ledger.
    pub async fn call(
        &self,
        request: &Request,
        payer: &Payer<'_>,
        purse: &dyn Purse,
        variables: &Variables,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> Outcome {
        let started = Instant::now();
        let (record, exchanges) = (CallRecord::of_charges("", "", []), Vec::new());
        let mut call = Call { providers: self, request, payer, purse, variables, on_text, stops, record, exchanges };
        let answer = call.follow_route().await;
        let record = CallRecord { latency_ms: started.elapsed().as_millis() as u64, ..call.record };
        Outcome { answer, record, transcript: json!({"exchanges": call.exchanges}) }
    }
}

struct Call<'a> {
    providers: &'a Providers,
    request: &'a Request,
    payer: &'a Payer<'a>,
    purse: &'a dyn Purse,
    variables: &'a Variables,
    on_text: &'a (dyn Fn(&str) + Send + Sync),
    stops: &'a Stops,
    record: CallRecord,
    exchanges: Vec<Exchange>,
}

/// The failed attempts at one request.
#[derive(Default)]
struct Attempts {
    failed: u32,
    turned_away: u32,
    first_turned_away: Option<Instant>,
}

impl Attempts {
    /// How long to wait before the next attempt, if there is to be one. `patience` is for a server that is busy.
    fn after(&mut self, fault: &Fault, patience: Duration) -> Result<Duration> {
        let may_go_on = if fault.busy {
            self.turned_away += 1;
            let is_patient = self.first_turned_away.get_or_insert_with(Instant::now).elapsed() < patience;
            self.turned_away < if is_patient { MOST_BUSY_ATTEMPTS } else { MOST_ATTEMPTS }
        } else {
            self.failed += 1;
            self.failed < MOST_ATTEMPTS
        };
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failed + self.turned_away - 1));
        match fault.wait.unwrap_or(backoff.min(LONGEST_BACKOFF).mul_f64(rand::random_range(0.75..1.0))) {
            _ if !fault.transient || !may_go_on => Err(fault.failure.clone()),
            wait if wait > LONGEST_WAIT => Err(Failure {
                hint: format!("The provider asks for a wait of {} s. Try again then.", wait.as_secs()),
                ..fault.failure.clone()
            }),
            wait => Ok(wait),
        }
    }
}

fn following(earlier: &Failure, failure: Failure) -> Failure {
    Failure { message: format!("{} Before that: {}", failure.message, earlier.message), ..failure }
}

impl Call<'_> {
    async fn follow_route(&mut self) -> Result<Value> {
        let reader = Reader::new(&self.request.schema)?;
        let route = self.providers.read()?.route(self.request.route)?.clone();
        let mut answer = self.ask(&route.first, &reader, route.fallbacks.is_empty()).await;
        for (number, choice) in (1..).zip(&route.fallbacks) {
            let Err(earlier) = answer.as_ref() else { break };
            if earlier.code == Code::BudgetExhausted || self.stops.wind_down.is_cancelled() {
                break;
            }
            self.record.fallback = true;
            let is_last = number == route.fallbacks.len();
            answer = self.ask(choice, &reader, is_last).await.map_err(|failure| following(earlier, failure));
        }
        answer
    }

    async fn ask(&mut self, choice: &Choice, reader: &Reader<'_>, is_last: bool) -> Result<Value> {
        let stored = self.providers.read()?.resolve(choice)?;
        (self.record.provider, self.record.model) = (stored.provider.name.clone(), stored.provider.model.clone());
        let mut session = self.unless_stopped(self.providers.open(stored, None, self.variables)).await??;
        // A fallback is there to be asked while the choice before it is busy.
        let patience = if is_last { BUSY_PATIENCE.min(session.provider.timeout()) } else { Duration::ZERO };

        let (mut prompt, mut dialect) = (self.request.first_prompt(), Dialect::of(&session.provider));
        let mut purpose = if self.record.fallback { "fallback" } else { "answer" };
        let (mut attempts, mut repairs, mut earlier) = (Attempts::default(), 0, None::<Failure>);
        loop {
            let (turn, slot) = match (self.send(&mut session, &prompt, &dialect).await, earlier) {
                (Ok(sent), _) => sent,
                // An outage that has used up the budget is still an outage.
                (Err(refusal), Some(fault))
                    if refusal.code == Code::BudgetExhausted && fault.code != Code::StructuredOutputInvalid =>
                {
                    return Err(fault);
                }
                (Err(refusal), Some(earlier)) => return Err(following(&earlier, refusal)),
                (Err(refusal), None) => return Err(refusal),
            };
            let provider = &session.provider;
            self.record.repairs += u32::from(purpose == "repair");
            let mut exchange = Exchange { purpose: purpose.to_owned(), ..turn.exchange };
            purpose = "retry";

            let Some(fault) = turn.fault else {
                slot.answered();
                let answer = reader.read(&exchange.text);
                exchange.failure = answer.as_ref().err().map(|problem| invalid_output(provider, problem));
                let text = shortened(exchange.text.trim(), 4000);
                self.exchanges.push(exchange);
                let problem = match answer {
                    Ok(value) => return Ok(value),
                    Err(problem) if repairs == MOST_REPAIRS => return Err(invalid_output(provider, &problem)),
                    Err(problem) => problem,
                };
                earlier = Some(invalid_output(provider, &problem));
                // Only the last reply is shown back, so that a repair fits a small context.
                prompt.turns.truncate(1);
                prompt.turns.push(if text.is_empty() { "(nothing)".to_owned() } else { text });
                prompt.turns.push(format!(
                    "That reply cannot be used: {problem}. Answer again, in full, with one JSON object that fits this JSON schema:\n{}",
                    prompt.schema
                ));
                (purpose, attempts, repairs) = ("repair", Attempts::default(), repairs + 1);
                continue;
            };
            self.exchanges.push(exchange);
            earlier = Some(fault.failure.clone());
            if dialect.adapt(provider, &fault, turn.output_limit) || dialect.loosen(provider, &fault) {
                continue;
            }
            let wait = attempts.after(&fault, patience)?;
            if fault.busy {
                slot.turned_away(wait);
            } else {
                drop(slot);
                self.unless_stopped(tokio::time::sleep(wait)).await?;
            }
        }
    }

    /// One request, once the budget, the server's pace and the ledger have each let it go.
    async fn send(&mut self, session: &mut Session, prompt: &Prompt<'_>, dialect: &Dialect) -> Result<(Turn, Slot)> {
        let wanted = bound(&session.provider, &session.tariff, prompt, dialect);
        let allowed = self.unless_stopped(self.purse.cover(self.record.charged(), wanted)).await??;
        let slot = self.unless_stopped(self.providers.pace.slot(&session.provider)).await?;
        // The cap may have been changed since the call began.
        if let Ok(stored) = self.providers.read()?.find(&session.provider.name) {
            session.provider.monthly_cap_usd = stored.provider.monthly_cap_usd;
        }
        if self.exchanges.last().is_some_and(|exchange| !exchange.text.is_empty()) {
            (self.on_text)("\n\n");
        }
        let dialect = dialect.limited_to(allowed.output_tokens);
        let mut turn = session.ask(self.payer, prompt, &dialect, self.on_text, self.stops).await?;
        self.record.add_attempt(turn.charge.clone());
        if let Some(fault) =
            turn.fault.as_mut().filter(|it| it.failure.code == Code::OutputTruncated && allowed != wanted)
        {
            let message =
                format!("The reply was cut off at the {} tokens that the budget had room for.", turn.output_limit);
            fault.failure = Failure::new(Code::BudgetExhausted, message, "Add to the budget, then resume.");
        }
        Ok((turn, slot))
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.stops.wind_down.run_until_cancelled(work).await.ok_or_else(stopped)
    }
}

pub(crate) fn invalid_output(provider: &Provider, problem: &str) -> Failure {
    Failure::new(
        Code::StructuredOutputInvalid,
        format!("The reply of \"{}\" does not fit the schema: {problem}.", provider.name),
        "Test the connection, which finds the structured mode that works, or choose a stronger model.",
    )
}
