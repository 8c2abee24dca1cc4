//! One model call: the route's choices in order, each with its retries and repairs. Each request is paid for on its own.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use host::Variables;
use serde_json::{Value, json};
use study::{Allowance, Bound, CallRecord, Code, Failure, Result, Route};

use crate::Providers;
use crate::errors::{Fault, invalid_output, shortened};
use crate::ledger::Payer;
use crate::pace::Slot;
use crate::prices::Tariff;
use crate::session::{Attempt, Session, bound};
use crate::settings::{Choice, Provider};
use crate::stops::Stops;
use crate::transcript::Exchange;
use crate::wire::{Dialect, Outgoing};

const MOST_ATTEMPTS: u32 = 3;
const MOST_REPAIRS: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Most rate limits are for a minute, so a busy server is tried for that long, and at most once for each second of it.
const BUSY_PATIENCE: Duration = Duration::from_secs(60);
const MOST_BUSY_ATTEMPTS: u32 = 60;

/// What a call is for: a structured answer, or a turn of a conversation.
pub(crate) trait Errand: Sync {
    type Answer: Send;

    fn route(&self) -> Route;

    fn dialect(&self, provider: &Provider) -> Dialect {
        Dialect::of(provider)
    }

    fn outgoing(&self, provider: &Provider, dialect: &Dialect) -> Outgoing;

    /// Whether there is a way to ask less of a server that has turned `sent` down.
    fn give_way(&self, provider: &Provider, dialect: &mut Dialect, sent: &Outgoing, fault: &Fault) -> bool;

    /// The error says what is wrong, for the user and for the model that is to repair it.
    fn read(
        &self,
        provider: &Provider,
        dialect: &Dialect,
        sent: &Outgoing,
        attempt: &Attempt,
    ) -> Result<Self::Answer, String>;

    /// Whether a failed attempt led to a change that is worth another request.
    fn correct(&self, provider: &Provider, dialect: &mut Dialect, sent: &Outgoing, attempt: &Attempt) -> bool {
        if attempt.missed_tools {
            dialect.by_action = provider.tool_mode.is_none();
            return dialect.by_action;
        }
        attempt.fault.as_ref().is_some_and(|fault| {
            dialect.adapt(provider, fault, attempt.output_limit) || self.give_way(provider, dialect, sent, fault)
        })
    }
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

#[derive(Debug)]
pub struct CallResult<T = Value> {
    pub answer: Result<T>,
    pub record: CallRecord,
    /// `{exchanges: [Exchange]}`.
    pub transcript: Value,
}

impl Providers {
    pub(crate) fn first_dialect(&self, errand: &impl Errand, provider: &Provider) -> Dialect {
        let mut dialect = errand.dialect(provider);
        dialect.by_action |= provider.tool_mode.is_none() && self.servers.of(provider).ignores_tools;
        dialect
    }

    pub(crate) fn quote_errand(&self, errand: &impl Errand) -> Result<Quote> {
        let stored = self.first_choice(errand.route())?;
        let dialect = self.first_dialect(errand, &stored.provider);
        let bound =
            bound(&stored.provider, &Tariff::of(&stored), &errand.outgoing(&stored.provider, &dialect), &dialect);
        Ok(Quote { provider: stored.provider.name, model: stored.provider.model, bound })
    }

    pub(crate) async fn run_errand<E: Errand>(
        &self,
        errand: &E,
        payer: &Payer<'_>,
        purse: &dyn Purse,
        variables: &Variables,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> CallResult<E::Answer> {
        let started = Instant::now();
        let (record, exchanges) = (CallRecord::of_charges("", "", []), Vec::new());
        let mut call = Call { providers: self, errand, payer, purse, variables, on_text, stops, record, exchanges };
        let answer = call.follow_route().await;
        let record = CallRecord { latency_ms: started.elapsed().as_millis() as u64, ..call.record };
        CallResult { answer, record, transcript: json!({"exchanges": call.exchanges}) }
    }
}

struct Call<'a, E> {
    providers: &'a Providers,
    errand: &'a E,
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

/// A full context stays the cause when a fallback fails too, since the caller can mend that by itself.
fn after_fallback(earlier: &Failure, failure: Failure) -> Failure {
    if earlier.code == Code::ContextTooLong && ![Code::BudgetExhausted, Code::JobStopped].contains(&failure.code) {
        return Failure { message: format!("{} After that: {}", earlier.message, failure.message), ..earlier.clone() };
    }
    following(earlier, failure)
}

impl<E: Errand> Call<'_, E> {
    async fn follow_route(&mut self) -> Result<E::Answer> {
        let route = self.providers.read()?.route(self.errand.route())?.clone();
        let mut answer = self.ask(&route.first, route.fallbacks.is_empty()).await;
        for (number, choice) in (1..).zip(&route.fallbacks) {
            let Some(earlier) = answer.as_ref().err().cloned() else { break };
            if earlier.code == Code::BudgetExhausted || self.stops.wind_down.is_cancelled() {
                break;
            }
            self.record.fallback = true;
            let is_last = number == route.fallbacks.len();
            answer = self.ask(choice, is_last).await.map_err(|failure| after_fallback(&earlier, failure));
        }
        answer
    }

