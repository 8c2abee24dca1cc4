//! What the gate lets through, under every choice of settings.

mod chats;

use gate::{Class, Content, Gate, Outline, Privacy, Prompt};
use host::{Folders, Settings};
use serde_json::{Value, json};
use study::Code;

fn gate_with(folder: &tempfile::TempDir, privacy: Privacy) -> Gate {
    let folders = Folders { data: folder.path().to_owned(), cache: folder.path().to_owned() };
    Settings::new(&folders).update(|stored| Ok(std::mem::replace(stored, privacy))).unwrap();
    Gate::new(&folders)
}

fn write(gate: &Gate, facts: Content) -> Prompt {
    let prompt = Content::template(|_, facts| Ok(facts.to_string()), "", facts);
    gate.write(Outline { system: Content::names(""), prompt, schema_name: "", schema: Content::names(()) }).unwrap()
}

#[test]
fn a_value_passes_only_if_the_settings_and_every_narrowing_allow_all_its_classes() {
    let folder = tempfile::tempdir().unwrap();
    let printed = Content::of_all(&[Class::JobOutput, Class::CellValues], "printed");
    let facts = Content::fields([
        ("name", Content::names("mass")),
        ("cell", Content::of(Class::CellValues, 3750)),
        ("files", [Content::of(Class::Documents, "deck")].into_iter().collect()),
        ("output", printed.or(Content::names("withheld"))),
    ]);
    for own in Privacy::every_choice() {
        let gate = gate_with(&folder, own);
        for other in Privacy::every_choice() {
            let prompt = write(&gate.clone().narrowed(other).narrowed(Privacy::default()), facts.clone());
            let passed: Value = serde_json::from_str(prompt.text()).unwrap();
            let cells = own.sample_rows && other.sample_rows;
            assert_eq!(passed["name"], "mass");
            assert_eq!(passed.get("cell").is_some(), cells);
            assert_eq!(passed["files"] == json!(["deck"]), own.documents && other.documents);
            assert_eq!(
                passed["output"],
                if cells && own.job_output && other.job_output { "printed" } else { "withheld" }
            );
        }
    }
}

#[test]
fn a_stored_prompt_is_held_to_the_settings_of_the_moment_when_it_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let gate = gate_with(&folder, Privacy::default());
    let mut stored = json!(write(&gate, Content::of(Class::CellValues, 3750)));
    let release =
        |stored: &Value| gate.release(serde_json::from_value(stored.clone()).unwrap()).err().map(|it| it.code);
    for privacy in Privacy::every_choice() {
        gate_with(&folder, privacy);
        assert_eq!(release(&stored), (!privacy.sample_rows).then_some(Code::Forbidden));
    }
    stored.as_object_mut().unwrap().remove("holds");
    for privacy in Privacy::every_choice() {
        gate_with(&folder, privacy);
        assert_eq!(release(&stored).is_none(), privacy == Privacy::default());
    }
}
