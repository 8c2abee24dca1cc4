//! Whether a model could have seen a study's outcome before the study was frozen.

use std::collections::{BTreeSet, HashSet};

use study::{Contract, Kind, Result, Role};
use verdict::{Column, Table};

use crate::analysis::{self, Involved};
use crate::holdout::spares_explored_rows;
use crate::review::{Materials, inputs_of};
use crate::tables::{Explored, Sources};
use crate::views::{ALONE, BESIDE, EXPLORED, Known, WHOLE, seen};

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

struct Inquiry<'a> {
    sources: &'a Sources<'a>,
    input: &'a str,
    known: Known,
    sightings: Sightings<'a>,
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
    let sources = Sources::of_plan(materials.staging, materials.blobs, contract, &inputs)?;
    let (mut found, mut earlier) = (Foreknowledge::default(), BTreeSet::new());
    let analyses = contract.analyses()?;
    let is_studied = |name: &&String| match &contract.holdout {
        Some(holdout) => holdout.input == **name,
        None => {
            matches!(contract.kind(), Ok(Kind::Plugin | Kind::Rerun)) || analyses.iter().any(|own| own.input == **name)
        }
    };
    for input in inputs.keys().filter(is_studied).filter(|name| inputs[*name].profile.table.is_some()) {
        let inquiry = Inquiry { sources: &sources, input, known: Known::new(sources.clean(input)?), sightings };
        let marks = inquiry.known.marks();
        let of_table = inquiry.under(&marks)?;
        earlier.extend(of_table.iter().filter(|how| how.starts_with(TESTED)).cloned());
        found.seen = found.seen.take().or(inquiry.seen_in_a_view(&of_table)?);
        found.sightings.extend(seen(marks.clone(), &format!("{TESTED}/{id}")));
        let mut involved = Vec::new();
        if let Some(holdout) = &contract.holdout {
            involved.push(Involved {
                outcomes: holdout.target.names().to_vec(),
                predictors: Vec::new(),
                is_marginal: false,
            });
        }
        if analyses.is_empty() {
            // The kernel gets the run's files, which may hold any row.
            found.sightings.extend(seen(marks, WHOLE));
        }
        let table = match analyses.is_empty() {
            true => Table::default(),
            false => sources.analysed(input)?.0,
        };
        for own in analyses.iter().filter(|own| own.input == *input) {
            involved.push(analysis::involved(&table, &own.analysis)?);
        }
        for one in involved {
            let (outcomes, is_marginal) = inquiry.as_attached(&one);
            let was_alone = is_marginal && of_table.contains(ALONE);
            let alone = was_alone.then(|| "A blind view of this layout shows each group's values.".to_owned());
            if found.seen.is_none() {
                found.seen = alone.or(inquiry.seen_beside(&table, &one, &outcomes)?);
            }
            found
                .sightings
                .extend(outcomes.iter().take(MOST_COMPARED).flat_map(|it| seen(inquiry.known.keys_of(it), BESIDE)));
        }
    }
    // A prediction's test widens with each look by itself.
    found.earlier_studies = if contract.holdout.is_some() { 0 } else { earlier.len() };
    Ok(found)
}

impl Inquiry<'_> {
    fn under(&self, keys: &[String]) -> Result<HashSet<String>> {
        Ok(keys.iter().map(|key| (self.sightings)(key)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn seen_in_a_view(&self, of_table: &HashSet<String>) -> Result<Option<String>> {
        let (contract, file) = (self.sources.contract, &self.sources.attachments[self.input].name);
        if of_table.contains(WHOLE) {
            return Ok(Some(format!(
                "A model had seen the rows of {file}, or of a copy, before the method was chosen."
            )));
        }
        let mut explorations = of_table.iter().filter_map(|how| how.strip_prefix(EXPLORED)).peekable();
        if explorations.peek().is_none() {
            return Ok(None);
        }
        let own = contract.explored.get(self.input).map(|it| Explored::of(&self.known.table, it)).transpose()?;
        let is_spared = match own.filter(|own| explorations.all(|key| key[1..] == own.key)) {
            Some(own) if contract.kind()? == Kind::Forecast => own.is_ordered,
            Some(own) if contract.holdout.is_some() => spares_explored_rows(self.sources, &own)?,
            own => own.is_some(),
        };
        Ok((!is_spared)
            .then(|| format!("A model had explored some of the rows of {file} that this study is tested on.")))
    }

    /// The columns of the attached table that hold the outcome, and whether each of them alone gives the answer away.
    fn as_attached(&self, involved: &Involved) -> (Vec<&Column>, bool) {
        let (contract, table) = (self.sources.contract, &self.known.table);
        let is_count = |column: &&Column| {
            let meaning = contract.codebook.get(self.input).and_then(|codebook| codebook.get(&column.name));
            meaning.is_some_and(|it| it.role == Some(Role::Count)) && !involved.outcomes.contains(&column.name)
        };
        // In a table of counts every combination has its row, and the counts hold all that is to be found.
        let counts: Vec<_> = table.columns().iter().filter(is_count).collect();
        let named: Vec<_> = involved.outcomes.iter().filter_map(|name| table.column(name).ok()).collect();
        let reshape = contract.prepare.get(self.input).and_then(|changes| changes.reshape.as_ref());
        match reshape.filter(|_| named.len() < involved.outcomes.len()) {
            Some(reshape) => {
                let spread = table.columns().iter().filter(|column| !reshape.keep.contains(&column.name));
                (spread.collect(), true)
            }
            None if counts.is_empty() => (named, involved.is_marginal),
            None => (counts, involved.is_marginal),
        }
    }

    /// `table` is the one that is analysed.
    fn seen_beside(&self, table: &Table, involved: &Involved, outcomes: &[&Column]) -> Result<Option<String>> {
        let was_seen = |column: &Column| Ok(self.under(&self.known.keys_of(column))?.contains(BESIDE));
        for outcome in outcomes.iter().take(MOST_COMPARED) {
            if was_seen(outcome)? {
                let name = &outcome.name;
                return Ok(Some(format!(
                    "A model had seen \"{name}\" beside other columns, in a view, a document or an earlier verdict."
                )));
            }
        }
        let predictors: Vec<_> = involved.predictors.iter().filter_map(|name| table.column(name).ok()).collect();
        let is_other = |it: &&Column| !involved.predictors.contains(&it.name) && !involved.outcomes.contains(&it.name);
        for other in table.columns().iter().filter(is_other).take(MOST_COMPARED) {
            if !self.known.table.column(&other.name).map_or(Ok(false), was_seen)? {
                continue;
            }
            let mut analysed = outcomes.iter().take(MOST_COMPARED).filter_map(|it| table.column(&it.name).ok());
            if let Some(outcome) = analysed.find(|outcome| verdict::betrays(table, other, outcome, &predictors)) {
                return Ok(Some(format!(
                    "A model had seen \"{}\", which gives \"{}\" away.",
                    other.name, outcome.name
                )));
            }
        }
        Ok(None)
    }
}