    async fn ask(&mut self, choice: &Choice, is_last: bool) -> Result<E::Answer> {
        let stored = self.providers.read()?.resolve(choice)?;
        (self.record.provider, self.record.model) = (stored.provider.name.clone(), stored.provider.model.clone());
        let mut session = self.stops.unless_wound_down(self.providers.open(stored, None, self.variables)).await??;
        // A fallback is there to be asked while the choice before it is busy.
        let patience = if is_last { BUSY_PATIENCE.min(session.provider.timeout()) } else { Duration::ZERO };

        let mut dialect = self.providers.first_dialect(self.errand, &session.provider);
        // Only the last reply is shown back, with what is wrong with it, so that a repair fits a small context.
        let mut to_repair = None::<(String, String)>;
        let mut purpose = if self.record.fallback { "fallback" } else { "answer" };
        let (mut attempts, mut repairs, mut earlier) = (Attempts::default(), 0, None::<Failure>);
        loop {
            let mut outgoing = self.errand.outgoing(&session.provider, &dialect);
            if let Some((reply, problem)) = &to_repair {
                outgoing.ask_again(reply, problem);
            }
            let (attempt, slot) = match (self.send(&mut session, &outgoing, &dialect).await, earlier) {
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
            let mut exchange = Exchange { purpose: purpose.to_owned(), ..attempt.exchange.clone() };
            purpose = "retry";

            let Some(fault) = &attempt.fault else {
                slot.answered();
                let answer = self.errand.read(provider, &dialect, &outgoing, &attempt);
                exchange.failure = answer.as_ref().err().map(|problem| invalid_output(provider, problem));
                let text = shortened(exchange.text.trim(), 4000);
                self.exchanges.push(exchange);
                let problem = match answer {
                    Ok(value) => return Ok(value),
                    Err(problem) if repairs == MOST_REPAIRS => return Err(invalid_output(provider, &problem)),
                    Err(problem) => problem,
                };
                earlier = Some(invalid_output(provider, &problem));
                to_repair = Some((text, problem));
                (purpose, attempts, repairs) = ("repair", Attempts::default(), repairs + 1);
                continue;
            };
            self.exchanges.push(exchange);
            earlier = Some(fault.failure.clone());
            if self.errand.correct(provider, &mut dialect, &outgoing, &attempt) {
                continue;
            }
            let wait = attempts.after(fault, patience)?;
            if fault.busy {
                slot.turned_away(wait);
            } else {
                drop(slot);
                self.stops.unless_wound_down(tokio::time::sleep(wait)).await?;
            }
        }
    }

    /// One request, once the budget, the server's pace and the ledger have each let it go.
    async fn send(&mut self, session: &mut Session, outgoing: &Outgoing, dialect: &Dialect) -> Result<(Attempt, Slot)> {
        let wanted = bound(&session.provider, &session.tariff, outgoing, dialect);
        let allowed = self.stops.unless_wound_down(self.purse.cover(self.record.charged(), wanted)).await??;
        let slot = self.stops.unless_wound_down(self.providers.pace.slot(&session.provider)).await?;
        // The cap may have been changed since the call began.
        if let Ok(stored) = self.providers.read()?.find(&session.provider.name) {
            session.provider.monthly_cap_usd = stored.provider.monthly_cap_usd;
        }
        if self.exchanges.last().is_some_and(|exchange| !exchange.text.is_empty()) {
            (self.on_text)("\n\n");
        }
        let dialect = dialect.limited_to(allowed.output_tokens);
        let mut attempt = session.ask(self.payer, outgoing, &dialect, self.on_text, self.stops).await?;
        self.record.add_attempt(attempt.charge.clone());
        if let Some(fault) =
            attempt.fault.as_mut().filter(|it| it.failure.code == Code::OutputTruncated && allowed != wanted)
        {
            let message =
                format!("The reply was cut off at the {} tokens that the budget had room for.", attempt.output_limit);
            fault.failure = Failure::new(Code::BudgetExhausted, message, "Add to the budget, then resume.");
        }
        Ok((attempt, slot))
    }
}
