//! The embedding model's files: where they come from, and where the cache has them.

use std::path::PathBuf;
use std::time::Duration;

use host::{Folders, Variables, network};
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};

pub(super) const NAME: &str = "all-MiniLM-L6-v2";
/// Its conversion to ONNX, at one commit.
const PLACE: &str = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
/// The name that a job finds it by, its path there, its size and its SHA-256.
const FILES: [(&str, &str, usize, &str); 2] = [
    ("tokenizer.json", "tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    (
        "model.onnx",
        "onnx/model_quantized.onnx",
        22_972_370,
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
];
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub(super) fn folder(folders: &Folders) -> PathBuf {
    folders.cache.join("models").join(NAME)
}

pub(super) fn is_there(folders: &Folders) -> bool {
    FILES.iter().all(|(name, ..)| folder(folders).join(name).is_file())
}

pub(super) async fn download(folders: &Folders, variables: &Variables, progress: impl Fn(&str)) -> Result<()> {
    let hub = variables.get("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    let failed = |cause: &str| {
        let hint = "Check the connection, or name a mirror of Hugging Face in HF_ENDPOINT.";
        Failure::new(Code::EnvironmentUnavailable, format!("{NAME} could not be downloaded: {cause}."), hint)
    };
    for (name, path, size, sha256) in FILES {
        let target = folder(folders).join(name);
        if std::fs::read(&target).is_ok_and(|content| hex::encode(Sha256::digest(content)) == sha256) {
            continue;
        }
        let url = format!("{}/{PLACE}/{path}", hub.trim_end_matches('/'));
        let url = url.parse().map_err(|_| failed("HF_ENDPOINT is no address"))?;
        let silent = |_| failed("the server has gone silent");
        let mut response =
            tokio::time::timeout(LONGEST_SILENCE, network::get(folders, variables, &url)).await.map_err(silent)??;
        if !response.status().is_success() {
            return Err(failed(&format!("the server answered {}", response.status())));
        }
        let mut content = Vec::new();
        while content.len() <= size {
            progress(&format!("Downloading {name}: {}% of {:.1} MB", 100 * content.len() / size, size as f64 / 1e6));
            match tokio::time::timeout(LONGEST_SILENCE, response.chunk()).await.map_err(silent)? {
                Ok(Some(part)) => content.extend_from_slice(&part),
                Ok(None) => break,
                Err(error) => return Err(failed(&network::root_cause(&error))),
            }
        }
        if hex::encode(Sha256::digest(&content)) != sha256 {
            return Err(failed(&format!("{name} does not have the expected SHA-256")));
        }
        host::create_private_folder(&folder(folders))?;
        tokio::task::block_in_place(|| host::write_private_file(&target, &content))?;
    }
    Ok(())
}
