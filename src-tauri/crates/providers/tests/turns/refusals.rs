//! What a turn gives up for a server that refuses it, and for how long.

use gate::ChatMessage;
use serde_json::{Value, json};
use study::Code;

use crate::rig::*;

fn picture_counts(requests: &[Value]) -> Vec<usize> {
    requests.iter().map(|request| request["pictures"].as_array().unwrap().len()).collect()
}

#[tokio::test]
async fn a_server_that_refuses_tools_is_refused_them_once() {
    let mut rig = Rig::new(SERVICES[0]).await;
    rig.script("set", json!({"takes_tools": false}));
    rig.history.push(ChatMessage::User { parts: vec![picture("photo")] });
    assert_eq!(rig.turn(running("", &["1"]), &[words("1")]).await.calls()[0].name, "run_code");
    rig.restart();
    rig.turn(running("Done.", &[]), &[words("More.")]).await;
    let requests = rig.requests();
    assert_eq!(each(&requests, "tool_mode"), json!(["native", "native", "json_action", "json_action"]));
    assert_eq!(picture_counts(&requests), [1, 0, 1, 1]);
    assert_eq!(rig.lines.0.lock().len(), 2);

    rig.edit("tool_mode", json!("native")).await;
    assert!(rig.attempt().await.answer.unwrap_err().message.contains("does not support tools"));
    assert!(rig.requests().iter().all(|request| request["tool_mode"] == "native"));
}

#[tokio::test]
async fn llama_cpp_is_found_out_when_it_hides_the_tools() {
    let mut rig = Rig::new(SERVICES[0]).await;
    let props =
        json!({"default_generation_settings": {"n_ctx": 4096}, "chat_template_caps": {"supports_tools": false}});
    rig.script("set", json!({"props": props}));
    rig.queue([running("I cannot run code.", &[])]);
    assert_eq!(rig.turn(running("", &["1"]), &[words("1")]).await.calls().len(), 1);
    rig.history.truncate(1);
    rig.turn(running("", &["1"]), &[words("1")]).await;
    assert_eq!(each(&rig.requests(), "tool_mode"), json!(["native", "json_action", "json_action"]));
}

#[tokio::test]
async fn a_refused_picture_becomes_a_note_and_a_later_one_is_tried() {
    for service in SERVICES {
        let mut rig = Rig::new(service).await;
        rig.script("set", json!({"takes_pictures": false}));
        rig.turn(running("", &["plot()"]), &[picture("first")]).await;
        rig.turn(running("", &["1"]), &[words("1")]).await;
        rig.script("set", json!({"takes_pictures": true}));
        rig.turn(running("", &["plot()"]), &[picture("second"), picture("lost")]).await;
        rig.turn(running("", &["1"]), &[words("1")]).await;
        let mut requests = rig.requests();
        assert_eq!(picture_counts(&requests), [0, 1, 0, 0, 1]);
        requests.remove(1);
        assert_each_extends_the_last(&requests);
        assert_eq!(with_reasoning(&requests[3]), [service.1 != "plain"; 3]);
        assert_eq!(requests[3]["text"].as_str().unwrap().matches("cannot be shown").count(), 2);
    }
}

#[tokio::test]
async fn the_setting_for_vision_is_obeyed() {
    let mut rig = Rig::new(SERVICES[0]).await;
    rig.history.push(ChatMessage::User { parts: vec![picture("photo")] });
    let refusal = json!({"error": {"code": 500, "message": "image input is not supported", "type": "server_error"}});
    rig.queue([json!({"status": 500, "body": refusal})]);
    rig.attempt().await.answer.unwrap();
    rig.edit("vision", json!(false)).await;
    rig.attempt().await.answer.unwrap();
    assert_eq!(picture_counts(&rig.requests()), [1, 0, 0]);

    rig.edit("vision", json!(true)).await;
    rig.script("set", json!({"takes_pictures": false}));
    assert_eq!(rig.attempt().await.answer.unwrap_err().code, Code::ProviderError);
    assert!(!picture_counts(&rig.requests()).contains(&0));
}

#[tokio::test]
async fn refused_reasoning_stays_out_and_the_pictures_stay_in() {
    let mut rig = Rig::new(SERVICES[5]).await;
    rig.turn(running("", &["plot()"]), &[picture("figure")]).await;
    // As after a change of account, it no longer knows its own signatures.
    rig.script("set", json!({"thoughts": []}));
    rig.turn(running("", &["1"]), &[words("1")]).await;
    rig.turn(running("Done.", &[]), &[]).await;
    let requests = rig.requests();
    let reasoning: Vec<_> = requests.iter().map(with_reasoning).collect();
    assert_eq!(reasoning, [vec![], vec![true], vec![false], vec![false, true]]);
    assert_eq!(picture_counts(&requests), [0, 1, 1, 1]);
}

#[tokio::test]
async fn a_request_that_is_always_refused_comes_to_an_end_at_no_charge() {
    let mut rig = Rig::new(SERVICES[5]).await;
    rig.turn(running("", &["plot()"]), &[picture("figure")]).await;
    rig.queue(vec![json!({"status": 400}); 40]);
    let result = rig.attempt().await;
    assert_eq!((result.answer.unwrap_err().code, result.record.charges.len()), (Code::ProviderError, 0));
    assert!(result.record.attempts < 12, "{}", result.record.attempts);
}

#[tokio::test]
async fn what_a_model_lacks_is_asked_of_it_once() {
    let mut rig = Rig::new(SERVICES[4]).await;
    let objection = |message: &str| json!({"status": 400, "body": {"error": {"message": message}}});
    rig.queue(["Encrypted content is not supported with this model.", "max_output_tokens is too large"].map(objection));
    rig.turn(running("", &["1"]), &[words("1")]).await;
    rig.turn(running("Done.", &[]), &[]).await;
    let bodies = each(&rig.requests(), "body");
    assert_eq!(each(bodies.as_array().unwrap(), "max_output_tokens"), json!([32768, 32768, 16384, 16384]));
    assert_eq!(each(bodies.as_array().unwrap(), "include"), json!([["reasoning.encrypted_content"], null, null, null]));
}

#[tokio::test]
async fn a_turn_is_retried_capped_and_cancelled_as_any_call_is() {
    let rig = Rig::new(SERVICES[5]).await;
    let turn = running("A text that comes in several pieces.", &["1"])["turn"].clone();
    rig.queue([
        json!({"status": 429, "headers": {"retry-after-ms": "1"}}),
        json!({"turn": turn, "ending": "truncated"}),
    ]);
    let result = rig.attempt().await;
    assert_eq!((result.answer.unwrap_err().code, result.record.attempts), (Code::OutputTruncated, 2));

    rig.preview.lock().clear();
    rig.queue([json!({"turn": turn, "held": true})]);
    let cancel = async {
        while rig.preview.lock().is_empty() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        rig.stops.abandon.cancel();
    };
    let (result, ()) = tokio::join!(rig.attempt(), cancel);
    assert_eq!(result.answer.unwrap_err().code, Code::JobStopped);
    let most = rig.providers.quote_turn(&rig.request()).unwrap().bound.at_most();
    assert_eq!((result.record.charged(), rig.lines.0.lock()[1].charge.at_most_tokens), (most, most.tokens));

    let capped = Rig::new(SERVICES[5]).await;
    capped.edit("monthly_cap_usd", json!(0)).await;
    assert_eq!((capped.attempt().await.answer.unwrap_err().code, capped.requests().len()), (Code::ProviderQuota, 0));
}
