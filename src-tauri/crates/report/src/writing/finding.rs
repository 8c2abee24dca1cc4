//! A verdict's scores in plain words.

use study::{Kind, Metric, Status, plain_metric};

use super::study::Study;
use crate::document::{Block, Line, Style};
use crate::numbers::{counted, estimate, last_place, listed, written};

/// A metric by the name that a paper would use. A plugin's keeps its own.
pub(super) fn metric_in_words(metric: &str) -> String {
    let name = plain_metric(metric);
    let words = match name {
        "r2" => "R²",
        "rmse" => "root mean square error",
        "mae" => "mean absolute error",
        "max_abs_error" => "largest absolute error",
        "median_abs_error" => "median absolute error",
        "p95_abs_error" => "95th percentile of the absolute error",
        "max_rel_error" => "largest relative error",
        "median_rel_error" => "median relative error",
        "p95_rel_error" => "95th percentile of the relative error",
        "balanced_accuracy" => "balanced accuracy",
        "f1_macro" => "macro-averaged F1 score",
        "roc_auc" => "area under the ROC curve",
        "log_loss" => "log loss",
        "skill" => "skill against the best naive forecast",
        "coverage" => "coverage of the 95% prediction intervals",
        "parameters" => "number of parameters",
        "value" => "value of the objective",
        "distance" => "distance from the target",
        "fit.r2" => "R² of the fit",
        "fit.rss" => "residual sum of squares",
        "fit.reduced_chi2" => "reduced chi-squared",
        "fit.parameter" => "parameter",
        "compare.effect" => "difference",
        "compare.units" => "number of units in the smallest group",
        "compare.margin" => "half-width of the widest interval",
        "rerun.match" => "proportion of the files that agree",
        study::FAILED_POINTS => "proportion of the points that failed",
        other => other,
    };
    match metric[name.len()..].strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(thing) => format!("{words} ({thing})"),
        None => words.to_owned(),
    }
}

fn score_in_words(Metric { score, .. }: &Metric) -> String {
    let [value, interval] = estimate(score.value, score.low, score.high);
    let interval = score.low.and(score.high).map(|_| format!(" (95% interval {interval})"));
    let place = last_place(score.value, score.low.zip(score.high), 3);
    let baseline =
        score.baseline.map(|baseline| format!(", against {} for a trivial baseline", written(baseline, place)));
    format!(
        "The {} was {value}{}{}.",
        metric_in_words(&score.name),
        interval.unwrap_or_default(),
        baseline.unwrap_or_default()
    )
}

impl Study<'_> {
    /// What a reader gets first.
    pub fn finding(&self) -> Vec<Block> {
        let (state, stated) = (&self.state, &self.account().findings);
        let mut blocks: Vec<_> = stated.iter().map(Block::paragraph).collect();
        if stated.is_empty() && !state.metrics.is_empty() {
            blocks.push(Block::paragraph(self.scores_in_words()));
        }
        let (status, failure) =
            self.history.closing.clone().unwrap_or((self.history.status, self.history.failure.clone()));
        let criteria = listed(
            state
                .criteria
                .iter()
                .map(|it| format!("{} {} {}", metric_in_words(&it.metric), it.op.in_words(), it.value)),
        );
        let (outcome, cause) = match failure {
            _ if status == Status::Success && self.is_scored() && !criteria.is_empty() => {
                let doubt = if state.conclusive { "" } else { ", but the result is not conclusive" };
                (format!("The criteria are met{doubt}."), format!("They were: {criteria}."))
            }
            _ if status == Status::Success && state.conclusive => return blocks,
            _ if status == Status::Success => ("The result is not conclusive.".to_owned(), String::new()),
            Some(failure) if failure.code == study::Code::AcceptanceNotMet && !state.metrics.is_empty() => {
                let doubt = if state.conclusive { "" } else { ", and the result is not conclusive" };
                (format!("The criteria are not met{doubt}."), format!("They were: {criteria}."))
            }
            Some(failure) => (format!("The study failed with {}.", failure.code), failure.message),
            None => ("The study was cancelled.".to_owned(), String::new()),
        };
        let more = if state.doubts.is_empty() { "" } else { " The limits below say what is in doubt." };
        let line =
            Line::of(outcome, Style::BOLD).and(format!(" {cause}").trim_end(), Style::PLAIN).and(more, Style::PLAIN);
        blocks.push(Block::Paragraph(line));
        blocks
    }

    fn scores_in_words(&self) -> String {
        let (state, holdout) = (&self.state, self.setup.contract.holdout.as_ref());
        let title = |input: &String, target: &String| {
            let meaning = self.setup.contract.codebook.get(input).and_then(|codebook| codebook.get(target));
            meaning.map_or(target.clone(), |meaning| meaning.title(target))
        };
        let targets = listed(
            holdout
                .iter()
                .flat_map(|it| it.target.names().iter().map(|name| title(&it.input, name)).collect::<Vec<_>>()),
        );
        let tested = |thing: &str| state.rows.map_or(format!("{thing}s"), |rows| counted(rows.test, thing));
        let opening = match self.kind {
            Kind::Rerun if state.metrics[0].score.value == 1.0 => {
                return "The analysis gave the same files when it was run a second time. Its results, which follow, are its \
                        script's own, and nobody checked the method."
                    .to_owned();
            }
            Kind::Rerun => "The analysis was run twice, and not all of its files came out the same. ".to_owned(),
            Kind::Regression | Kind::Classification => {
                format!("A model to predict {targets} was tested on {} that it had never seen. ", tested("row"))
            }
            Kind::Formula => {
                format!("A formula for {targets} was tested on {} that it was not fitted to. ", tested("row"))
            }
            Kind::Forecast => {
                format!("Forecasts of {targets} were tested on the last {} of the series. ", tested("row"))
            }
            Kind::Surrogate => format!("A surrogate was tested against the solver at {}. ", tested("new point")),
            Kind::Objective => "The best design that was found was evaluated again by the solver. ".to_owned(),
            _ => String::new(),
        };
        // The criteria's metrics come first. An estimate's own have names in brackets.
        let is_estimated = |it: &&Metric| self.kind.only_estimates() && it.score.name.contains('[');
        let chosen: Vec<_> = state.metrics.iter().filter(is_estimated).collect();
        let chosen =
            if chosen.is_empty() { state.metrics.iter().take(state.criteria.len().max(1)).collect() } else { chosen };
        opening + &chosen.into_iter().take(12).map(score_in_words).collect::<Vec<_>>().join(" ")
    }
}
