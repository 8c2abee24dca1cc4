//! `usage`: what the models have cost in a month.

use clap::Args;
use client::Client;
use server::UsageReport;
use store::{Spend, SpendGroup};
use study::{Result, dollars};

use crate::session::Session;
use crate::{Exit, show};

#[derive(Args)]
pub struct Usage {
    /// As in 2027-01 [default: the present month]
    #[arg(long)]
    month: Option<String>,
}

impl Usage {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let query = self.month.map(|month| format!("?month={}", Client::encode(&month))).unwrap_or_default();
        let report: UsageReport = session.connect()?.get(&format!("/usage{query}"))?;
        session.output.result(&report, || describe(&report));
        Ok(Exit::Done)
    }
}

fn describe(UsageReport { spend, caps }: &UsageReport) -> String {
    let table = |heading: &str, groups: &[SpendGroup]| {
        let label = |group: &SpendGroup| study::excerpt(&group.title.replace('\n', " "), 60);
        show::table(
            [heading, "Calls", "Tokens", "Estimated cost"],
            groups.iter().map(|group| row(label(group), &group.spend)),
        )
    };
    let mut parts = if spend.total.calls == 0 {
        vec![format!("No model calls in {}.\n", spend.month)]
    } else {
        let month = SpendGroup { id: String::new(), title: spend.month.clone(), spend: spend.total.clone() };
        vec![
            table("Month", &[month]),
            table("Day", &spend.days),
            table("Study", &spend.studies),
            table("Model", &spend.models),
        ]
    };
    if !caps.is_empty() {
        let rows = caps
            .iter()
            .map(|cap| [cap.provider.clone(), dollars(cap.cap_usd), cost(&Spend { unbounded_calls: 0, ..cap.spend })]);
        parts.push(show::table(["Provider", "Monthly cap", "Used this month"], rows));
    }
    parts.join("\n")
}

fn row(label: String, spend: &Spend) -> [String; 4] {
    let tokens = at_least(spend.tokens.map(|tokens| tokens.to_string()), spend.uncounted_calls);
    [label, spend.calls.to_string(), tokens, cost(spend)]
}

fn at_least(amount: Option<String>, left_out: u64) -> String {
    match amount {
        None => "unavailable".to_owned(),
        Some(amount) if left_out > 0 => format!("at least {amount}"),
        Some(amount) => amount,
    }
}

/// Where the size of some call is unknown, it is a range, whose upper end is what a cap counts.
fn cost(spend: &Spend) -> String {
    let known = dollars(spend.cost_usd.unwrap_or(0.0));
    let amount = match spend {
        Spend { calls: 1.., .. } if spend.free_calls == spend.calls => "free".to_owned(),
        Spend { unbounded_calls: 1.., .. } => at_least(spend.cost_usd.map(dollars), spend.unbounded_calls),
        Spend { unpriced_calls: 1.., .. } => format!("{known} to {}", dollars(spend.at_most_usd)),
        _ => known,
    };
    if spend.assumed_calls > 0 { format!("{amount} (assumed price)") } else { amount }
}
