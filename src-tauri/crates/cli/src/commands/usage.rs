//! `usage`: what the models have cost in a month.

use clap::Args;
use client::Client;
use server::UsageReport;
use store::{Spend, SpendGroup};
use study::Result;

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
        let rows = caps.iter().map(|cap| [cap.provider.clone(), dollars(cap.cap_usd), dollars(cap.used_usd)]);
        parts.push(show::table(["Provider", "Monthly cap", "Used this month"], rows));
    }
    parts.join("\n")
}

fn row(label: String, spend: &Spend) -> [String; 4] {
    let known = |amount: Option<String>, left_out: u64| match amount {
        None => "unavailable".to_owned(),
        Some(amount) if left_out > 0 => format!("at least {amount}"),
        Some(amount) => amount,
    };
    let tokens = known(spend.tokens.map(|tokens| tokens.to_string()), spend.uncounted_calls);
    [label, spend.calls.to_string(), tokens, known(spend.cost_usd.map(dollars), spend.unpriced_calls)]
}

/// A tiny amount is not shown as nothing.
fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${}", study::rounded(amount)) } else { format!("${amount:.2}") }
}
