//! The report of one answer in a conversation.

use indexmap::{IndexMap, IndexSet};
use models::Purpose;
use study::{
    Answer, AnswerFile, CellRecord, Code, Entry, Failure, Finding, Grade, History, Result, Said, Shown, StudyRecord,
    Test, ViewKind, excerpt,
};

use super::accounts::{costs, described, hashes, models_of};
use super::run::LONGEST_TITLE;
use super::study::Study;
use super::{Read, appendix, picture_of, references, section, software_of, text_of};
use crate::document::{Block, Document, Line, Style};
use crate::numbers::{chance, counted, listed};
use crate::picture::Picture;
use crate::prose;

const MOST_LISTED_ALIKE: usize = 8;
/// An export has a report for each answer, and would grow with the square of their number.
const MOST_LISTED_REQUESTS: usize = 20;

struct Report<'a> {
    history: &'a History,
    /// Up to the answer, which is the last.
    entries: &'a [Entry],
    /// Where its request begins among them.
    start: usize,
    answer: &'a Answer,
    studies: Vec<(&'a StudyRecord, Study<'a>)>,
    runs: &'a [History],
    read: Read<'a>,
}

fn answer_in(entry: &Entry) -> Option<&Answer> {
    if let Shown::Answer(answer) = entry.shown()? { Some(answer) } else { None }
}

fn requests_in(entries: &[Entry]) -> impl Iterator<Item = &String> {
    entries.iter().filter_map(|entry| if let Said::User { text, .. } = &entry.said { Some(text) } else { None })
}

/// What comes before the names of a run's files. A name means the latest study that has it.
fn folder_of(history: &History, run: &str) -> String {
    let mut studies = history.conversation.studies().map(|(_, study)| study).skip_while(|study| study.run_id != run);
    let folder = studies.next().map(|own| if studies.any(|later| later.name == own.name) { run } else { &own.name });
    folder.map(|folder| format!("{folder}/")).unwrap_or_default()
}

/// The tests that were declared together, if their p values were corrected for that.
fn family(study: &StudyRecord) -> Option<Block> {
    let tests = || study.tests.iter().filter(|test| test.is_primary);
    // A model's table of variance tests what its terms do, at times by another statistic.
    let is_of_an_effect = |test: &Test| test.path.iter().any(|step| step == "anova");
    let is_an_echo = |test: &&Test| {
        is_of_an_effect(test) && tests().any(|it| !is_of_an_effect(it) && (it.p - test.p).abs() <= 1e-7 * it.p)
    };
    let row = |test: &Test| {
        let name = if test.name.is_empty() { test.path.join(" ") } else { test.name.clone() };
        [
            name + if is_of_an_effect(test) { " (effect as a whole)" } else { "" },
            chance(test.p),
            chance(test.adjusted_p),
        ]
    };
    let rows: IndexSet<_> = tests().filter(|test| !is_an_echo(test)).map(row).collect();
    let earlier = (study.earlier_studies > 0)
        .then(|| format!(", and for the earlier studies of the same data ({})", study.earlier_studies));
    let caption = format!(
        "All the tests that the study “{}” was declared for. The last p is adjusted for their number, by Holm's method{}.",
        study.name,
        earlier.unwrap_or_default()
    );
    tests()
        .any(|test| test.adjusted_p > test.p)
        .then(|| Block::table(caption, ["Test", "p", "p, adjusted for all tests"], rows))
}

/// The answer in this entry, or else the latest, with the positions of its request's first entry and of its own.
pub fn find_answer<'a>(history: &'a History, entry: Option<&str>) -> Result<(&'a Answer, usize, usize)> {
    let all = &history.conversation.entries;
    let mut answers = all.iter().enumerate().rev().filter_map(|(at, it)| Some((at, answer_in(it)?)));
    let Some((at, answer)) = answers.find(|(at, _)| entry.is_none_or(|id| all[*at].id == id)) else {
        let others = listed(all.iter().filter(|it| answer_in(it).is_some()).map(|it| &it.id));
        let hint =
            if others.is_empty() { "Wait for its answer.".to_owned() } else { format!("Its answers are {others}.") };
        let place = entry.map(|id| format!(" in {id}")).unwrap_or_default();
        return Err(Failure::new(Code::NotFound, format!("{} has no answer{place}.", history.id), hint));
    };
    Ok((answer, answers.next().map_or(0, |(earlier, _)| earlier + 1), at))
}

