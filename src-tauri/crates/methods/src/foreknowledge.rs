//! Whether a model could have seen a study's outcome before the study was frozen.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use study::{Analysed, ColumnOrigin, Contract, Kind, Result, Role};
use verdict::{Column, Levels, Table};

use crate::analysis;
use crate::holdout::spares_explored_rows;
use crate::method::Involved;
use crate::review::{Materials, inputs_of};
use crate::tables::{Desk, Explored, Sources, all_rows};
use crate::views::{ALONE, BESIDE, EXPLORED, Known, WHOLE, key_of_file, seen};

/// A study was run on the table. Its id follows.
const TESTED: &str = "tested";
const MOST_COMPARED: usize = 300;

/// Gives all that was recorded under a key, less the key.
pub type Sightings<'a> = &'a dyn Fn(&str) -> Result<Vec<String>>;

#[derive(Default)]
pub struct Foreknowledge {
    /// How the outcome could have been seen, in a sentence.
    pub seen: Option<String>,
    /// How many studies conversations have run on its tables.
    pub earlier_studies: usize,
    /// What its verdict shows.
    pub sightings: Vec<String>,
}

/// All the ways in which the outcome of a study of one table could have been seen.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exposure {
    file: String,
    /// The key of the file that the table comes from.
    origin: String,
    marks: Vec<String>,
    /// The key of the explored rows, if the study tests on none of them.
    spared: Option<String>,
    /// The columns show the answer one by one.
    is_marginal: bool,
    /// The keys of a column, and what it means if that was seen beside others.
    telling: Vec<(Vec<String>, String)>,
    /// What its verdict shows.
    shows: Vec<String>,
}

struct Inquiry<'a> {
    sources: &'a Sources<'a>,
    /// The input that is studied.
    studied: &'a str,
    /// That input, or one that is joined to it.
    input: &'a str,
    known: Known,
}

