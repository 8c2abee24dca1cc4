//! The report of a conversation's latest answer, which is kept so that a search finds it.

use engine::Context;
use study::Result;

use crate::studies::Runs;

pub fn write_report(context: &Context, runs: &dyn Runs) -> Result<()> {
    let Some(answer) = &context.history.conversation.answer else { return Ok(()) };
    // A run may have been purged.
    let logs = answer.studies.iter().chain(answer.files.iter().map(|file| &file.log));
    let runs: Vec<_> = logs.filter(|id| **id != context.history.id).filter_map(|id| runs.history(id).ok()).collect();
    let report = report::of_answer(&context.history, None, &runs, &|blob| context.blobs().read(blob))?;
    context.keep_bytes("report.md", "report", report.markdown().as_bytes(), Vec::new()).map(drop)
}