/// Of the answer in this entry, or else of the latest. `runs` are those of the conversation that still exist.
pub fn of_answer(history: &History, entry: Option<&str>, runs: &[History], read: Read) -> Result<Document> {
    let (all, (answer, start, at)) = (&history.conversation.entries, find_answer(history, entry)?);
    let mut studies = Vec::new();
    for (_, record) in history.conversation.studies().filter(|(_, it)| answer.studies.contains(&it.run_id)) {
        if let Some(run) = runs.iter().find(|run| run.id == record.run_id) {
            let mut study = Study::of(run, Some(read))?;
            study.folder = folder_of(history, &run.id);
            studies.push((record, study));
        }
    }
    Report { history, entries: &all[..=at], start, answer, studies, runs, read }.write()
}

impl<'a> Report<'a> {
    fn write(&self) -> Result<Document> {
        let asked = requests_in(&self.entries[self.start..]).next().or(requests_in(self.entries).last());
        let title = excerpt(asked.map_or("", String::as_str), LONGEST_TITLE);
        let mut pictures = IndexMap::new();
        for file in self.answer.files.iter().filter(|file| file.is_shown) {
            pictures.insert(file.name.as_str(), self.picture(file)?);
        }
        let picture = |name: &str| {
            pictures.get(name)?.as_ref().map(|it| Picture { name: it.name.clone(), content: it.content.clone() })
        };
        let is_new = |block: &Block| !matches!(block, Block::Figure(it, _) if pictures.values().flatten().any(|shown| shown.name == it.name));
        let (mut results, mut checks, mut code) = (Vec::new(), Vec::new(), Vec::new());
        for (_, cell) in self.cells() {
            code.extend([Block::paragraph(format!("{}:", self.name_of_cell(cell))), Block::code(&self.code_of(cell)?)]);
        }
        for (record, study) in &self.studies {
            results.extend(study.figures(Purpose::Effect)?.into_iter().filter(is_new));
            results.extend(study.scores().filter(|_| study.is_scored()).into_iter().chain(study.tables()));
            results.extend(family(record));
            checks.extend(study.figures(Purpose::Diagnostic)?.into_iter().filter(is_new));
            for (name, script) in study.code()? {
                code.extend([Block::paragraph(format!("{}{name}:", study.folder)), Block::code(&script)]);
            }
        }
        let methods = self.methods()?;
        let references = references(&methods, &self.answer.references);
        let requests: Vec<_> = requests_in(self.entries).collect();
        let first = requests
            .first()
            .filter(|_| self.start > 0)
            .map(|it| format!(". It follows the request “{}”", excerpt(it, LONGEST_TITLE)));
        let date = self.entries[self.entries.len() - 1].time.strftime("%-d %B %Y");
        let (older, latest) = requests.split_at(requests.len().saturating_sub(MOST_LISTED_REQUESTS));
        let left_out = (!older.is_empty()).then(|| {
            Block::paragraph(format!("These follow {}, which the export has.", counted(older.len(), "earlier request")))
        });
        let in_full = Block::bullets(latest.iter().filter(|_| requests.len() > 1 || title.ends_with('…')));
        let sections = [
            vec![Block::Note(format!("Scientific Agent, {date}{}", first.unwrap_or_default()).into())],
            section(2, "Answer", prose::blocks(&self.answer.text, &picture)),
            section(2, "Figures and tables of the analysis", results),
            section(2, "Methods", methods),
            section(2, "Limits", Block::bullets(self.limits())),
            references,
            appendix([
                section(3, "The requests in full", left_out.into_iter().chain(in_full)),
                section(3, "The numbers of the answer", self.numbers()),
                section(3, "Checks of the assumptions", checks),
                section(3, "Code", code),
                section(3, "Cost", [self.costs()]),
                section(3, "Record", self.record()),
            ]),
        ];
        Ok(Document::new(&title, sections.into_iter().flatten().collect()))
    }

    /// A cell's figure is taken as a drawing, if it has one beside its pixels.
    fn picture(&self, file: &AnswerFile) -> Result<Option<Picture>> {
        let log = self.runs.iter().chain([self.history]).find(|log| log.id == file.log);
        let Some((log, artifact)) = log.and_then(|log| Some((log, log.artifacts.get(&file.artifact)?))) else {
            return Ok(None);
        };
        let twin =
            artifact.name.strip_suffix(".png").filter(|_| artifact.kind == "figure").map(|stem| format!("{stem}.svg"));
        let twin = log.artifacts.values().find(|it| it.kind == "figure" && Some(&it.name) == twin.as_ref());
        let artifact = twin.unwrap_or(artifact);
        picture_of(format!("{}{}", folder_of(self.history, &log.id), artifact.name), artifact, self.read)
    }

