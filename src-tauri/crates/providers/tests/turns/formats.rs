//! Calls, pictures and reasoning on the wire, and JSON actions in their place.

use gate::{ChatMessage, Class, MessagePart, Privacy};
use serde_json::{Value, json};
use study::{Code, Route};

use crate::rig::*;

#[tokio::test]
async fn calls_pictures_and_reasoning_go_back_to_each_service() {
    for service in SERVICES {
        let mut rig = Rig::new(service).await;
        for streams in [true, false] {
            rig.history = vec![ChatMessage::User { parts: vec![words("Weigh them."), picture("photo")] }];
            let reply = |text: &str, cells: &[&str]| json!({"turn": running(text, cells)["turn"], "stream": streams});
            let text = "Let me look at Zürich's \"penguins\" 🐧 first.";
            let turn = rig.turn(reply(text, &["print('a long cell')", "2"]), &[words("3750"), picture("figure")]).await;
            assert_eq!((turn.text(), rig.preview.lock().concat().as_str()), (text, text));
            assert_eq!(rig.preview.lock().len() > 1, streams);
            let codes: Vec<_> =
                turn.calls().iter().map(|call| call.parsed_arguments().unwrap()["code"].clone()).collect();
            assert_eq!(codes, ["print('a long cell')", "2"]);
            rig.restart();
            rig.history.insert(3, ChatMessage::User { parts: vec![words("In grams, please.")] });
            let bare = json!({"turn": {"calls": [{"name": "start_study"}]}, "stream": streams});
            assert_eq!(rig.turn(bare, &[words("Refused.")]).await.calls()[0].arguments, "{}");
            assert!(rig.turn(reply("It is 3750 g.", &[]), &[words("Thanks.")]).await.calls().is_empty());
            rig.turn(reply("You are welcome.", &[]), &[]).await;

            if service.0 == "chat_completions" {
                assert_eq!(rig.seen("lookups"), [] as [Value; 0]);
            }
            let requests = rig.requests();
            assert_none_refused(&requests);
            assert_each_extends_the_last(&requests);
            let [.., last] = &requests[..] else { panic!() };
            assert_eq!(each(&requests, "tool_mode"), json!(["native"; 4].to_vec()));
            let roles = "system user assistant tool tool user assistant tool assistant user";
            assert_eq!(each(messages(last), "role"), json!(roles.split(' ').collect::<Vec<_>>()));
            assert_eq!(messages(last)[3]["call_id"], turn.calls()[0].id);
            assert_eq!(last["pictures"], json!([PICTURE, PICTURE, PICTURE]));
            let thinks = service.1 != "plain";
            assert_eq!(with_reasoning(last), [thinks, thinks, thinks && service.1 != "gemini-3"], "{service:?}");
            assert_eq!(last["body"].get("cache_control").is_some(), service.1.contains("claude"));
            assert_eq!(last["tools"]["start_study"], rig.briefing.tools[1].parameters);
            assert!(!last["body"].to_string().contains("\"strict\":true"));
            assert_eq!(last["body"].to_string().contains("\"phase\":\"commentary\""), service.0 == "responses");
        }
    }
}

#[tokio::test]
async fn any_service_goes_on_from_the_turns_of_the_others() {
    let mut rig = Rig::new(SERVICES[0]).await;
    for (format, model) in SERVICES.into_iter().chain(SERVICES) {
        rig.save(json!({"name": "spare", "format": format, "model": model})).await;
        let route = json!({"provider": "lab", "model": "broke", "fallbacks": [{"provider": "spare"}]});
        rig.providers.set_route(Route::Reasoning, serde_json::from_value(route).unwrap()).unwrap();
        let call = json!({"name": "run_code", "arguments": {"code": "1"}, "id": format!("functions.{model}:0")});
        let call = if model == "plain" { call } else { running("", &["1"])["turn"]["calls"][0].clone() };
        rig.queue([json!({"status": 402}), json!({"turn": {"calls": [call]}})]);
        let result = rig.attempt().await;
        assert!(result.record.fallback);
        let is_first_time = rig.history.len() < 2 * SERVICES.len();
        rig.store(&result.answer.unwrap(), &[words("1")]);

        let requests = rig.requests();
        // These two say once that they want reasoning even on the turns of others.
        let refusals = usize::from(is_first_time && ["gemini-3", "deepseek-v4"].contains(&model));
        assert_eq!(requests.len(), 2 + refusals, "{model}: {}", each(&requests, "refusal"));
        assert_eq!(requests[1 + refusals]["tool_mode"], "native");
        assert!(!with_reasoning(&requests[0]).contains(&true));
    }
}

