//! The report of a run.

use models::Purpose;
use study::{Candidate, History, Result, excerpt, rounded};

use super::accounts::{cost_against_budget, hashes, models_of};
use super::study::Study;
use super::{Read, appendix, references, section};
use crate::document::{Block, Document, Line, Style};
use crate::numbers::listed;

/// The table of what was tried is for reading. The log has the rest.
const LISTED_CANDIDATES: usize = 100;
pub(super) const LONGEST_TITLE: usize = 240;

/// With nothing to `read`, it is written from the log alone, and has none of the evaluator's tables and figures.
pub fn of_run(history: &History, read: Option<Read>) -> Result<Document> {
    let study = Study::of(history, read)?;
    let (state, contract) = (&study.state, &study.setup.contract);
    let (main_scores, other_scores) = if study.is_scored() { (study.scores(), None) } else { (None, study.scores()) };
    let results = study.figures(Purpose::Effect)?.into_iter().chain(main_scores).chain(study.tables());
    let mut methods = study.methods();
    methods.extend(history.verdict.is_some().then(|| study.software().map(Block::paragraph)).transpose()?);
    let references = references(&methods, &[]);

    let title = excerpt(&contract.objective, LONGEST_TITLE);
    let objective = title.ends_with('…').then(|| Block::paragraph(&contract.objective));
    let attachments = || study.setup.inputs.values().map(|input| &input.attachment);
    let readings = attachments()
        .filter(|it| !it.profile.notes.is_empty())
        .map(|it| format!("{}: {}", it.name, it.profile.notes.join(" ")));
    let code =
        study.code()?.into_iter().flat_map(|(name, code)| [Block::paragraph(format!("{name}:")), Block::code(&code)]);
    let models = Some(listed(models_of(history)))
        .filter(|it| !it.is_empty())
        .map(|it| Block::paragraph(format!("Models called: {it}.")));
    let record =
        Line::from("Run ").and(&history.id, Style::CODE).and(format!(", begun {}.", history.created_at), Style::PLAIN);
    let files = attachments().map(|it| (it.name.clone(), it.profile.sha256.clone())).chain(study.hashes());
    let sections = [
        vec![Block::Note(format!("Scientific Agent, {}", history.created_at.strftime("%-d %B %Y")).into())],
        section(2, "Finding", study.finding()),
        section(2, "Figures and tables", results),
        section(2, "Methods", methods),
        section(2, "Limits", Block::bullets(state.doubts.iter().cloned().chain(study.limits()))),
        references,
        appendix([
            section(3, "The question in full", objective),
            section(3, "Scores", other_scores),
            section(3, "Checks of the assumptions", study.figures(Purpose::Diagnostic)?),
            section(3, "Data and codebook", Block::bullets(readings.chain(contract.codebook_in_words()))),
            section(3, "What was tried", search(&study)),
            section(3, "Guidance that the model received", Block::bullets(history.guidance_received())),
            section(3, "Code", code),
            section(3, "Cost", [cost_against_budget(&state.standing.budget)].into_iter().chain(models)),
            section(3, "Record", [Block::Paragraph(record), hashes(files)]),
        ]),
    ];
    Ok(Document::new(&title, sections.into_iter().flatten().collect()))
}

/// Written steps are no search, unless one of them failed.
fn search(study: &Study) -> Vec<Block> {
    let (history, candidates) = (study.history, &study.history.candidates);
    if candidates.is_empty()
        || (!study.setup.contract.steps.is_empty() && candidates.values().all(|it| it.failure.is_none()))
    {
        return Vec::new();
    }
    let row = |candidate: &Candidate| {
        let (proposal, criterion) = (&candidate.proposal, history.goals().into_iter().next());
        let score = criterion
            .and_then(|it| it.score_in(&candidate.scores))
            .map(|it| format!("{} {}", it.name, rounded(it.value)));
        let origin = serde_json::json!(proposal.origin).as_str().unwrap_or_default().to_owned();
        [
            format!("{}{}", proposal.id, if history.chosen.as_ref() == Some(&proposal.id) { " (chosen)" } else { "" }),
            proposal.parent.as_ref().map_or(origin.clone(), |parent| format!("{origin} of {parent}")),
            score
                .or(candidate.failure.as_ref().map(|failure| failure.code.to_string()))
                .unwrap_or("not scored".to_owned()),
            format!("{}{}", if proposal.origin.is_model() { "The model's words: " } else { "" }, proposal.approach),
        ]
    };
    let ending = history.search_end.map(|end| format!("{}. ", end.in_words())).unwrap_or_default();
    let mut blocks = vec![
        Block::paragraph(format!("{ending}Validation scores guided the choice, so they are optimistic.")),
        Block::table(
            "",
            ["Candidate", "Origin", "Validation", "Approach"],
            candidates.values().take(LISTED_CANDIDATES).map(row),
        ),
    ];
    let unlisted = candidates.len().saturating_sub(LISTED_CANDIDATES);
    blocks.extend((unlisted > 0).then(|| Block::paragraph(format!("The run's log has {unlisted} more."))));
    blocks
}
