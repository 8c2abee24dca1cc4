//! The grade of a number: a function of what the log has recorded, and of a replay.

use engine::Context;
use indexmap::IndexMap;
use jobs::CellResult;
use serde_json::Value;
use study::{Grade, Test, ViewKind};

use super::references::{Found, Source, at, kept_tree};
use crate::kernel;

const TOLERANCE: f64 = 1e-6;

pub(super) struct Graded<'a> {
    pub grade: Grade,
    pub reason: String,
    pub test: Option<&'a Test>,
    /// The positions of the entries that it comes from.
    pub entries: Vec<usize>,
}

fn agree(first: &Value, second: &Value) -> bool {
    match first.as_f64().zip(second.as_f64()) {
        Some((first, second)) => (first - second).abs() <= TOLERANCE * first.abs().max(second.abs()) + 1e-12,
        None => first == second,
    }
}

/// The cells and views that the cell at `index` needs, and whether a blind view's values can have reached it.
pub(super) fn lineage(context: &Context, index: usize) -> (Vec<usize>, bool) {
    let cells = kernel::cells_needed(context, index);
    let views: Vec<_> = cells.iter().flat_map(|&placed| kernel::views_read(context, placed)).collect();
    let mut entries: Vec<_> =
        views.iter().map(|(place, _)| *place).chain(cells.iter().map(|placed| placed.index)).collect();
    entries.sort_unstable();
    entries.dedup();
    let mut feeding = kernel::cells_feeding(context, index).into_iter().flat_map(|it| kernel::views_read(context, it));
    (entries, feeding.any(|(_, view)| view.view == ViewKind::Blind))
}

/// A model gives a term on several scales, and each of them is the same finding.
fn tested_path(path: &[String]) -> Vec<String> {
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    let same = match steps[..] {
        [id, "ratios" | "standardised", term, ..] | [id, "robustness", "terms", term, ..] => vec![id, "terms", term],
        [id, "robustness", "effects", effect, ..] => vec![id, "anova", "type_2", effect],
        _ => steps,
    };
    same.into_iter().map(str::to_owned).collect()
}

/// A p that has been corrected already, or an interval that was widened to hold no effect, makes no false claim.
fn claims_nothing(found: &Found) -> bool {
    let is_corrected = found.path.last().is_some_and(|name| ["adjusted_p", "family_p", "q"].contains(&name.as_str()));
    let no_effect = f64::from(found.path.iter().any(|name| name.ends_with("ratio") || name == "ratios"));
    match found.estimate {
        Some((_, (low, high))) => (low..=high).contains(&no_effect),
        None => is_corrected && found.value.as_f64() >= Some(0.05),
    }
}

pub(super) fn grade<'a>(context: &Context, found: &Found<'a>, replayed: &IndexMap<usize, CellResult>) -> Graded<'a> {
    match &found.source {
        Source::Study(study) => {
            let path = tested_path(&found.path);
            let test =
                study.tests.iter().filter(|test| path.starts_with(&test.path)).max_by_key(|test| test.path.len());
            // An analysis that is itself one test holds other numbers too.
            let test = test.filter(|test| {
                test.path.len() > 1 || found.path.len() == 2 || (found.estimate.is_some() && found.path[1] != "counts")
            });
            let (grade, reason) =
                match test.filter(|test| test.is_a_fluke && study.grade == Grade::Verified && !claims_nothing(found)) {
                    Some(_) => {
                        (Grade::Exploratory, "Its test does not pass the correction for the other tests.".to_owned())
                    }
                    None => (study.grade, study.reason.clone()),
                };
            Graded { grade, reason, test, entries: vec![found.index] }
        }
        Source::Cell { name, is_typed, .. } => {
            let (entries, is_blind) = lineage(context, found.index);
            let again =
                replayed.get(&found.index).and_then(|result| result.kept.iter().find(|kept| kept.name == *name));
            let is_the_same = again
                .is_some_and(|kept| at(&kept_tree(kept, false), &found.path).is_some_and(|it| agree(it, &found.value)));
            let (grade, reason) = match is_the_same {
                _ if *is_typed => (Grade::Unchecked, "It was typed into the code."),
                true => (
                    Grade::Reproduced,
                    "The model's code gave it, and gave it again in a clean kernel. Nobody checked the method.",
                ),
                false if is_blind => (Grade::Unchecked, "It comes from a blind view, and changes with the shuffle."),
                false => (Grade::Unchecked, "A replay of its cells in a clean kernel did not give it again."),
            };
            Graded { grade, reason: reason.to_owned(), test: None, entries }
        }
    }
}