#[tokio::test]
async fn a_change_of_privacy_withholds_the_past_and_the_reasoning_that_is_bound_to_it() {
    for service in SERVICES {
        let mut rig = Rig::new(service).await;
        let rows = MessagePart::text(&[Class::CellValues], "mass 3750").or(words("One row."));
        rig.turn(running("", &["head()"]), &[rows, picture("figure")]).await;
        rig.turn(running("I see 3750.", &["3750 / 2"]), &[words("Done.")]).await;
        assert!(rig.requests()[1]["body"].to_string().contains("3750"));

        rig.set_privacy(Privacy { sample_rows: false, ..Privacy::default() });
        rig.turn(running("", &["count()"]), &[words("342")]).await;
        rig.turn(running("", &["again()"]), &[words("342")]).await;
        let requests = rig.requests();
        assert_none_refused(&requests);
        assert_each_extends_the_last(&requests);
        let sent = each(&requests, "body").to_string();
        assert!(!sent.contains("3750") && !sent.contains(PICTURE) && sent.contains("One row."), "{sent}");
        assert_eq!(with_reasoning(&requests[1]), [service.1 != "plain"; 2]);

        rig.set_privacy(Privacy::default());
        rig.turn(running("Done.", &[]), &[]).await;
        let last = rig.requests().pop().unwrap();
        assert_eq!((&last["tool_mode"], &last["pictures"]), (&json!("native"), &json!([PICTURE])));
        if service.1.contains("claude") {
            assert_eq!(with_reasoning(&last), [true, true, false, false]);
        }
    }
}

#[tokio::test]
async fn bad_calls_reach_the_loop_and_do_not_spoil_the_history() {
    for service in SERVICES {
        let mut rig = Rig::new(service).await;
        let calls = json!([
            {"name": "run_code", "arguments": "{\"code\": \"cut", "id": "same"},
            {"name": "functions.run code", "arguments": "[1]", "id": if service.1 == "plain" { "same" } else { "other" }},
        ]);
        let turn = rig.turn(json!({"turn": {"calls": calls}}), &[words("Not JSON."), picture("figure")]).await;
        let [cut, list] = turn.calls() else { panic!("{turn:?}") };
        assert!(cut.parsed_arguments().unwrap_err().contains("not valid JSON") && list.parsed_arguments().is_err());
        assert_eq!((cut.arguments.as_str(), list.name.as_str()), ("{\"code\": \"cut", "functions.run code"));
        assert_ne!(cut.id, list.id);

        rig.queue([running(" ", &[])]);
        assert_eq!(rig.turn(running("Sorry.", &[]), &[]).await.text(), "Sorry.");
        let requests = rig.requests();
        assert_none_refused(&requests);
        let results = messages(&requests[1]).iter().filter(|message| message["role"] == "tool");
        assert_eq!(each(results, "is_error"), json!([true, true]));
        assert!(requests[2]["latest"].as_str().unwrap().contains("it is empty"));
    }
}

#[tokio::test]
async fn the_ways_in_which_servers_split_calls_are_all_read() {
    let rig = Rig::new(SERVICES[0]).await;
    let part = |index: Value, id: &str, name: &str, arguments: Value| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let (zero, one, none) = (|| json!(0), || json!(1), || Value::Null);
    let (start, end, second) = (|| json!("{\"n\":"), || json!("1}"), || json!("{\"n\":2}"));
    for parts in [
        vec![part(zero(), "a", "f", start()), part(one(), "b", "g", second()), part(zero(), "", "", end())],
        vec![part(zero(), "a", "f", start()), part(zero(), "a", "f", end()), part(zero(), "b", "g", second())],
        vec![part(none(), "", "f", start()), part(none(), "", "", end()), part(none(), "", "g", second())],
        vec![part(zero(), "a", "f", json!({"n": 1})), part(zero(), "a", "g", json!({"n": 2}))],
    ] {
        let events =
            parts.iter().map(|part| format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [part]}}]})));
        let body = events.collect::<String>() + "data: [DONE]\n\n";
        rig.queue([json!({"body": body, "headers": {"content-type": "text/event-stream"}})]);
        let turn = rig.attempt().await.answer.unwrap();
        let calls: Vec<_> = turn.calls().iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
        assert_eq!(calls, ["f{\"n\":1}", "g{\"n\":2}"], "{body}");
        assert!(turn.calls()[0].id != turn.calls()[1].id && !turn.calls()[0].id.is_empty());
    }
}

