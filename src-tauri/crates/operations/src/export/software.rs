//! The user's own software in a reproduction, and what to try when one fails.

use engine::Execution;
use study::{Code, Failure, Result};

use crate::Operations;

pub(super) const OFFER: &str = "If the study used software of your own, name that under Settings → Execution, and \
                                switch on Use my own software. In a terminal: --own-software.";

impl Operations {
    /// The Python, paths and variables that the user's own jobs get, and no other setting.
    pub(super) fn own_software(&self) -> Result<Execution> {
        let execution: Execution = self.services.settings.read()?;
        execution.check_against(&self.services.folders)?;
        let Execution { python_environment, read_only_paths, mut variables, .. } = execution;
        // The new data directory has no providers, so it would not know their keys by name.
        let keys = self.services.providers.key_variables()?;
        variables.retain(|variable| !keys.contains(variable));
        Ok(Execution { python_environment, read_only_paths, variables, ..Execution::default() })
    }
}

/// A hint is written for the user's own studies, whose settings do not reach a reproduction.
pub(super) fn advise(failure: Failure, has_own_software: bool) -> Failure {
    let hint = match failure.code {
        Code::SandboxUnavailable => {
            let remedy = failure.hint.split_inclusive(". ").filter(|sentence| !sentence.contains("allow-unsandboxed"));
            format!("{} A crate's code never runs without a sandbox.", remedy.collect::<String>().trim_end())
        }
        Code::InvalidRequest | Code::StorageError => return failure,
        _ if has_own_software => return failure,
        _ => match failure.hint.split_once(" In a terminal:").or(failure.hint.split_once(" In YAML:")) {
            Some((for_all, _)) => format!("{for_all} {OFFER}{}", &failure.hint[for_all.len()..]),
            None => format!("{} {OFFER}", failure.hint),
        },
    };
    Failure { hint, ..failure }
}
