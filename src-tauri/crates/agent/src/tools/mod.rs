//! The model's tools.

mod make_table;
mod open_table;
mod predict;
mod read;
mod run_code;
pub(crate) mod use_connector;

use attachments::Kept;
use engine::Context;
use gate::{AssistantTurn, Class, MessagePart};
use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    Code, Fact, Failure, History, Question, Response, Result, Shown, StorageContext, ToolRequest, ToolResult, ToolUse,
    excerpt, suggestion,
};
use tokio::task::block_in_place;

use crate::outcome::{Done, Step, arguments};
use crate::studies::Runs;
use crate::{answer, studies};

const TOOLS: [&str; 8] =
    ["open_table", "make_table", "run_code", "read", "start_study", "predict", "ask_user", "answer"];
const MOST_CALLS_IN_A_TURN: usize = 32;

/// Two studies that end at once must not both count as their table's first.
static RECORDING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A turn with no call is the answer.
pub fn read_turn(turn: &AssistantTurn) -> (String, Vec<ToolRequest>) {
    let request = |call: &str, tool: &str, arguments: String| {
        let given: Value = serde_json::from_str(&arguments).unwrap_or_default();
        let field = |name: &str| excerpt(given[name].as_str().unwrap_or_default(), 80);
        let title = match tool {
            "open_table" => format!("Opening {} ({})", field("table"), field("view")),
            "make_table" => format!("Finding a table in {}", field("file")),
            "run_code" => "Running code".to_owned(),
            "read" => format!("Reading {}", field("file")),
            "start_study" => format!("The study {}", field("name")),
            "use_connector" => format!("The connector {} {}", field("connector"), field("tool")).trim_end().to_owned(),
            "predict" => format!("Predicting {}", field("table")),
            "find_papers" if field("doi").is_empty() => format!("Searching for papers on {}", field("query")),
            "find_papers" => format!("Looking up {}", field("doi")),
            "ask_user" => "A question".to_owned(),
            "answer" => "Checking the answer".to_owned(),
            _ => "An unknown tool".to_owned(),
        };
        ToolRequest { call: call.to_owned(), tool: tool.to_owned(), arguments, title }
    };
    if turn.calls().is_empty() {
        return (String::new(), vec![request("", "answer", json!({"text": turn.text()}).to_string())]);
    }
    let calls = turn.calls().iter().take(MOST_CALLS_IN_A_TURN);
    (turn.text().to_owned(), calls.map(|call| request(&call.id, &call.name, call.arguments.clone())).collect())
}

/// Uses the first tool that is still to be done. What the model can mend goes back to it.
pub async fn use_tool(context: &Context, runs: &dyn Runs) -> Result<()> {
    let conversation = &context.history.conversation;
    let Some((index, used)) = conversation.pending().zip(conversation.pending_tool()) else { return Ok(()) };
    block_in_place(|| stage_again(context.staging(), context.blobs(), &context.history))?;
    let mut recording = None;
    let step = match used.request.tool.as_str() {
        "open_table" => open_table::open(context, used).await,
        "make_table" => make_table::make(context, index, used).await,
        "run_code" => run_code::run(context, index, used).await,
        "read" => read::read(context, used).await,
        "start_study" => match studies::advance(context, runs, used).await {
            Ok(None) => {
                recording = Some(RECORDING.lock().await);
                block_in_place(|| studies::conclude(context, runs, used))
            }
            other => other.map(|step| step.unwrap_or(Step::Again(Vec::new()))),
        },
        "use_connector" => use_connector::call(context, index, used).await,
        "predict" => predict::predict(context, runs, used).await,
        "find_papers" => crate::literature::find(context, used).await,
        "ask_user" => ask_user(context, index, used),
        "answer" => answer::give(context, used).await,
        other => Err(Failure::invalid_request(format!("There is no tool {other}."), suggestion(other, TOOLS))),
    };
    let step = match step {
        Err(failure) if context.abandon().is_cancelled() || is_beyond_the_model(failure.code) => return Err(failure),
        Err(failure) => {
            let is_plain = matches!(
                failure.code,
                Code::InvalidRequest | Code::NotFound | Code::PackageNotApproved | Code::LiteratureUnavailable
            );
            Done::refusal(
                &failure,
                if is_plain { &[Class::NamesAndCounts] } else { &[Class::CellValues, Class::Documents] },
            )
            .into()
        }
        Ok(step) => step,
    };
    let facts = match step {
        Step::Again(facts) => facts,
        Step::Done(done) => {
            let Done { parts, is_error, shown, mut facts } = *done;
            let result =
                Box::new(ToolResult { told: block_in_place(|| context.blobs().put_json(&parts))?, is_error, shown });
            facts.push(Fact::ToolFinished { title: used.request.title.clone(), result });
            facts
        }
    };
    match recording {
        Some(_held) => context.record(facts).await?,
        None => facts.into_iter().for_each(|fact| context.conclude(fact)),
    }
    Ok(())
}

fn is_beyond_the_model(code: Code) -> bool {
    code.ends_a_run() && code != Code::AttachmentUnreadable
}

/// A conversation keeps its attachments for longer than their staged copies last.
pub fn stage_again(staging: &attachments::Staging, blobs: &store::Blobs, history: &History) -> Result<()> {
    let conversation = &history.conversation;
    for attachment in conversation.attachments.iter().filter(|it| staging.get(&it.id).is_err()) {
        let kept = Kept::of(attachment.clone());
        match conversation.originals.get(&attachment.id) {
            Some(blob) => {
                staging.take_back(kept, std::fs::File::open(blobs.path(blob)).storage("read an attachment")?)?
            }
            None => attachment.linked && staging.take_back(kept, std::io::empty())?,
        };
    }
    Ok(())
}

fn ask_user(context: &Context, index: usize, used: &ToolUse) -> Result<Step> {
    #[derive(Deserialize)]
    struct Arguments {
        question: String,
    }
    let text = match &used.response {
        Some(Response::Answered { text: Some(text) }) => text,
        Some(Response::Answered { text: None }) => {
            return Ok(Done::note("No answer: go on with a reasonable default, and say which in your answer.").into());
        }
        Some(Response::Wrote | Response::Decided { .. }) => {
            return Ok(Done::note("The scientist's reply is the next message.").into());
        }
        None => {
            let Arguments { question } = arguments(&used.request.arguments)?;
            let (id, text) = (format!("question-{}", index + 1), engine::checked_text("question", &question)?);
            let passed = Fact::QuestionAnswered { id: id.clone(), text: None };
            let asked = Fact::QuestionAsked(Question { id, text, ..Question::default() });
            let is_alone = context.history.conversation.autonomy.assume_defaults;
            return Ok(Step::Again([asked].into_iter().chain(is_alone.then_some(passed)).collect()));
        }
    };
    Ok(Done::new(vec![MessagePart::text(&[Class::UserWords], text)], Shown::Note { text: text.clone() }).into())
}
