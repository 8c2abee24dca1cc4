//! What the publisher refuses. A run never hands it such sources, so the binary cannot show this.

use plugins::{Package, Source, Sources, publish};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use study::{Artifact, Result};

const DECK: &[u8] = b"length 1";

fn hash(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// Publishes sound sources, after changes to the validation's record and then to the artifacts.
fn attempt(change_record: fn(&mut Value), change_artifacts: fn(&mut [Artifact; 3])) -> Result<Package> {
    let adapter = json!({
        "interface": "file-solver-adapter-v1", "parameters": [{"name": "x", "low": 0, "high": 1}],
        "outputs": [{"name": "y"}], "command": ["solve"], "output_files": ["out"], "write": "", "parse": "",
    });
    let adapter = adapter.to_string().into_bytes();
    let mut record = json!({
        "passed": true, "interface": "file-solver-adapter-v1", "adapter_sha256": hash(&adapter),
        "solver_sha256": hash(DECK), "checks": [], "seconds_per_point": 1,
        "sample": {"parameters": {"x": 0.4}, "input_files": {}, "output_files": {}, "values": {}},
    });
    change_record(&mut record);
    let contents = [DECK.to_vec(), adapter, record.to_string().into_bytes()];
    let mut artifacts = std::array::from_fn(|at| {
        let kind = ["input", "adapter", "validation"][at].to_owned();
        let parents = if at == 2 { vec!["input".to_owned(), "adapter".to_owned()] } else { Vec::new() };
        let (size, sha256) = (contents[at].len() as u64, hash(&contents[at]));
        Artifact { id: kind.clone(), name: kind.clone(), kind, size, sha256, parents, producer: None }
    });
    change_artifacts(&mut artifacts);
    let [solver_bundle, adapter_source, validation] =
        std::array::from_fn(|at| Source { artifact: &artifacts[at], content: contents[at].clone() });
    publish("wire", "run-1", &Sources { solver_bundle, solver_is_folder: false, adapter_source, validation })
}

#[test]
fn only_sources_that_passed_together_are_published() {
    assert_eq!(attempt(|_| {}, |_| {}).unwrap().manifest.capabilities[0].id, "wire.solve");
    let refusals = [
        ("did not pass", attempt(|record| record["passed"] = false.into(), |_| {})),
        ("is not a file-solver", attempt(|record| record["interface"] = "v0".into(), |_| {})),
        ("another adapter", attempt(|record| record["adapter_sha256"] = hash(b"").into(), |_| {})),
        ("another adapter or solver", attempt(|record| record["solver_sha256"] = hash(b"").into(), |_| {})),
        ("solver_bundle does not match", attempt(|_| {}, |artifacts| artifacts[0].sha256 = hash(b""))),
        ("did not validate", attempt(|_| {}, |artifacts| artifacts[2].kind = "output".to_owned())),
        ("did not validate", attempt(|_| {}, |artifacts| artifacts[2].parents.truncate(1))),
    ];
    for (said, outcome) in refusals {
        let message = outcome.unwrap_err().message;
        assert!(message.contains(said), "{message}");
    }
}
