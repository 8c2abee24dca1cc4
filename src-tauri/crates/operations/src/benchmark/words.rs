//! A benchmark's report in words: for a terminal, and as Markdown.

use host::markdown_text;
use study::rounded;

use super::report::{Benchmark, Spending, Tally, Trial, TrialOutcome};

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// An amount that is not known is never shown as zero.
fn at_least(text: String, amount: f64, unavailable: bool) -> String {
    match (unavailable, amount > 0.0) {
        (true, false) => "unknown".to_owned(),
        (true, true) => format!("{text} or more"),
        (false, _) => text,
    }
}

impl Tally {
    pub const HEADINGS: [&str; 10] = [
        "Tasks",
        "Trials run",
        "Success",
        "95% interval",
        "Conclusive",
        "By a model",
        "Calls",
        "Tokens",
        "Cost",
        "Time",
    ];

    fn interval(&self) -> Option<String> {
        self.low.zip(self.high).map(|(low, high)| format!("{} to {}", percent(low), percent(high)))
    }

    pub fn cells(&self) -> [String; 10] {
        let Spending { tokens, tokens_unavailable, cost_usd, cost_unavailable, cost_assumed, .. } = self.spending;
        let assumed = if cost_assumed { " (assumed price)" } else { "" };
        let if_run = |text: String| if self.trials_run > 0 { text } else { String::new() };
        [
            self.name.clone(),
            format!("{} of {}", self.trials_run, self.trials),
            self.rate.map_or("not run".to_owned(), percent),
            self.interval().unwrap_or_default(),
            if_run(format!("{} of {}", self.conclusive, self.successes)),
            if_run(format!("{} of {}", self.by_model, self.successes)),
            if_run(self.spending.model_calls.to_string()),
            if_run(at_least(tokens.to_string(), tokens as f64, tokens_unavailable)),
            if_run(at_least(format!("${}", rounded(cost_usd)), cost_usd, cost_unavailable) + assumed),
            if_run(format!("{:.1} s", self.spending.seconds)),
        ]
    }

    pub(super) fn headline(&self, valid: bool) -> String {
        let interval = self.interval().map(|it| format!(" (95% interval {it})")).unwrap_or_default();
        let Self { tasks, tasks_run, trials, trials_run, .. } = self;
        let result = self.rate.map_or("No trial has ended.".to_owned(), |rate| {
            let extent = format!("{tasks_run} of {tasks} tasks and {trials_run} of {trials} trials");
            format!("Verified success: {}{interval}, over {extent}.", percent(rate))
        });
        if valid {
            result
        } else {
            format!("INVALID: an integrity check failed, so these figures do not count. {result}")
        }
    }
}

impl Trial {
    /// How it ended, with its scores or the reason why it has none.
    pub fn in_words(&self) -> String {
        let outcome = match self.outcome {
            TrialOutcome::Success if self.conclusive => "success",
            TrialOutcome::Success => "success, not conclusive",
            TrialOutcome::Miss => "miss",
            TrialOutcome::NotRun => "not run",
            TrialOutcome::Pending => "pending",
        };
        let scores: Vec<_> =
            self.metrics.iter().map(|it| format!("{} {}", it.score.name, rounded(it.score.value))).collect();
        match &self.failure {
            _ if !scores.is_empty() => format!("{outcome} ({})", scores.join(", ")),
            Some(failure) if self.outcome == TrialOutcome::NotRun => format!("{outcome}. {failure} {}", failure.hint),
            Some(failure) => format!("{outcome}. {failure}"),
            None => outcome.to_owned(),
        }
    }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let rows = rows.map(|row| line(row.map(|cell| markdown_text(&cell))));
    [line(headings.map(str::to_owned)), line(headings.map(|_| "---".to_owned()))].into_iter().chain(rows).collect()
}

impl Benchmark {
    pub fn findings(&self) -> impl Iterator<Item = String> {
        self.integrity.iter().flat_map(|check| check.findings.iter().cloned())
    }

    pub(super) fn markdown(&self) -> String {
        let sums = std::iter::once(&self.overall).chain(&self.difficulties);
        let checks = self.integrity.iter().map(|check| {
            let result = if check.findings.is_empty() { "passed" } else { "FAILED" };
            [check.title.clone(), result.to_owned(), check.examined.clone()]
        });
        let terms = self.tasks.iter().map(|task| {
            let criteria: Vec<_> = task.criteria.iter().map(ToString::to_string).collect();
            let difficulty = format!("{}{}", task.difficulty, if task.optional { ", optional" } else { "" });
            [task.tally.name.clone(), difficulty, task.objective.clone(), criteria.join(", ")]
        });
        let trials = self
            .trials
            .iter()
            .map(|it| [it.slot(), it.in_words(), it.plan_id.clone().or(it.run_id.clone()).unwrap_or_default()]);
        let parts = [
            format!("# {}\n\n{}.\n\n**{}**\n", markdown_text(&self.name), markdown_text(&self.label), self.headline),
            self.failure.iter().map(|it| markdown_text(&format!("It stopped early. {it} {}", it.hint)) + "\n").collect(),
            table(Tally::HEADINGS, sums.map(Tally::cells)),
            "Success is the mean over tasks of each one's share of verified successes. Its interval takes a task as one \
             observation, however many seeds it has. A trial that was not run counts for nothing. \"Conclusive\" and \
             \"By a model\" count among the successes. Costs are estimates.\n"
                .to_owned(),
            format!("## Integrity\n\n{}", table(["Check", "Result", "Examined"], checks)),
            self.findings().map(|finding| format!("- {}\n", markdown_text(&finding))).collect(),
            format!("## Tasks\n\n{}", table(Tally::HEADINGS, self.tasks.iter().map(|task| task.tally.cells()))),
            table(["Task", "Difficulty", "Objective", "Criteria"], terms),
            format!("## Trials\n\n{}", table(["Slot", "Outcome", "Run"], trials)),
            format!("Scientific Agent {}. The frozen spec has the SHA-256 `{}`.\n", self.version, self.sha256),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
