//! One model call: the route's choices in order, each with its retries and repairs, all within an allowance.

use std::time::{Duration, Instant};

use host::Variables;
use serde_json::{Value, json};
use study::{Allowance, CallRecord, Charge, Code, Failure, Result, Route, Tokens};
use tokio_util::sync::CancellationToken;

use crate::Providers;
use crate::answer::Reader;
use crate::cap::{self, Hold};
use crate::errors::{shortened, stopped};
use crate::prices::{self, Rates};
use crate::session::{Exchange, Turn};
use crate::settings::{Choice, Format, Provider, Stored, Structured};
use crate::wire::{Dialect, Prompt};

const MOST_ATTEMPTS: u32 = 3;
const MOST_REPAIRS: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// With room for fewer tokens than this, a request would be paid for and bring nothing.
const LEAST_USEFUL_OUTPUT: u64 = 256;

#[derive(Debug, Clone)]
pub struct Request {
    pub(crate) route: Route,
    pub(crate) system: String,
    pub(crate) prompt: String,
    pub(crate) schema_name: String,
    pub(crate) schema: Value,
}

/// The most that one reply from the route's first choice can take.
#[derive(Debug, Clone, PartialEq)]
pub struct Quote {
    pub provider: String,
    pub model: String,
    pub input_tokens: u64,
    pub max_output_tokens: u64,
    pub price: Option<Rates>,
    /// What the route's fallbacks may take beyond that, repairs included. An unknown price adds no cost.
    pub for_fallbacks: Allowance,
}

impl Quote {
    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.max_output_tokens
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.price.map(|rates| rates.cost(self.input_tokens, self.max_output_tokens))
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub answer: Result<Value>,
    pub record: CallRecord,
    /// What it used of its allowance. A request that was not counted is taken at the most that it can have used.
    pub spent: Allowance,
    /// `{exchanges: [Exchange]}`.
    pub transcript: Value,
}

impl Request {
    fn first_prompt(&self) -> Prompt<'_> {
        Prompt {
            system: &self.system,
            turns: vec![self.prompt.clone()],
            schema_name: &self.schema_name,
            schema: &self.schema,
        }
    }
}

/// No token is shorter than a byte. The rest covers chat templates and what a service adds of its own.
fn most_input_tokens(provider: &Provider, prompt: &Prompt) -> u64 {
    let added = match (provider.format, provider.structured) {
        (Format::CodexCli, _) => 4_000,
        (Format::AnthropicMessages, _) | (_, Structured::ToolCall) => 600,
        _ => 100,
    };
    (prompt.system.len() + prompt.turns.iter().map(String::len).sum::<usize>() + prompt.schema.to_string().len()) as u64
        + added
}

impl Providers {
    pub fn quote(&self, request: &Request) -> Result<Quote> {
        let settings = self.read()?;
        let route = settings.route(request.route)?;
        let provider = settings.resolve(&route.first)?.provider;
        let input_tokens = most_input_tokens(&provider, &request.first_prompt());
        let replies = u64::from(1 + MOST_REPAIRS);
        let mut for_fallbacks = Allowance { replies: 0, tokens: 0, cost_usd: 0.0 };
        for Stored { provider, .. } in route.fallbacks.iter().flat_map(|choice| settings.resolve(choice)) {
            let input = most_input_tokens(&provider, &request.first_prompt());
            let cost = prices::rates(&provider, input).map_or(0.0, |rates| rates.cost(input, provider.output_limit()));
            for_fallbacks.replies += replies;
            for_fallbacks.tokens += replies * (input + provider.output_limit());
            for_fallbacks.cost_usd += replies as f64 * cost;
        }
        Ok(Quote {
            for_fallbacks,
            input_tokens,
            max_output_tokens: provider.output_limit(),
            price: prices::rates(&provider, input_tokens),
            provider: provider.name,
            model: provider.model,
        })
    }

