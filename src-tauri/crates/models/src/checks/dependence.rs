//! Looks for rows that hang together in a way that the formula ignores. No column is judged by its name.

use study::{ColumnType, ModelFamily, Result, Role};
use verdict::numbers::{autocorrelation, correlation, order};
use verdict::{Column, Levels, Table};

use super::clustering::{Clustering, Sign};
use super::series::series_doubt;
use crate::formula::Expression;
use crate::frame::{Frame, Grouping};
use crate::inference::Model;
use crate::numerics::{picked, sums};
use crate::words::{ALPHA, MayGoOn, Remarks};

const MOST_LABELS: usize = 20;
/// A component that multiplies no variance by more than this does no harm.
const HARMLESS: f64 = 1.25;
/// With this many values, a label is likelier to be a sample than a choice.
const MANY_LEVELS: usize = 5;

#[derive(Default)]
pub struct Dependence {
    pub remarks: Remarks,
    /// The units over which errors must also be taken.
    pub clusters: Vec<Grouping>,
    /// The independent unit, unless that is the row.
    pub unit: Option<Grouping>,
    /// For a test that words its own doubts: the labels that were doubted or allowed for, and the doubts that name none.
    pub labels: Vec<String>,
    pub unlabelled: Vec<String>,
}

struct Search<'a> {
    model: &'a Model<'a>,
    frame: &'a Frame,
    clustering: Clustering<'a>,
    says_rows: bool,
    found: Dependence,
}

/// The model gets an allowance for each of the clusters.
pub fn dependence(table: &Table, model: &mut Model, says_rows: bool, may_go_on: MayGoOn) -> Result<Dependence> {
    let frame = &model.setup.frame;
    if frame.cluster.is_none() && !says_rows {
        verdict::check_written_out(table)?;
    }
    let mut search =
        Search { model, frame, clustering: Clustering::new(model), says_rows, found: Dependence::default() };
    if let Some(cluster) = &frame.cluster {
        search.take_stated(cluster);
    }
    let used = frame.sources.iter().map(|source| table.column(&source.name)).collect::<Result<Vec<_>>>()?;
    let grouping = |column: &Column| Grouping { name: column.name.clone(), levels: column.labels(&frame.rows) };
    // The codebook's units come first, so that a random effect of the same levels goes by their name.
    let (random, predictors) = (|| frame.random.iter().map(|(_, grouping)| grouping), frame.predictor_sources());
    let declared = (0..used.len()).filter(|&at| used[at].role() == Some(Role::Unit)).map(|at| (at, grouping(used[at])));
    let declared = declared.filter(|(at, own)| predictors.contains(at) || random().any(|it| it.levels == own.levels));
    let mut modelled: Vec<Grouping> = declared.map(|(_, own)| own).chain(random().cloned()).collect();
    modelled.sort_by_key(|grouping| grouping.levels.count);
    modelled.dedup_by(|a, b| a.levels == b.levels);

    if model.solution.scale > 0.0 {
        let mut labels: Vec<_> =
            verdict::label_columns(table, &used, &frame.rows).into_iter().map(|it| (it, grouping(it))).collect();
        labels.retain(|(_, it)| {
            it.levels.count < frame.rows.len() && modelled.iter().all(|other| other.levels != it.levels)
        });
        labels.sort_by_key(|(column, it)| (column.role() != Some(Role::Unit), it.levels.count));
        let mut looked_at = 0;
        for (column, label) in labels {
            may_go_on()?;
            if looked_at < MOST_LABELS && !search.is_covered(&label) {
                let remarks = |search: &Search| search.found.remarks.doubts.len() + search.found.clusters.len();
                let before = remarks(&search);
                looked_at += usize::from(search.check_label(column, label));
                if remarks(&search) > before {
                    search.found.labels.push(column.name.clone());
                }
            }
        }
        for grouping in &modelled {
            may_go_on()?;
            search.check_slopes(grouping);
        }
        if search.found.clusters.is_empty() {
            search.check_settings();
            search.check_series(table, used[0]);
        }
    }
    let mut found = search.found;
    let is_declared = |it: &&Grouping| table.column(&it.name).is_ok_and(|column| column.role() == Some(Role::Unit));
    let known = || found.clusters.iter().chain(&modelled);
    let fewest = known()
        .filter(|it| !modelled.iter().any(|own| own.levels == it.levels) || is_declared(it))
        .min_by_key(|it| it.levels.count);
    found.unit = fewest.or(modelled.first()).cloned();
    if let Some(Grouping { name, levels }) = known().find(|it| it.levels.count < 3) {
        let doubt =
            format!("The result rests on only {} of \"{name}\", too few to judge their variance.", levels.count);
        found
            .remarks
            .doubts
            .push(doubt + " Add units or, if these were chosen and not sampled, make it a category and a fixed term.");
    }
    found.clusters.iter().for_each(|cluster| model.allow_for_units(&cluster.levels));
    Ok(found)
}

impl Sign {
    fn matters(&self, below: f64) -> bool {
        self.chance < below && self.inflation > HARMLESS
    }
}

