//! What the runtime adds to an answer, whatever the model has chosen to say.

use engine::Context;
use indexmap::{IndexMap, IndexSet};
use study::{Answer, Grade, LIST_OF_TESTS, OVERTURNED};

use super::numbers::chance;

const LISTED_TESTS: usize = 24;

pub(super) fn add(context: &Context, answer: &mut Answer) {
    let conversation = &context.history.conversation;
    let of_request: Vec<_> = conversation.entries[conversation.request_start..].iter().map(|entry| &entry.id).collect();
    let is_used =
        |id: &String| of_request.contains(&id) || answer.findings.iter().any(|finding| finding.entries.contains(id));
    let studies: Vec<_> = conversation.studies().filter(|(entry, _)| is_used(&entry.id)).collect();
    let tried: usize = conversation.studies().map(|(_, study)| study.analyses).sum();
    let mut caveats = IndexSet::<_>::from_iter(crate::outsiders::caveats(&context.history));
    for (entry, study) in &studies {
        let about = |text: String| if studies.len() > 1 { format!("{}: {text}", study.name) } else { text };
        caveats.extend(study.doubts.iter().cloned().map(about));
        let own = || answer.findings.iter().filter(|finding| finding.entries.contains(&entry.id));
        let mut by_reason = IndexMap::<_, IndexSet<_>>::new();
        for finding in own().filter(|finding| finding.grade == Grade::Exploratory) {
            by_reason.entry(&finding.reason).or_default().insert(finding.shown.as_str());
        }
        caveats.extend(by_reason.into_iter().map(|(reason, shown)| {
            let which = if study.grade == Grade::Exploratory {
                "all its numbers".to_owned()
            } else {
                Vec::from_iter(shown).join("; ")
            };
            about(format!("Exploratory: {which}. {reason} Analyses tried: {tried}."))
        }));
        // No test of a family can be left out.
        let family: Vec<_> = study.tests.iter().filter(|test| test.is_primary).collect();
        caveats.extend(family.iter().filter_map(|test| {
            Some(about(format!("The test of {} {OVERTURNED} {}.", test.name, test.overturned_by.as_ref()?)))
        }));
        let is_corrected =
            own().any(|finding| finding.adjusted_p.is_some()) && family.iter().any(|test| test.adjusted_p > test.p);
        if is_corrected || (own().next().is_none() && !family.is_empty()) {
            let show = |test: &&study::Test| {
                format!("{}, p = {} (adjusted {})", test.name, chance(test.p), chance(test.adjusted_p))
            };
            let listed: Vec<_> = family.iter().take(LISTED_TESTS).map(show).collect();
            let more = if family.len() > LISTED_TESTS { "; the study's report has the others" } else { "" };
            let reason = if study.earlier_studies > 0 { " and for earlier studies of the table" } else { "" };
            caveats.insert(about(format!("{LIST_OF_TESTS}{reason}: {}{more}.", listed.join("; "))));
        }
    }
    let unchecked = answer.findings.iter().filter(|finding| finding.grade == Grade::Unchecked);
    caveats.extend(unchecked.map(|finding| format!("{} is unchecked. {}", finding.shown, finding.reason)));
    answer.studies = studies.iter().map(|(_, study)| study.run_id.clone()).collect();
    answer.caveats.extend(caveats);
}
