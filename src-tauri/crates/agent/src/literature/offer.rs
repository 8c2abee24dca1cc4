//! The tool for papers, which a model is told of only where it can be of use.

use gate::{Briefing, Privacy, Tool};
use host::{Folders, Settings};
use papers::library::Library;
use papers::literature::{Access, LiteratureSettings};
use serde_json::json;
use study::Result;

use crate::briefing::ROOMY_WINDOW;

pub(super) const LIBRARY: &str = "library";

const DESCRIPTION: &str = "Searches for papers, or looks up a DOI. Use it when the request calls for published work. Each \
    paper gets a KEY, and read takes that as its file, for the full text. In the answer, {{cite KEY}} cites it, and {{quote KEY: \
    exact words}} quotes its abstract or text: that is the way to give a paper's number. The runtime writes the list of \
    references. Never cite from memory without a look-up. Queries to services leave this computer, so put none of the \
    scientist's data or results in them.";

/// The places that can be searched, the usual one first.
pub(super) fn sources(folders: &Folders) -> Result<Vec<String>> {
    let settings: LiteratureSettings = Settings::new(folders).read()?;
    let services = settings.searchable().filter(|_| settings.access != Access::Off).map(|service| service.to_string());
    let library = (!Library::new(folders).sources()?.is_empty()).then(|| LIBRARY.to_owned());
    Ok(library.into_iter().chain(services).collect())
}

/// A small window has no room for papers, and with documents withheld the model could read none.
pub fn offer_papers(briefing: &mut Briefing, folders: &Folders, privacy: Privacy, window: Option<u64>) -> Result<()> {
    let sources = sources(folders)?;
    if sources.is_empty() || !privacy.documents || window.is_some_and(|window| window < ROOMY_WINDOW) {
        return Ok(());
    }
    let about = if sources[0] == LIBRARY {
        "library is the scientist's own papers, and the default."
    } else {
        "The first by default."
    };
    let properties = json!({
        "query": {"type": "string", "description": "A few keywords."},
        "source": {"type": "string", "enum": sources, "description": about},
        "page": {"type": "integer"},
        "doi": {"type": "string", "description": "In place of a query."},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": []});
    briefing.tools.push(Tool { name: "find_papers".to_owned(), description: DESCRIPTION.to_owned(), parameters });
    Ok(())
}
