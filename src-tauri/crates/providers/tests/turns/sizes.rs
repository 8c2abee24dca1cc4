//! The context, the bounds of a turn, and the size of its transcript.

use gate::ChatMessage;
use serde_json::{Value, json};
use study::{Code, Route};

use crate::rig::*;

#[tokio::test]
async fn transcripts_hold_each_message_once_and_no_picture() {
    for (service, tool_mode) in [(0, "json_action"), (3, "native"), (4, "native"), (5, "native")] {
        let mut rig = Rig::new(SERVICES[service]).await;
        rig.edit("tool_mode", json!(tool_mode)).await;
        let mut transcripts = Vec::new();
        for number in 0..8 {
            rig.queue([running("", &["1"])]);
            let result = rig.attempt().await;
            assert_eq!(result.transcript["exchanges"][0]["earlier_messages"], (2 * number - 1).max(0));
            transcripts.push(result.transcript.to_string());
            rig.store(&result.answer.unwrap(), &[words(&format!("Output {number}.")), picture("f00d")]);
        }
        let all = transcripts.concat();
        assert!((0..7).all(|number| all.matches(&format!("Output {number}.")).count() == 1));
        assert!(all.contains("sha256:f00d") && !all.contains(PICTURE) && all.contains("Weigh the penguins."));
        assert!(transcripts[7].len() < transcripts[1].len() + 50);
    }
}

#[tokio::test]
async fn the_estimate_and_the_bound_go_on_from_the_servers_own_count() {
    let mut rig = Rig::new(SERVICES[0]).await;
    let sizes = |rig: &Rig| {
        let request = rig.request();
        (
            rig.providers.estimate_tokens(&request).unwrap(),
            rig.providers.quote_turn(&request).unwrap().bound.input_tokens,
        )
    };
    rig.history.push(ChatMessage::User { parts: vec![words(&"word ".repeat(20_000))] });
    let (likely, most) = sizes(&rig);
    assert!((20_000..30_000).contains(&likely) && most > 100_000, "{likely} {most}");

    let reply = json!({"turn": running("", &["1"])["turn"], "usage": [20_200, 300, 0]});
    rig.turn(reply, &[words(&"7".repeat(1000))]).await;
    let (likely, most) = sizes(&rig);
    assert!((21_500..21_600).contains(&likely) && (likely..23_000).contains(&most), "{likely} {most}");
    rig.history.push(ChatMessage::User { parts: vec![picture("figure")] });
    assert!(sizes(&rig).0 > likely + 1000 && sizes(&rig).1 > most + 5000);

    rig.briefing.system.push(words("Another rule."));
    assert!(sizes(&rig).1 > 100_000);
}

#[tokio::test]
async fn a_refusal_for_length_is_its_own_error_and_tells_the_window() {
    let rig = Rig::new(SERVICES[5]).await;
    let window = || rig.providers.context_window(Route::Reasoning).unwrap();
    assert!(window().is_some_and(|listed| listed >= 200_000));
    rig.save(json!({"name": "spare", "format": "responses", "model": "plain"})).await;
    let route = json!({"provider": "lab", "fallbacks": [{"provider": "spare"}]});
    rig.providers.set_route(Route::Reasoning, serde_json::from_value(route).unwrap()).unwrap();
    for (error, told) in [
        (json!({"message": "prompt is too long: 250000 tokens > 150000 maximum"}), 150_000),
        (json!({"message": "This model's maximum context length is 32000 tokens."}), 32_000),
        (json!({"message": "The input token count (9) exceeds the maximum number of tokens allowed (64000)."}), 64_000),
        (json!({"message": "request exceeds the available context size", "n_ctx": 8192}), 8192),
    ] {
        rig.queue([json!({"status": 400, "body": {"error": error}}), json!({"status": 401})]);
        assert_eq!((rig.attempt().await.answer.unwrap_err().code, window()), (Code::ContextTooLong, Some(told)));
    }
    rig.edit("context_tokens", json!(5000)).await;
    assert_eq!(window(), Some(5000));
}

#[tokio::test]
async fn a_reply_that_runs_into_the_end_of_the_context_is_a_full_window() {
    let rig = Rig::new(SERVICES[0]).await;
    assert_eq!(rig.providers.context_window(Route::Reasoning).unwrap(), None);
    rig.script("set", json!({"props": {"default_generation_settings": {"n_ctx": 4096}}}));
    for (input, code) in [(1000, Code::OutputTruncated), (4000, Code::ContextTooLong)] {
        rig.queue([json!({"turn": {"text": "It is"}, "ending": "truncated", "usage": [input, 96, 0]})]);
        assert_eq!(rig.attempt().await.answer.unwrap_err().code, code);
    }
    assert_eq!(rig.providers.context_window(Route::Reasoning).unwrap(), Some(4096));

    let rig = Rig::new(SERVICES[5]).await;
    let usage = json!({"input_tokens": 9, "output_tokens": 9});
    rig.queue([json!({"body": {"content": [], "stop_reason": "model_context_window_exceeded", "usage": usage}})]);
    assert_eq!(rig.attempt().await.answer.unwrap_err().code, Code::ContextTooLong);
}

#[tokio::test]
async fn no_turn_passes_from_which_ollama_has_dropped_a_message() {
    for (tool_mode, words_a_result) in [("native", 90), ("native", 700), ("json_action", 330), ("json_action", 5000)] {
        let mut rig = Rig::new(SERVICES[0]).await;
        rig.edit("tool_mode", json!(tool_mode)).await;
        rig.script("set", json!({"context": 2048, "models": ["plain"]}));
        rig.history.push(ChatMessage::User { parts: vec![words(&"task ".repeat(400))] });
        let failure = loop {
            rig.queue([running("", &["1"])]);
            let answer = rig.attempt().await.answer;
            let sent: Value = rig.requests().remove(0);
            let tokens = sent["text"].as_str().unwrap().len() / 4;
            match answer {
                Ok(turn) if tokens <= 2048 => rig.store(&turn, &[words(&"word ".repeat(words_a_result))]),
                Ok(_) => panic!("{tokens} tokens passed"),
                Err(failure) if tokens > 1900 => break failure,
                Err(failure) => panic!("{tokens} tokens failed: {failure}"),
            }
        };
        assert_eq!(failure.code, Code::ContextTooLong);
        assert_eq!(rig.providers.context_window(Route::Reasoning).unwrap(), Some(2048));
    }
}
