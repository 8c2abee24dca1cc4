//! What is released of a conversation.

use gate::{
    AssistantTurn, Briefing, ChatMessage, Class, Content, MessagePart, Picture, Privacy, ReleasedChat, Tool, ToolCall,
};
use serde_json::json;
use study::{Blob, Result};

use crate::{gate_with, write};

const NO_ROWS: Privacy = Privacy { sample_rows: false, documents: true, job_output: true };

/// The history goes through its stored form on the way.
fn release(privacy: Privacy, history: &[ChatMessage]) -> Result<ReleasedChat> {
    let tools = vec![Tool { name: "run_code".to_owned(), description: String::new(), parameters: json!({}) }];
    let stored: Vec<ChatMessage> = serde_json::from_value(json!(history)).unwrap();
    assert_eq!(stored, history);
    gate_with(&tempfile::tempdir().unwrap(), privacy).release_chat(&Briefing { system: Vec::new(), tools }, &stored)
}

fn all_of(chat: &ReleasedChat) -> String {
    let rounds: Vec<_> = chat.rounds().iter().map(|round| json!([round.heard, round.turn])).collect();
    json!([rounds, chat.latest()]).to_string()
}

fn user(text: &str) -> ChatMessage {
    ChatMessage::User { parts: vec![MessagePart::text(&[Class::UserWords], text)] }
}

fn result(id: &str, parts: Vec<MessagePart>) -> ChatMessage {
    ChatMessage::ToolResult { call_id: id.to_owned(), parts, is_error: false }
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: arguments.to_owned() }
}

fn take_turn(privacy: Privacy, history: &mut Vec<ChatMessage>, text: &str, calls: Vec<ToolCall>) {
    let turn = release(privacy, history).unwrap().answered(text.to_owned(), calls, json!(format!("thought of {text}")));
    history.push(ChatMessage::Assistant(turn));
}

#[test]
fn a_switch_withholds_earlier_parts_and_every_turn_that_could_repeat_them() {
    let (open, mut history) = (Privacy::default(), vec![user("Weigh them")]);
    let blob = Blob { sha256: "3750".repeat(16), size: 1 };
    let figure = MessagePart::picture(&[Class::CellValues], Picture { blob, media_type: "image/png".to_owned() });
    let rows = MessagePart::text(&[Class::JobOutput, Class::CellValues], "mass 3750")
        .or(MessagePart::text(&[Class::CellValues], "3750"))
        .or(MessagePart::text(&[Class::NamesAndCounts], "1 row"));
    take_turn(open, &mut history, "Before", vec![call("a", "run_code", "{}")]);
    history.push(result("a", vec![rows, figure]));
    take_turn(open, &mut history, "It is 3750", vec![call("a", "run_code", "[3750]"), call("b", "f3750", "{}")]);
    history.extend(["a", "b"].map(|id| result(id, vec![MessagePart::text(&[Class::NamesAndCounts], "Passed")])));

    let closed = release(NO_ROWS, &history).unwrap();
    assert!(!all_of(&closed).contains("3750"), "{}", all_of(&closed));
    assert_eq!(closed.rounds().iter().map(|round| round.turn.text()).collect::<Vec<_>>(), ["Before"]);
    assert_eq!(closed.latest().results[0].pieces[0].text(), Some("1 row"));
    let told: Vec<_> = closed.latest().pieces[1..].iter().filter_map(|piece| piece.text()).collect();
    assert_eq!(told, ["Result of run_code:", "Passed", "Result of a tool:", "Passed"]);

    take_turn(NO_ROWS, &mut history, "Since", Vec::new());
    history.push(user("Go on"));
    assert!(all_of(&release(NO_ROWS, &history).unwrap()).contains("thought of Since"));
    assert_eq!(release(open, &history).unwrap().rounds().len(), 3);
    assert_eq!(history.iter().flat_map(ChatMessage::pictures).count(), 1);
}

#[test]
fn a_turn_that_read_a_turn_holds_its_classes() {
    let mut history = vec![user("Go on"), ChatMessage::Assistant(AssistantTurn::new("3750", Vec::new())), user("And?")];
    take_turn(Privacy::default(), &mut history, "Still 3750", Vec::new());
    history.push(user("Why?"));
    for privacy in Privacy::every_choice() {
        assert_eq!(all_of(&release(privacy, &history).unwrap()).contains("3750"), privacy == Privacy::default());
    }
}

#[test]
fn written_content_is_what_a_prompt_would_hold_under_each_choice() {
    let facts = Content::fields([
        ("cell", Content::of(Class::CellValues, 3750).or(Content::names("a number"))),
        ("deck", Content::of(Class::Documents, "deck")),
        ("printed", Content::of_all(&[Class::JobOutput, Class::CellValues], "printed")),
        ("note", Content::of(Class::JobOutput, "note").or(Content::of(Class::UserWords, "yours"))),
    ]);
    let history = [ChatMessage::User { parts: vec![MessagePart::written(&facts).unwrap()] }];
    let folder = tempfile::tempdir().unwrap();
    for privacy in Privacy::every_choice() {
        let prompt = write(&gate_with(&folder, privacy), facts.clone());
        assert_eq!(release(privacy, &history).unwrap().latest().pieces[0].text(), Some(prompt.text()));
    }
}

#[test]
fn each_call_gets_one_result_before_anything_else() {
    let text = |text: &str| vec![MessagePart::text(&[], text)];
    let calls = ["a", "b", "c"].map(|id| call(id, "run_code", "{}")).into();
    let mut history = vec![user("Go"), ChatMessage::Assistant(AssistantTurn::new("", calls))];
    history.extend([result("c", text("third")), user("Wait"), result("a", text(" ")), result("c", text("again"))]);
    let chat = release(Privacy::default(), &history).unwrap();
    let results: Vec<_> = chat.latest().results.iter().map(|it| (it.pieces[0].text().unwrap(), it.is_error)).collect();
    assert_eq!(results, [("(nothing)", false), ("The call ended without a result.", true), ("third", false)]);
    let after: Vec<_> = chat.latest().pieces.iter().filter_map(|piece| piece.text()).collect();
    assert_eq!(after, ["Wait", "Result of a tool:", "again"]);

    history.push(ChatMessage::Assistant(AssistantTurn::new("Done", Vec::new())));
    assert!(release(Privacy::default(), &history).is_err() && release(Privacy::default(), &[]).is_err());
}
