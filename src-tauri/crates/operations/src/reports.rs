//! The report of a run or of a conversation, in the format that is asked for.

use report::Document;
use serde::Deserialize;
use study::{Code, Failure, History, Paper, ReferenceCheck, Result};
use utoipa::ToSchema;

use crate::Operations;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReportFormat {
    #[default]
    Html,
    Md,
    Docx,
    Pdf,
    /// A conversation as a Jupyter notebook.
    Ipynb,
    /// The references of an answer, as BibTeX or as RIS.
    Bib,
    Ris,
}

impl ReportFormat {
    pub fn ending_and_media_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Html => ("html", "text/html; charset=utf-8"),
            Self::Md => ("md", "text/markdown; charset=utf-8"),
            Self::Docx => ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
            Self::Pdf => ("pdf", "application/pdf"),
            Self::Ipynb => ("ipynb", "application/x-ipynb+json"),
            Self::Bib => ("bib", "application/x-bibtex; charset=utf-8"),
            Self::Ris => ("ris", "application/x-research-info-systems; charset=utf-8"),
        }
    }
}

impl Operations {
    /// `entry` names an earlier answer of a conversation.
    pub fn report(&self, id: &str, format: ReportFormat, entry: Option<&str>) -> Result<Vec<u8>> {
        let log = self.services.store.open_log(id)?;
        let history = log.history();
        if history.run().is_some() && (entry.is_some() || format == ReportFormat::Ipynb) {
            let hint = "Name its conversation instead. A run's notebook is in its export.";
            return Err(Failure::invalid_request("Only a conversation has entries and a notebook.", hint));
        }
        let document = || self.document(history, entry);
        Ok(match format {
            ReportFormat::Html => document()?.html()?.into(),
            ReportFormat::Md => document()?.markdown_alone().into(),
            ReportFormat::Docx => document()?.docx()?,
            ReportFormat::Pdf => document()?.pdf()?,
            ReportFormat::Ipynb => self.notebook_alone(history, entry)?.into(),
            ReportFormat::Bib => papers::bibliography::bibtex(&cited_by(history, entry)?).into(),
            ReportFormat::Ris => papers::bibliography::ris(&cited_by(history, entry)?).into(),
        })
    }

    fn document(&self, history: &History, entry: Option<&str>) -> Result<Document> {
        let read = |blob: &_| self.services.store.blobs.read(blob);
        if history.plan().is_some() {
            return report::of_answer(history, entry, &self.runs_of(history)?, &read);
        }
        if !history.status.is_terminal() {
            let message = format!("{} is {}, and has no report yet.", history.id, history.status);
            return Err(Failure::new(Code::Busy, message, "Wait for its end, or finish it now."));
        }
        report::of_run(history, Some(&read))
    }

    /// Those of a conversation that have not been purged.
    pub(crate) fn runs_of(&self, conversation: &History) -> Result<Vec<History>> {
        let logs = conversation.conversation.runs.iter().map(|id| self.services.store.open_log(id));
        let kept = logs.filter(|log| !log.as_ref().is_err_and(|failure| failure.code == Code::RunNotFound));
        kept.map(|log| Ok(log?.history().clone())).collect()
    }
}

/// A DOI that leads nowhere or to another work gives no entry, but a paper of the library keeps its own.
fn cited_by<'a>(history: &'a History, entry: Option<&str>) -> Result<Vec<&'a Paper>> {
    let references = report::find_answer(history, entry)?.0.references.iter();
    let mut papers: Vec<&Paper> = Vec::new();
    for (check, paper) in references.filter_map(|it| Some((it.check, it.paper.as_ref()?))) {
        if (check != ReferenceCheck::OtherTitle || paper.doi.is_empty()) && papers.iter().all(|it| it.key != paper.key)
        {
            papers.push(paper);
        }
    }
    let none = || {
        Failure::new(Code::NotFound, "The answer cites no paper that has a record.", "Ask it to cite the literature.")
    };
    Some(papers).filter(|papers| !papers.is_empty()).ok_or_else(none)
}