#[tokio::test]
async fn a_turn_is_one_action_in_each_format_and_mode() {
    for service in [SERVICES[0], SERVICES[4], SERVICES[5]] {
        let mut rig = Rig::new(service).await;
        rig.turn(running("Two cells.", &["1", "2"]), &[words("Fine.")]).await;
        rig.edit("tool_mode", json!("json_action")).await;
        for mode in ["json_schema", "tool_call", "prompt"] {
            rig.edit("structured", json!(mode)).await;
            rig.requests();
            let text = "A \"note\" on 🐧, which is long enough to come in pieces.";
            let study = json!({"name": "start_study", "arguments": {"contract": {"free": [1]}}});
            let turn =
                rig.turn(json!({"turn": {"text": text, "calls": [study]}}), &[words("Ran."), picture("a")]).await;
            assert_eq!((turn.text(), rig.preview.lock().concat().as_str()), (text, text));
            assert_eq!(json!(turn.calls()[0].parsed_arguments().unwrap()), study["arguments"]);
            assert!(rig.turn(running("Done.", &[]), &[words("More.")]).await.calls().is_empty());

            let requests = rig.requests();
            assert_none_refused(&requests);
            assert_each_extends_the_last(&requests);
            assert_eq!(each(&requests, "tool_mode"), json!(["json_action", "json_action"]));
            assert_eq!(
                requests[1]["schema_name"] == "action",
                mode == "tool_call" || mode != "prompt" && service != SERVICES[5]
            );
            assert!(requests[1]["latest"].as_str().unwrap().starts_with("Result of start_study:\nRan."));
            assert!(messages(&requests[1]).iter().all(|it| it["calls"] == json!([]) && it["reasoning"] == json!([])));
        }
    }
}

#[tokio::test]
async fn an_action_is_read_from_whatever_a_model_makes_of_it() {
    let rig = Rig::new(SERVICES[0]).await;
    rig.edit("tool_mode", json!("json_action")).await;
    let call = r#"{"tool": "run_code", "arguments": {"code": "1", "seconds": null}}"#;
    for (reply, text, arguments) in [
        (
            format!("<think>Hm.</think>```json\n{{\"say\": \"So.\", \"call\": {call}}}\n```"),
            "So.",
            Some(r#"{"code":"1"}"#),
        ),
        (call.to_owned(), "", Some(r#"{"code":"1"}"#)),
        (r#"{"say": "", "call": {"tool": "run_code", "arguments": "{\"code\""}}"#.to_owned(), "", Some("{\"code\"")),
        ("The mean is {{mean}}.".to_owned(), "The mean is {{mean}}.", None),
    ] {
        rig.queue([json!({"answer": reply})]);
        let turn = rig.attempt().await.answer.unwrap();
        assert_eq!((turn.text(), turn.calls().first().map(|call| call.arguments.as_str())), (text, arguments));
    }
    let schema = rig.requests()[0]["body"]["response_format"]["json_schema"]["schema"].clone();
    let fits = |call: Value| jsonschema::is_valid(&schema, &json!({"say": "", "call": call}));
    assert!(fits(json!({"tool": "start_study", "arguments": {"contract": {"free": 1}}})) && fits(Value::Null));
    assert!(!fits(json!({"tool": "start_study", "arguments": {"contract": 1}})));
    assert!(!fits(json!({"tool": "nonesuch", "arguments": {}})));

    rig.queue([r#"{"say": "cut", "call": {"tool""#, r#"{"call": {}}"#, "{}"].map(|reply| json!({"answer": reply})));
    let result = rig.attempt().await;
    assert_eq!((result.answer.unwrap_err().code, result.record.repairs), (Code::StructuredOutputInvalid, 2));
}

#[tokio::test]
async fn a_briefing_without_tools_gets_text() {
    for service in SERVICES {
        let mut rig = Rig::new(service).await;
        rig.turn(running("", &["head()"]), &[words("3750")]).await;
        rig.briefing.tools.clear();
        assert_eq!(rig.turn(json!({"answer": "A summary."}), &[]).await.text(), "A summary.");
        let last = rig.requests().pop().unwrap();
        assert!(last["tool_mode"].is_null() && last["text"].as_str().unwrap().contains("head()"));
        assert!(messages(&last).iter().all(|message| message["calls"] == json!([])));
    }
}