    /// After `stop`, it ends at once, with the record of what had been sent.
    pub async fn call(
        &self,
        request: &Request,
        allowance: Allowance,
        variables: &Variables,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stop: &CancellationToken,
    ) -> Outcome {
        let started = Instant::now();
        let record = CallRecord { tokens: Some(Tokens::default()), cost_usd: Some(0.0), ..CallRecord::default() };
        let mut call = Call {
            providers: self,
            request,
            variables,
            on_text,
            stop,
            left: allowance,
            record,
            exchanges: Vec::new(),
            holds: Vec::new(),
        };
        let answer = call.follow_route().await;
        let record = CallRecord { latency_ms: started.elapsed().as_millis() as u64, ..call.record };
        let spent = Allowance {
            replies: allowance.replies - call.left.replies,
            tokens: record.tokens.map_or(allowance.tokens - call.left.tokens, |tokens| tokens.input + tokens.output),
            cost_usd: record.charges.iter().filter_map(|charge| charge.at_most_usd).fold(0.0, |sum, usd| sum + usd),
        };
        Outcome { answer, record, spent, transcript: json!({"exchanges": call.exchanges}) }
    }
}

struct Call<'a> {
    providers: &'a Providers,
    request: &'a Request,
    variables: &'a Variables,
    on_text: &'a (dyn Fn(&str) + Send + Sync),
    stop: &'a CancellationToken,
    left: Allowance,
    record: CallRecord,
    exchanges: Vec<Exchange>,
    holds: Vec<Hold>,
}

