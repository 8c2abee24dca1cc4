//! `ro-crate-metadata.json`, by RO-Crate 1.1.

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use study::{Blob, Standing, Status};

use super::paths::file_name;
use super::{Contents, METADATA_FILE, SOFTWARE_FILE};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

fn link(path: &str) -> Value {
    json!({"@id": utf8_percent_encode(path, ESCAPED).to_string()})
}

/// As `sha256sum --check` reads it.
pub(super) fn seal(metadata: &Blob) -> String {
    format!("{}  {METADATA_FILE}\n", metadata.sha256)
}

/// The run or the conversation that a crate is about.
pub(super) struct Subject {
    pub id: String,
    pub name: String,
    pub description: String,
    pub standing: Standing,
    pub can_be_reproduced: bool,
    /// By its path, an artifact's type and the paths of those that it was made from.
    pub lineage: IndexMap<String, (String, Vec<String>)>,
    pub results: Vec<String>,
}

pub(super) fn describe(subject: &Subject, contents: &Contents) -> Value {
    let links = |paths: &[String]| paths.iter().map(|path| link(path)).collect::<Value>();
    let file = |(path, blob): (&String, &Blob)| {
        let mut file = link(path);
        (file["@type"], file["name"]) = ("File".into(), file_name(path).into());
        (file["contentSize"], file["sha256"]) = (blob.size.to_string().into(), blob.sha256.as_str().into());
        if let Some((kind, parents)) = subject.lineage.get(path) {
            (file["description"], file["isBasedOn"]) = (kind.as_str().into(), links(parents));
        }
        file
    };
    let given = contents.keys().filter(|path| path.starts_with("inputs/") || *path == "contract.yaml");
    let outcome = if subject.standing.status == Status::Success { "Completed" } else { "Failed" };
    let rerun = if subject.can_be_reproduced { " `scientific-agent reproduce` runs it again." } else { "" };
    let fixed = [
        json!({
            "@id": METADATA_FILE,
            "@type": "CreativeWork",
            "conformsTo": {"@id": "https://w3id.org/ro/crate/1.1"},
            "about": {"@id": "./"},
        }),
        json!({
            "@id": "./",
            "@type": "Dataset",
            "identifier": subject.id,
            "name": subject.name,
            "description": format!("{}{rerun}", subject.description),
            "datePublished": subject.standing.updated_at,
            "license": {"@id": "#licence"},
            "hasPart": contents.keys().map(|path| link(path)).collect::<Value>(),
            "mentions": {"@id": "#run"},
        }),
        json!({
            "@id": "#licence",
            "@type": "CreativeWork",
            "name": "Not stated",
            "description": "The export grants no licence. Its inputs keep the terms under which they were obtained.",
        }),
        json!({
            "@id": "#runtime",
            "@type": "SoftwareApplication",
            "name": "Scientific Agent",
            "version": env!("CARGO_PKG_VERSION"),
            // The format requires one. A release knows its repository, and any other build has the crate's own page.
            "url": option_env!("SCIENTIFIC_AGENT_HOMEPAGE").unwrap_or(SOFTWARE_FILE),
        }),
        json!({
            "@id": "#run",
            "@type": "CreateAction",
            "name": subject.id,
            "instrument": {"@id": "#runtime"},
            "startTime": subject.standing.created_at,
            "endTime": subject.standing.updated_at,
            "actionStatus": {"@id": format!("http://schema.org/{outcome}ActionStatus")},
            "object": given.map(|path| link(path)).collect::<Value>(),
            "result": links(&subject.results),
        }),
    ];
    json!({
        // Version 1.1 of the context lacks a term for hashes.
        "@context": ["https://w3id.org/ro/crate/1.1/context", {"sha256": "http://schema.org/sha256"}],
        "@graph": fixed.into_iter().chain(contents.iter().map(file)).collect::<Value>(),
    })
}

/// The path and the hash of each file that the metadata list.
pub(super) fn hashes(metadata: &[u8]) -> serde_json::Result<Vec<(String, String)>> {
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "@graph")]
        graph: Vec<Entity>,
    }
    #[derive(Deserialize)]
    struct Entity {
        #[serde(rename = "@id")]
        id: String,
        sha256: Option<String>,
    }
    let hash = |entity: Entity| Some((percent_decode_str(&entity.id).decode_utf8_lossy().into_owned(), entity.sha256?));
    Ok(serde_json::from_slice::<Metadata>(metadata)?.graph.into_iter().filter_map(hash).collect())
}