    /// Those that its numbers and its files come from.
    fn cells(&self) -> impl Iterator<Item = (&'a Entry, &'a CellRecord)> {
        let made = |cell: &CellRecord| {
            self.answer.files.iter().any(|it| cell.figures.contains(&it.artifact) || cell.files.contains(&it.artifact))
        };
        let feeds = |entry: &Entry| self.answer.findings.iter().any(|finding| finding.entries.contains(&entry.id));
        self.entries.iter().filter_map(move |entry| match entry.shown()? {
            Shown::Cell(cell) if feeds(entry) || made(cell) => Some((entry, &**cell)),
            _ => None,
        })
    }

    fn code_of(&self, cell: &CellRecord) -> Result<String> {
        text_of(self.history.artifacts.get(&cell.script), self.read)
    }

    fn name_of_cell(&self, cell: &CellRecord) -> String {
        let place = self.history.conversation.cells().position(|(_, it)| it.job == cell.job);
        format!("Cell {}", place.unwrap_or_default() + 1)
    }

    fn count(&self, grade: Grade) -> usize {
        self.answer.findings.iter().filter(|finding| finding.grade == grade).count()
    }

    fn methods(&self) -> Result<Vec<Block>> {
        let (mut blocks, mut programs) = (Vec::new(), IndexSet::new());
        for (record, study) in &self.studies {
            blocks.extend((self.studies.len() > 1).then(|| Block::Heading(3, format!("The study “{}”", record.name))));
            blocks.extend(study.methods());
            let standing = match record.grade {
                Grade::Verified => "The method was fixed before the language model could see how the outcome goes with the other columns in the rows that were analysed.".to_owned(),
                Grade::Exploratory => format!("The analysis is exploratory. {}", record.reason),
                _ => record.reason.clone(),
            };
            if study.history.verdict.is_some() {
                blocks.push(Block::paragraph(standing));
                programs.insert(study.software()?);
            }
        }
        blocks.extend((self.studies.len() > 1).then(|| Block::Heading(3, "Software".to_owned())));
        let scripts = self.cells().filter_map(|(_, cell)| self.history.artifacts.get(&cell.script));
        let scripts =
            scripts.map(|it| Ok((it.name.clone(), text_of(Some(it), self.read)?))).collect::<Result<Vec<_>>>()?;
        blocks.extend((!scripts.is_empty()).then(|| self.own_code(&scripts)).transpose()?);
        let of_client = self.history.client().map(|name| format!("that of the MCP client {name}"));
        let author = of_client.unwrap_or_else(|| listed(models_of(self.history)));
        programs.insert(format!("A language model ({author}) chose the analyses and wrote the answer, and Scientific Agent filled in its numbers from the records."));
        blocks.push(Block::paragraph(Vec::from_iter(programs).join(" ")));
        Ok(blocks)
    }

    fn own_code(&self, scripts: &[(String, String)]) -> Result<Block> {
        let from_code =
            self.answer.findings.iter().filter(|it| it.run_id.is_none() && it.grade == Grade::Reproduced).count();
        let has_files = self.answer.files.iter().any(|file| file.log == self.history.id);
        let made = [
            (from_code > 0).then(|| counted(from_code, "number")),
            has_files.then(|| "the answer's own figures and files".to_owned()),
        ];
        let made =
            Some(listed(made.into_iter().flatten())).filter(|it| !it.is_empty()).unwrap_or("some results".to_owned());
        let versions = software_of(self.history, self.read, scripts)?;
        let views = self
            .entries
            .iter()
            .filter_map(|it| if let Shown::View(view) = it.shown()? { Some((&view.table, view)) } else { None });
        let is_read = |table: &String| {
            self.cells().any(|(_, it)| {
                it.uses["files_read"]
                    .as_array()
                    .is_some_and(|read| read.contains(&format!("inputs/{table}.csv").into()))
            })
        };
        let view = |view: &study::TableView| match view.view {
            ViewKind::All => format!("all {} of {}", counted(view.rows, "row"), view.table),
            ViewKind::Explore => {
                format!("the {} of {} that were open to exploration", counted(view.rows, "row"), view.table)
            }
            ViewKind::Blind => format!("a shuffled copy of {}", view.table),
        };
        let given = listed(IndexMap::<_, _>::from_iter(views).into_values().filter(|it| is_read(&it.table)).map(view));
        let given = if given.is_empty() { given } else { format!(" It was given {given}.") };
        let replayed = if from_code > 0 {
            " Those numbers came out the same when it was run again in a clean session."
        } else {
            ""
        };
        Ok(Block::paragraph(format!(
            "Code that the language model wrote, which the appendix lists, produced {made}. It ran in {versions}.{given}{replayed}"
        )))
    }