impl Call<'_> {
    async fn follow_route(&mut self) -> Result<Value> {
        let reader = Reader::new(&self.request.schema)?;
        let route = self.providers.read()?.route(self.request.route)?.clone();
        let mut answer = self.ask(&route.first, &reader, "answer").await;
        for choice in &route.fallbacks {
            let Err(earlier) = answer.as_ref() else { break };
            if earlier.code == Code::BudgetExhausted || self.left.replies == 0 || self.stop.is_cancelled() {
                break;
            }
            self.record.fallback = true;
            answer = self.ask(choice, &reader, "fallback").await.map_err(|failure| Failure {
                message: format!("{} Before that: {}", failure.message, earlier.message),
                ..failure
            });
        }
        answer
    }

    async fn ask(&mut self, choice: &Choice, reader: &Reader<'_>, first_purpose: &'static str) -> Result<Value> {
        let stored = self.providers.read()?.resolve(choice)?;
        (self.record.provider, self.record.model) = (stored.provider.name.clone(), stored.provider.model.clone());
        let opening = self.providers.open(stored, None, self.variables);
        let session = self.stop.run_until_cancelled(opening).await.ok_or_else(stopped)??;
        let provider = &session.provider;

        let mut prompt = self.request.first_prompt();
        let mut dialect = Dialect::of(provider);
        let (mut purpose, mut failed_attempts, mut repairs) = (first_purpose, 0, 0);
        // What to report if the next request does not fit.
        let mut failure = over_allowance();
        loop {
            let input = most_input_tokens(provider, &prompt);
            let rates = prices::rates(provider, input);
            let Some(allowed) = self.room_for_output(rates, input, dialect.output_limit) else { return Err(failure) };
            let (hold, limit) = self.hold_cap(provider, rates, input, allowed)?;
            let mut sent = dialect;
            sent.output_limit = limit;
            if self.exchanges.last().is_some_and(|exchange| !exchange.text.is_empty()) {
                (self.on_text)("\n\n");
            }
            let turn = session.ask(&prompt, &sent, self.on_text, self.stop).await;
            let usd = self.charge(provider, &turn, input + limit, rates.map(|rates| rates.cost(input, limit)));
            if let Some(mut hold) = hold {
                hold.settle(usd);
                self.holds.push(hold);
            }
            self.record.repairs += u32::from(purpose == "repair");
            let mut exchange = Exchange { purpose: purpose.to_owned(), ..turn.exchange };
            purpose = "retry";

            let Some(fault) = turn.fault else {
                let answer = reader.read(&exchange.text);
                exchange.failure = answer.as_ref().err().map(|problem| invalid_output(provider, problem));
                let text = shortened(exchange.text.trim(), 4000);
                self.exchanges.push(exchange);
                let problem = match answer {
                    Ok(value) => return Ok(value),
                    Err(problem) => problem,
                };
                failure = invalid_output(provider, &problem);
                if repairs == MOST_REPAIRS {
                    return Err(failure);
                }
                // Only the last reply is shown back, so that a repair fits a small context.
                prompt.turns.truncate(1);
                prompt.turns.push(if text.is_empty() { "(nothing)".to_owned() } else { text });
                prompt.turns.push(format!(
                    "That reply cannot be used: {problem}. Answer again, in full, with one JSON object that fits this JSON schema:\n{}",
                    prompt.schema
                ));
                (purpose, failed_attempts, repairs) = ("repair", 0, repairs + 1);
                continue;
            };
            self.exchanges.push(exchange);
            if fault.failure.code == Code::OutputTruncated && limit < dialect.output_limit {
                let cap = provider.monthly_cap_usd.filter(|_| limit < allowed);
                return Err(cap.map_or_else(over_allowance, |cap| cap::reached(provider, cap)));
            }
            failure = fault.failure;
            if fault.objection.is_some_and(|objection| dialect.adapt(provider, &objection, limit)) {
                continue;
            }
            failed_attempts += 1;
            let backoff = (FIRST_BACKOFF * 2u32.pow(failed_attempts - 1)).mul_f64(rand::random_range(0.75..1.0));
            let wait = fault.wait.unwrap_or(backoff);
            if !fault.transient || failed_attempts == MOST_ATTEMPTS {
                return Err(failure);
            }
            if wait > LONGEST_WAIT {
                return Err(Failure {
                    hint: format!("The provider asks for a wait of {} s. Try again then.", wait.as_secs()),
                    ..failure
                });
            }
            self.stop.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or_else(stopped)?;
        }
    }

    /// The output limit that keeps one more request within the allowance, if a useful one does.
    fn room_for_output(&self, rates: Option<Rates>, input: u64, wanted: u64) -> Option<u64> {
        let affordable = rates.map_or(Some(wanted), |rates| rates.output_for(self.left.cost_usd, input))?;
        let room = self.left.tokens.checked_sub(input)?.min(wanted).min(affordable);
        (self.left.replies > 0 && room >= LEAST_USEFUL_OUTPUT.min(wanted)).then_some(room)
    }

    /// Takes the request's share of the provider's monthly cap, and gives the output limit that this pays for.
    fn hold_cap(
        &self,
        provider: &Provider,
        rates: Option<Rates>,
        input: u64,
        wanted: u64,
    ) -> Result<(Option<Hold>, u64)> {
        let Some(cap) = provider.monthly_cap_usd else { return Ok((None, wanted)) };
        let rates = rates.ok_or_else(|| cap::unpriced(provider))?;
        let least = rates.cost(input, LEAST_USEFUL_OUTPUT.min(wanted));
        let hold = self.providers.caps.hold(provider, cap, least, rates.cost(input, wanted))?;
        let limit = rates.output_for(hold.usd(), input).unwrap_or(0).min(wanted);
        Ok((Some(hold), limit))
    }

    /// Gives the most that the request can have cost. One that was not counted may have used all that it was allowed.
    fn charge(&mut self, provider: &Provider, turn: &Turn, most_tokens: u64, most_usd: Option<f64>) -> f64 {
        self.record.attempts += 1;
        self.left.replies -= u64::from(turn.is_reply);
        if !turn.may_be_billed {
            return 0.0;
        }
        let cost_usd = turn.counted.and_then(|counted| prices::cost(provider, counted));
        let tokens = turn.counted.map(|counted| counted.tokens);
        self.record.cost_usd = self.record.cost_usd.zip(cost_usd).map(|(sum, cost)| sum + cost);
        self.record.tokens = self.record.tokens.zip(tokens).map(|(sum, tokens)| Tokens {
            input: sum.input + tokens.input,
            output: sum.output + tokens.output,
            cached: sum.cached + tokens.cached,
            reasoning: sum.reasoning + tokens.reasoning,
        });
        let at_most_usd = cost_usd.or(most_usd);
        let (provider, model) = (provider.name.clone(), provider.model.clone());
        self.record.charges.push(Charge { provider, model, tokens, cost_usd, at_most_usd });
        self.left.cost_usd -= at_most_usd.unwrap_or(0.0);
        self.left.tokens =
            self.left.tokens.saturating_sub(tokens.map_or(most_tokens, |tokens| tokens.input + tokens.output));
        at_most_usd.unwrap_or(0.0)
    }
}

fn over_allowance() -> Failure {
    Failure::new(
        Code::BudgetExhausted,
        "What is left of the budget does not cover the model's reply.",
        "Add to the budget, then resume.",
    )
}

pub(crate) fn invalid_output(provider: &Provider, problem: &str) -> Failure {
    Failure::new(
        Code::StructuredOutputInvalid,
        format!("The reply of \"{}\" does not fit the schema: {problem}.", provider.name),
        "Test the connection, which finds the structured mode that works, or choose a stronger model.",
    )
}