/// `id` names the study among all others.
pub fn foreknowledge(
    materials: &Materials,
    attachments: &[study::Attachment],
    contract: &Contract,
    id: &str,
    sightings: Sightings,
) -> Result<Foreknowledge> {
    let inputs = inputs_of(contract, attachments)?;
    let exposures = Sources::of_plan(materials.staging, materials.blobs, contract, &inputs)?.apart(exposures, ())?;
    let under = |keys: &[String]| -> Result<HashSet<String>> {
        Ok(keys.iter().map(|key| sightings(key)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let (mut found, mut earlier) = (Foreknowledge::default(), BTreeSet::new());
    for exposure in exposures {
        let of_table = under(&exposure.marks)?;
        earlier.extend(of_table.iter().filter(|how| how.starts_with(TESTED)).cloned());
        found.seen = found.seen.or(exposure.seen_in_a_view(&of_table));
        if found.seen.is_none() && sightings(&exposure.origin)?.iter().any(|how| how == WHOLE) {
            let sentence =
                format!("A model, or its code, had read the file of {} before the method was chosen.", exposure.file);
            found.seen = Some(sentence);
        }
        for (keys, sentence) in exposure.telling {
            if found.seen.is_none() && under(&keys)?.contains(BESIDE) {
                found.seen = Some(sentence);
            }
        }
        found.sightings.extend(seen(exposure.marks, &format!("{TESTED}/{id}")).chain(exposure.shows));
    }
    // A prediction's test widens with each look by itself.
    found.earlier_studies = if contract.holdout.is_some() { 0 } else { earlier.len() };
    Ok(found)
}

impl Exposure {
    fn seen_in_a_view(&self, of_table: &HashSet<String>) -> Option<String> {
        let mut explorations = of_table.iter().filter_map(|how| how.strip_prefix(EXPLORED));
        let file = &self.file;
        if of_table.contains(WHOLE) {
            Some(format!("A model had seen the rows of {file}, or of a copy, before the method was chosen."))
        } else if explorations.any(|key| Some(&key[1..]) != self.spared.as_deref()) {
            Some(format!("A model had explored some of the rows of {file} that this study is tested on."))
        } else {
            let was_alone = self.is_marginal && of_table.contains(ALONE);
            was_alone.then(|| "A blind view of this layout shows each group's values.".to_owned())
        }
    }
}

pub(crate) fn exposures(desk: &Desk, (): ()) -> Result<Vec<Exposure>> {
    let (contract, sources, analyses) = (&desk.contract, &desk.sources(), desk.contract.analyses()?);
    let is_studied = |name: &String| match &contract.holdout {
        Some(holdout) => holdout.input == *name,
        None => {
            matches!(contract.kind(), Ok(Kind::Plugin | Kind::Rerun))
                || analyses.iter().any(|own| own.input.as_ref() == Some(name))
        }
    };
    let studied = desk.attachments.iter().filter(|(name, it)| is_studied(name) && it.profile.table.is_some());
    let mut exposures = Vec::new();
    for (studied, _) in studied {
        let joined =
            contract.prepare.get(studied).into_iter().flat_map(|changes| &changes.join).map(|join| &join.table);
        for input in joined.chain([studied]) {
            exposures
                .extend(Inquiry { sources, studied, input, known: Known::read(sources, input)? }.exposure(&analyses)?);
        }
    }
    Ok(exposures)
}

impl Inquiry<'_> {
    /// None for a table that tells nothing of the outcome, such as a sample sheet.
    fn exposure(&self, analyses: &[Analysed]) -> Result<Option<Exposure>> {
        let (contract, marks) = (self.sources.contract, self.known.marks());
        let mut exposure = Exposure {
            file: self.sources.attachments[self.input].name.clone(),
            origin: key_of_file(self.sources.attachments[self.input].origin()),
            spared: self.spared()?,
            is_marginal: false,
            telling: Vec::new(),
            // The kernel gets the files of any other kind of run, which may hold any row.
            shows: seen(marks.clone(), WHOLE).filter(|_| analyses.is_empty()).collect(),
            marks,
        };
        let predicted = contract.holdout.iter().map(|holdout| holdout.target.names().to_vec());
        let mut involved =
            Vec::from_iter(predicted.map(|outcomes| Involved { outcomes, predictors: Vec::new(), counts: None }));
        let table = if analyses.is_empty() { Table::default() } else { self.sources.analysed(self.studied)?.0 };
        for own in analyses.iter().filter(|own| own.input.as_deref() == Some(self.studied)) {
            involved.push(analysis::involved(&table, &own.analysis)?);
        }
        for one in involved {
            let (outcomes, is_spread) = self.as_attached(&one);
            exposure.is_marginal |= is_spread || (one.predictors.is_empty() && contract.holdout.is_none());
            exposure.telling.extend(self.telling(&table, &one, &outcomes));
            exposure.shows.extend(outcomes.iter().flat_map(|it| seen(self.known.keys_of(it), BESIDE)));
        }
        let is_joined = contract.prepare.get(self.studied).is_some_and(|changes| !changes.join.is_empty());
        Ok((!is_joined || !exposure.telling.is_empty()).then_some(exposure))
    }

    fn spared(&self) -> Result<Option<String>> {
        let contract = self.sources.contract;
        let Some(exploration) = contract.explored.get(self.input).filter(|_| self.input == self.studied) else {
            return Ok(None);
        };
        let own = Explored::of(&self.known.table, exploration)?;
        let is_spared = match contract.kind()? {
            Kind::Forecast => own.is_ordered,
            _ => contract.holdout.is_none() || spares_explored_rows(self.sources, &own)?,
        };
        Ok(is_spared.then_some(own.key))
    }

    /// The columns of the attached table that hold the outcome, and whether it is spread over one for each group.
    fn as_attached(&self, involved: &Involved) -> (Vec<&Column>, bool) {
        let (contract, table) = (self.sources.contract, &self.known.table);
        let is_count = |column: &&Column| {
            let meaning = contract.codebook.get(self.input).and_then(|codebook| codebook.get(&column.name));
            let is_named = involved.counts.as_ref() == Some(&column.name);
            (is_named || meaning.is_some_and(|it| it.role == Some(Role::Count)))
                && !involved.outcomes.contains(&column.name)
        };
        let counts: Vec<_> = table.columns().iter().filter(is_count).collect();
        let outcomes = self.derived_from(self.input, self.derived_from(self.studied, involved.outcomes.clone()));
        let named: Vec<_> = outcomes.iter().filter_map(|name| table.column(name).ok()).collect();
        let reshape = contract.prepare.get(self.input).and_then(|changes| changes.reshape.as_ref());
        match reshape.filter(|it| it.columns().skip(it.keep.len()).any(|name| outcomes.contains(name))) {
            Some(reshape) => {
                let spread = table.columns().iter().filter(|column| !reshape.keep.contains(&column.name));
                (spread.collect(), true)
            }
            None if !counts.is_empty()
                && !named.is_empty()
                && has_every_combination(table, &named, &involved.predictors) =>
            {
                (counts, false)
            }
            None => (named, false),
        }
    }

    /// These columns, and all that an input's changes compute them from.
    fn derived_from(&self, input: &str, mut names: Vec<String>) -> Vec<String> {
        let made = || self.sources.contract.prepare.get(input).into_iter().flat_map(|changes| changes.made());
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            let sources = made().filter(|(own, _)| **own == name).flat_map(|(_, origin)| match origin {
                ColumnOrigin::Formula(formula) => verdict::Formula::names_in(formula).into_iter().flatten().collect(),
                ColumnOrigin::Columns(columns) => columns.into_iter().cloned().collect::<Vec<_>>(),
            });
            for source in sources {
                // These steps find a column in any letter case.
                let source = self.known.table.column_alike(&source).map_or(source, |column| column.name.clone());
                if !names.contains(&source) {
                    names.push(source);
                }
            }
            next += 1;
        }
        names
    }

    /// `table` is the one that is analysed.
    fn telling(&self, table: &Table, involved: &Involved, outcomes: &[&Column]) -> Vec<(Vec<String>, String)> {
        let own = outcomes.iter().map(|outcome| {
            let how = "beside other columns, in a view, a document or an earlier verdict";
            (self.known.keys_of(outcome), format!("A model had seen \"{}\" {how}.", outcome.name))
        });
        let predictors: Vec<_> = involved.predictors.iter().filter_map(|name| table.column(name).ok()).collect();
        let sources = self.derived_from(self.input, self.derived_from(self.studied, involved.predictors.clone()));
        let named: HashSet<_> = sources.iter().chain(&involved.outcomes).collect();
        let others = table.columns().iter().filter(|it| !named.contains(&it.name)).take(MOST_COMPARED);
        let betraying = others.filter_map(|other| {
            let attached = self.known.table.column(&other.name).ok()?;
            let all = involved.outcomes.iter().chain(outcomes.iter().map(|it| &it.name)).take(MOST_COMPARED);
            let mut analysed = all.collect::<BTreeSet<_>>().into_iter().filter_map(|name| table.column(name).ok());
            let outcome = analysed.find(|outcome| verdict::betrays(table, other, outcome, &predictors))?;
            let sentence = format!("A model had seen \"{}\", which gives \"{}\" away.", other.name, outcome.name);
            Some((self.known.keys_of(attached), sentence))
        });
        own.chain(betraying).collect()
    }
}

/// Whether each outcome has as many rows in each group as any other, so that only their counts can show anything.
fn has_every_combination(table: &Table, outcomes: &[&Column], predictors: &[String]) -> bool {
    let rows = all_rows(table);
    let groups = Levels::across(predictors.iter().filter_map(|name| table.column(name).ok()), &rows);
    let outcomes = Levels::across(outcomes.iter().copied(), &rows);
    let (cells, sizes) = (groups.crossed(&outcomes), groups.sizes());
    let is_even = |(size, first): (usize, usize)| size * outcomes.count == sizes[groups.codes[first] as usize];
    cells.sizes().into_iter().zip(cells.firsts()).all(is_even)
}