    fn limits(&self) -> IndexSet<String> {
        let open =
            self.answer.parts.iter().filter(|part| !part.answered).map(|part| format!("Not answered: {}", part.asked));
        let is_told_otherwise =
            |caveat: &str| [study::LIST_OF_TESTS, study::OVERTURNED].iter().any(|it| caveat.contains(it));
        let mut limits: IndexSet<_> =
            open.chain(self.answer.caveats.iter().filter(|it| !is_told_otherwise(it)).cloned()).collect();
        for (record, study) in &self.studies {
            let about = |text: String| if self.studies.len() > 1 { format!("{}: {text}", record.name) } else { text };
            limits.extend(study.limits().into_iter().map(about));
        }
        let tried =
            self.entries.iter().filter_map(|it| if let Shown::Study(study) = it.shown()? { Some(study) } else { None });
        let others = listed(
            tried
                .filter(|it| self.studies.iter().all(|(own, _)| own.run_id != it.run_id))
                .map(|it| format!("“{}”", it.name)),
        );
        limits.extend(
            (!others.is_empty())
                .then(|| format!("The conversation also ran {others}, which this report does not cover.")),
        );
        let (reproduced, all) = (self.count(Grade::Reproduced), self.answer.findings.len());
        limits.extend((reproduced > 0).then(|| {
            format!("Of the answer's {}, {reproduced} came from the language model's own code, whose method nobody has checked. The appendix says which.", counted(all, "number"))
        }));
        limits.insert(
            "The wording and the interpretation in the answer are the language model's. Only its numbers are checked."
                .to_owned(),
        );
        limits
    }

    fn numbers(&self) -> Vec<Block> {
        let source = |finding: &Finding| {
            let entry = self.entries.iter().find(|it| finding.entries.last() == Some(&it.id));
            match entry.and_then(Entry::shown) {
                Some(Shown::Cell(cell)) => self.name_of_cell(cell),
                Some(Shown::Study(study)) => format!("Study “{}”", study.name),
                _ if finding.grade == Grade::Cited => "Document".to_owned(),
                _ => "Typed".to_owned(),
            }
        };
        let row = |it: &Finding| [excerpt(&it.shown, 60), it.grade.to_string(), source(it), it.name.clone()];
        // The cells of a kept table would fill pages, and are all of one source.
        let is_alike = |a: &Finding, b: &Finding| {
            a.grade == b.grade && a.run_id.is_none() && a.name.split('.').next() == b.name.split('.').next()
        };
        let rows = self.answer.findings.chunk_by(is_alike).flat_map(|alike| match alike {
            [first, ..] if alike.len() > MOST_LISTED_ALIKE => {
                let name = first.name.split('.').next().unwrap_or_default().to_owned();
                vec![[counted(alike.len(), "number"), first.grade.to_string(), source(first), name]]
            }
            _ => alike.iter().map(row).collect(),
        });
        let rows: IndexSet<_> = rows.collect();
        let reasons: IndexSet<_> = self.answer.findings.iter().map(|it| (it.grade.to_string(), &it.reason)).collect();
        let key = reasons.into_iter().map(|(grade, reason)| {
            Block::Note(Line::of(format!("{grade}:"), Style::BOLD).and(format!(" {reason}"), Style::PLAIN))
        });
        key.chain(
            (!rows.is_empty()).then(|| Block::table("", ["Number", "Grade", "Source", "Name in the source"], rows)),
        )
        .collect()
    }

    fn costs(&self) -> Block {
        let own = self
            .history
            .plan()
            .map(|plan| ("The conversation so far".to_owned(), self.history.plan_state(plan, 0).standing.budget));
        costs(
            own.into_iter().chain(
                self.studies
                    .iter()
                    .map(|(it, study)| (format!("Study “{}”", it.name), study.state.standing.budget.clone())),
            ),
        )
    }

    fn record(&self) -> Vec<Block> {
        let entry = &self.entries[self.entries.len() - 1].id;
        let mut line =
            Line::from("Conversation ").and(&self.history.id, Style::CODE).and(format!(", {entry}."), Style::PLAIN);
        for (record, _) in &self.studies {
            line = line
                .and(format!(" The study “{}” is ", record.name), Style::PLAIN)
                .and(&record.run_id, Style::CODE)
                .and(".", Style::PLAIN);
        }
        let inputs = self.history.conversation.attachments.iter().map(|it| (described(it), it.profile.sha256.clone()));
        let made = self
            .answer
            .files
            .iter()
            .filter_map(|it| self.history.artifacts.get(&it.artifact))
            .map(|it| (it.name.clone(), it.sha256.clone()));
        let files: Vec<_> =
            inputs.chain(self.studies.iter().flat_map(|(_, study)| study.hashes())).chain(made).collect();
        [Block::Paragraph(line)].into_iter().chain((!files.is_empty()).then(|| hashes(files))).collect()
    }
}