impl Search<'_> {
    fn is_covered(&self, label: &Grouping) -> bool {
        self.frame.cluster.as_ref().is_some_and(|cluster| label.levels.is_within(&cluster.levels))
    }

    /// A sandwich needs units that the model takes as independent. Says whether these are.
    fn widen(&mut self, grouping: &Grouping) -> bool {
        let can = self.frame.holds_groups(&grouping.levels);
        if can && self.found.clusters.iter().all(|known| known.levels != grouping.levels) {
            self.found.clusters.push(grouping.clone());
        }
        can
    }

    fn note(&mut self, note: String) {
        self.found.remarks.notes.push(note);
    }

    fn doubt(&mut self, found: String, is_widened: bool, remedy: String) {
        let widened = if is_widened { " The intervals are widened for it." } else { "" };
        self.found.remarks.doubts.push(format!("{found}{widened} {remedy}"));
    }

    /// How to take a label into the model, with what varies between its values.
    fn remedy(&self, name: &str, varying: &str) -> String {
        match self.frame.family {
            ModelFamily::Cox | ModelFamily::Ordinal => format!("Name \"{name}\" under unit"),
            _ => format!("Add ({varying} | {}) to the formula", Expression::Name(name.to_owned())),
        }
    }

    fn take_stated(&mut self, cluster: &Grouping) {
        let name = &cluster.name;
        match self.widen(cluster) {
            true => self
                .note(format!("The intervals count each of the {} values of \"{name}\" once.", cluster.levels.count)),
            false => self.doubt(
                format!("The random effects run across the unit \"{name}\"."),
                false,
                self.remedy(name, "1") + ".",
            ),
        }
    }

    /// Says whether the column could be a label at all.
    fn check_label(&mut self, column: &Column, label: Grouping) -> bool {
        let Grouping { name, levels } = &label;
        if column.role() == Some(Role::Unit) {
            let is_widened = self.widen(&label);
            // A subject's spells, of which at most one ends in the event, are as good as one row.
            let spells = &self.frame.response.spells;
            let events = sums(levels, &spells.iter().map(|it| f64::from(it.0)).collect::<Vec<_>>());
            if !spells.first().is_some_and(|it| it.1.is_finite()) || events.iter().any(|&count| count > 1.0) {
                let found =
                    format!("By the codebook \"{name}\" is the unit, but the formula takes its rows as independent.");
                self.doubt(found, is_widened, self.remedy(name, "1") + ".");
            }
            return true;
        }
        let partitions: Vec<Levels> =
            self.frame.predictors().iter().map(|&at| self.frame.variables[at].partition()).collect();
        let is_nested = partitions.iter().any(|partition| partition.count > 1 && levels.is_within(partition));
        let is_planned = column.role().is_some() || verdict::is_planned(column, levels);
        // A row with no label is a level of its own, but no value of the column.
        let values = column.levels(&column.filled(&self.frame.rows)).count;
        if values < 2
            || levels.repeated_share() < 2.0 / 3.0
            || !(is_planned || self.is_numbering(column, levels, values, is_nested))
        {
            return false;
        }
        let settle = "if its values were chosen and not sampled, give it the role category in the codebook";
        let of_levels = self.clustering.of_levels(levels);
        if of_levels.is_absorbed {
            let cells = partitions.iter().cloned().reduce(|cells, partition| cells.crossed(&partition));
            if levels.count <= 12
                && partitions.iter().chain(&cells).any(|partition| partition == levels)
                && !self.says_rows
            {
                let found =
                    format!("Each group of the model lies in a single \"{name}\", so their effects are confounded.");
                self.doubt(
                    found,
                    false,
                    "If it only describes the groups, give it the role category in the codebook.".into(),
                );
            }
            return true;
        }
        // A few labels that each hold one outcome are that outcome in other words.
        let outcomes = Levels::of(self.frame.response.numbers().into_iter().map(f64::to_bits));
        if values < 3 || (values < MANY_LEVELS && !is_nested && levels.is_within(&outcomes)) {
            return true;
        }
        let of_slopes = self.clustering.of_slopes(levels).map(|(sign, _)| sign);
        let shows = |below: f64| of_levels.matters(below) || of_slopes.is_some_and(|sign| sign.matters(below));
        let evident = if is_planned || is_nested { 0.01 } else { 0.001 };
        let moves_mean = values >= MANY_LEVELS && of_levels.chance < evident && of_levels.inflation_of_mean > HARMLESS;
        let is_sample = values >= MANY_LEVELS
            || (column.kind == ColumnType::Number && column.is_serial(&self.frame.rows))
            || is_coded(column, &self.frame.rows, levels);
        if shows(evident) || moves_mean || (is_nested && of_levels.matters(ALPHA)) {
            let is_widened = (is_nested || values >= MANY_LEVELS) && self.widen(&label);
            let found = format!(
                "Rows that share a value of \"{name}\" are correlated, and the model takes them as independent."
            );
            self.doubt(found, is_widened, format!("{} or, {settle}.", self.remedy(name, "1")));
        } else if !self.says_rows && is_nested && self.widen(&label) {
            // Few units seldom prove that they differ, so labels that each lie in one group count once without proof.
            self.note(format!(
                "Each \"{name}\" lies within one level of a term, so the intervals count it once; {settle}."
            ));
        } else if !self.says_rows && is_sample && shows(25.0 * evident) && self.overturns(levels) {
            let found = format!(
                "A finding holds only if rows that share a value of \"{name}\" are independent, which is uncertain."
            );
            self.doubt(found, false, format!("{} or, {settle}.", self.remedy(name, "1")));
        }
        true
    }

    /// Whether whole numbers, in sets of uneven size, name something and do not measure it.
    fn is_numbering(&self, column: &Column, levels: &Levels, values: usize, is_nested: bool) -> bool {
        let numbers = column.numbers(&picked(&self.frame.rows, &levels.firsts()));
        let means = picked(&levels.means(&self.model.solution.scores), &order(&numbers));
        let places: Vec<f64> = (0..means.len()).map(|place| place as f64).collect();
        let follows =
            correlation(&means, &places).abs().max(autocorrelation(&means)) * (means.len() as f64).sqrt() > 2.5;
        let is_in_runs = levels.runs().count == levels.count;
        (is_nested && is_in_runs) || (!follows && values >= if is_nested || is_in_runs { 4 } else { 10 })
    }

    /// Whether a significant coefficient would not be so over these units.
    fn overturns(&self, units: &Levels) -> bool {
        self.frame.holds_groups(units)
            && self.model.tested().into_iter().any(|coefficient| {
                let (estimate, function) = (self.model.coefficient(coefficient), self.model.function_of(coefficient));
                estimate.p.is_some_and(|p| p < ALPHA)
                    && self.model.over_units(units, &function).chance(estimate.value) >= ALPHA
            })
    }

    /// A model that gives each unit a level of its own may still lack its slope.
    fn check_slopes(&mut self, grouping: &Grouping) {
        let found =
            self.clustering.of_slopes(&grouping.levels).filter(|(sign, _)| sign.chance < 0.25 && sign.inflation > 1.1);
        let Some((sign, column)) = found.filter(|_| !self.is_covered(grouping)) else { return };
        let (name, blocks) = (&grouping.name, &self.model.setup.coding.blocks);
        let term = blocks.iter().find(|block| block.columns.contains(&column)).map_or("1", |block| &block.name);
        let is_widened = self.widen(grouping);
        if sign.matters(0.01) {
            let found = format!(
                "The effect of {term} differs between the values of \"{name}\", and the model takes it as the same."
            );
            self.doubt(
                found,
                is_widened,
                format!("{}, in place of any term that it has there.", self.remedy(name, term)),
            );
        } else if is_widened {
            self.note(format!(
                "The effect of {term} may differ between the values of \"{name}\", and the intervals allow for that."
            ));
        }
    }

    /// Readings of one subject may have no label, and show only by the quantities that they share.
    fn check_settings(&mut self) {
        let predictors = self.frame.predictors().into_iter().map(|at| &self.frame.variables[at]);
        let has_quantity = predictors.clone().any(|it| !it.is_factor() && it.partition().count >= MANY_LEVELS);
        let settings = predictors.map(|variable| variable.partition()).reduce(|cells, other| cells.crossed(&other));
        let settings =
            settings.filter(|it| has_quantity && self.frame.random.is_empty() && it.repeated_share() > 2.0 / 3.0);
        if settings.is_some_and(|settings| self.clustering.of_levels(&settings).matters(0.01)) {
            let doubt = "Rows with the same values of the predictors are correlated, so the intervals are too narrow. If they are \
                         readings of one unit, add a column that names it. If not, the formula misses a nonlinear term or an interaction.";
            self.doubt_unlabelled(doubt.to_owned());
        }
    }

    fn doubt_unlabelled(&mut self, doubt: String) {
        self.found.unlabelled.push(doubt.clone());
        self.found.remarks.doubts.push(doubt);
    }

    fn check_series(&mut self, table: &Table, outcome: &Column) {
        let Some(doubt) = series_doubt(table, outcome, self.model, &self.clustering.carriers) else { return };
        let groupings = self.frame.random.iter().map(|(_, grouping)| grouping);
        match groupings.filter(|it| it.levels.count >= MANY_LEVELS).find(|it| self.widen(it)) {
            Some(unit) => self.note(format!(
                "The rows of one \"{}\" are autocorrelated, and the intervals allow for that.",
                unit.name
            )),
            None => self.doubt_unlabelled(doubt),
        }
    }
}

/// Whether the labels are letters, or hold digits, as those do that each group gives out anew.
fn is_coded(column: &Column, rows: &[usize], levels: &Levels) -> bool {
    let is_code = |label: &str| label.chars().count() == 1 || label.contains(|letter: char| letter.is_ascii_digit());
    column.kind != ColumnType::Number && levels.firsts().into_iter().all(|at| is_code(column.cell(rows[at])))
}
