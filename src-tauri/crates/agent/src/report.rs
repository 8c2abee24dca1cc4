//! The report of a conversation's latest answer.

use engine::Context;
use study::Result;

pub fn write_report(context: &Context) -> Result<()> {
    let Some(answer) = &context.history.conversation.answer else { return Ok(()) };
    let caveats: String = answer.caveats.iter().map(|text| format!("- {}\n", host::markdown_text(text))).collect();
    let text = format!("{}\n\n{caveats}", answer.text);
    context.keep_bytes("report.md", "report", text.as_bytes(), Vec::new()).map(drop)
}
