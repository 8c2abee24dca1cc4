//! The languages of cells and scripts. R runs as a child of a job's Python, in the same sandbox.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::spec::Program;

/// What a step in R leaves in `outputs/` beside its results: the versions of R and of the packages that it loaded.
pub const R_VERSIONS_FILE: &str = "R.lock";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    #[serde(alias = "Python")]
    Python,
    #[serde(alias = "R")]
    R,
}

impl Language {
    pub fn of_file(name: &str) -> Self {
        if name.ends_with(".R") || name.ends_with(".r") { Self::R } else { Self::Python }
    }

    pub fn ending(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::R => "R",
        }
    }
}

impl Program {
    /// In the language that its name ends for.
    pub fn of_script(name: &str, code: String) -> Self {
        match Language::of_file(name) {
            Language::Python => Self::Script(code),
            Language::R => {
                let arguments = json!({"name": name, "code": code, "versions": R_VERSIONS_FILE});
                Self::Builtin { name: "r.script".to_owned(), arguments }
            }
        }
    }
}
