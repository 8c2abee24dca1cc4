//! Runs, conversations and lists as text for people.

use attachments::{Grid, column_letters};
use console::{Alignment, measure_text_width, pad_str};
use study::{Action, Draft, Metric, PlanState, RunState, Status, rounded};

/// Columns that line up, under their headings.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    aligned(&std::iter::once(headings.map(str::to_owned)).chain(rows).map(Vec::from).collect::<Vec<_>>())
}

/// The first row is the longest. The last cell of a shorter one runs on, as a title does in a spreadsheet.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |at: usize| {
        let bounded = rows.iter().filter(|row| at + 1 < row.len() || row.len() == rows[0].len());
        bounded.map(|row| measure_text_width(&row[at])).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None)).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn cells(grid: &Grid) -> String {
    let columns = grid.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut rows = vec![Vec::from_iter([String::new()].into_iter().chain((0..columns).map(column_letters)))];
    for row in &grid.rows {
        let filled = row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let cells = row.cells[..filled].iter().map(|cell| cell.replace(['\n', '\t'], " "));
        rows.push([row.line.to_string()].into_iter().chain(cells).collect());
    }
    aligned(&rows) + &grid.next_line.map(|line| format!("More follows from line {line}.\n")).unwrap_or_default()
}

pub fn grid(grid: &Grid) -> String {
    let blocks =
        grid.blocks.iter().map(|block| [format!("--table '{{range: \"{}\"}}'", block.range), block.title.clone()]);
    let sheet = grid.sheet.as_ref().map(|sheet| format!("The sheet {sheet:?}, of {:?}:\n", grid.sheets));
    let found = if grid.blocks.is_empty() { String::new() } else { table(["To read", "Block"], blocks) };
    format!("{}{}\n{found}", sheet.unwrap_or_default(), cells(grid))
}

pub fn status(state: &RunState) -> String {
    let doubt = match (state.unsandboxed, state.doubts.is_empty()) {
        (true, _) => " (not sealed)",
        (false, false) => " (not conclusive)",
        (false, true) => "",
    };
    format!("{}{doubt}", state.standing.status)
}

fn metrics(heading: &str, state: &RunState, metrics: &[Metric]) -> String {
    let row = |Metric { score, met, .. }: &Metric| {
        let criterion = state.criteria.iter().find(|criterion| criterion.metric == score.name);
        let outcome = if *met == Some(true) { "met" } else { "not met" };
        [
            score.name.clone(),
            rounded(score.value),
            score
                .low
                .zip(score.high)
                .map(|(low, high)| format!("{} to {}", rounded(low), rounded(high)))
                .unwrap_or_default(),
            score.baseline.map(rounded).unwrap_or_default(),
            criterion.map(|it| format!("{} {}: {outcome}", it.op.in_words(), it.value)).unwrap_or_default(),
        ]
    };
    table(["Metric", heading, "95% interval", "Baseline", "Criterion"], metrics.iter().map(row))
}

pub fn run(state: &RunState) -> String {
    let (id, standing) = (&state.run_id, &state.standing);
    let mut parts = vec![format!("{id}  {}\n{}", status(state), state.objective)];
    if !state.metrics.is_empty() {
        parts.push(metrics("Verified", state, &state.metrics));
        parts.push(state.doubts.iter().chain(&state.notes).cloned().collect::<Vec<_>>().join("\n"));
    } else if let Some(best) = &state.best {
        parts.push(format!("The best so far is {}.\n{}", best.candidate, metrics("Validation", state, &best.metrics)));
    }
    parts.extend(standing.activity.iter().map(|activity| format!("Now: {activity}")));
    parts.extend(standing.current_terminal_failure.iter().map(|failure| format!("{failure}\n{}", failure.hint)));
    parts.extend(standing.question.iter().map(|question| question.text.clone()));
    let can = |action| standing.actions.get(&action).is_some_and(|availability| availability.enabled);
    let next = match standing.status {
        Status::Success | Status::Failed if state.evaluation.is_some() => {
            format!("report {id} --out report.html")
        }
        Status::Interrupted => format!("recover {id}"),
        _ if can(Action::Resume) => format!("resume {id}"),
        Status::BudgetExhausted => format!("budget {id} --add KEY=AMOUNT"),
        Status::Running | Status::Queued | Status::AwaitingInput => format!("wait {id}"),
        _ => format!("status {id} --events"),
    };
    parts.push(format!("Next: scientific-agent {next}"));
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}

pub fn draft(draft: &Draft) -> String {
    let grounds =
        draft.grounds.iter().filter_map(|it| Some(format!("{} You wrote: \"{}\"", it.in_words, it.quote.as_ref()?)));
    let codebook = draft.codebook.iter().map(|entry| format!("Codebook: {entry}"));
    let assumed = draft.assumptions.iter().map(|assumption| format!("Assumed: {assumption}"));
    let lines = draft.plain_words.iter().cloned().chain(grounds).chain(codebook).chain(assumed);
    let exhibits: String = draft.exhibits.iter().map(|it| format!("\n{}:\n{}\n", it.title, it.text)).collect();
    format!("{exhibits}\nThe contract:\n{}", lines.map(|line| format!("  {line}\n")).collect::<String>())
}

pub fn conversation(state: &PlanState) -> String {
    let (id, standing, mut parts) = (&state.plan_id, &state.standing, Vec::new());
    if let Some(answer) = &state.answer {
        parts.push(answer.text.clone());
        let references: String = answer.references.iter().map(|it| format!("\n  {}", it.with_its_mark())).collect();
        parts.extend((!references.is_empty()).then(|| format!("References:{references}")));
        let open =
            answer.parts.iter().filter(|part| !part.answered).map(|part| format!("Not answered: {}", part.asked));
        parts.push(open.chain(answer.caveats.iter().cloned()).map(|line| format!("- {line}\n")).collect());
        let rows = answer
            .findings
            .iter()
            .map(|it| [study::excerpt(&it.shown, 40), it.grade.to_string(), study::excerpt(&it.name, 60)]);
        parts.extend((!answer.findings.is_empty()).then(|| table(["Number", "Grade", "From"], rows)));
        parts.push(
            answer
                .files
                .iter()
                .map(|it| {
                    format!(
                        "File: scientific-agent artifact get {} {} --out PATH  ({})\n",
                        it.log, it.artifact, it.name
                    )
                })
                .collect(),
        );
    } else {
        parts.push(format!("{id}  {}\n{}", standing.status, state.request));
        parts.extend(standing.activity.iter().map(|activity| format!("Now: {activity}")));
        parts.extend(standing.current_terminal_failure.iter().map(|failure| format!("{failure}\n{}", failure.hint)));
        parts.extend(state.draft.iter().filter(|_| standing.status == Status::AwaitingInput).map(draft));
    }
    let next = match standing.status {
        Status::Interrupted => format!("recover {id}"),
        Status::Failed => format!("resume {id}"),
        Status::BudgetExhausted if standing.current_terminal_failure.is_some() => {
            format!("budget {id} --add KEY=AMOUNT")
        }
        Status::BudgetExhausted => format!("resume {id}"),
        Status::Success | Status::Cancelled => format!("reply {id} \"TEXT\""),
        _ => format!("wait {id}"),
    };
    parts.push(format!("Next: scientific-agent {next}"));
    parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
