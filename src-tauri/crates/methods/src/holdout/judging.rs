//! The rows that a candidate is scored on, and what every study with a holdout adds to their scores.

use std::ops::Range;

use study::{Result, Score, Stage, metric_of};
use verdict::{KNOWN, Table, Units};

use super::Detail;
use crate::method::Finding;
use crate::tables::Desk;

/// A part's rows and, in a final test that has them, the known rows below those.
pub(crate) struct Judged<'a> {
    desk: &'a Desk,
    detail: &'a Detail,
    stage: Stage,
    pub table: Table,
    /// How many rows are the part's own.
    pub own: usize,
    pub units: Units,
}

impl<'a> Judged<'a> {
    pub fn read(desk: &'a Desk, detail: &'a Detail, stage: Stage, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let ((table, own), units) = (detail.scored_rows(desk, stage, is_wanted)?, detail.part(stage).units(desk)?);
        Ok(Self { desk, detail, stage, table, own, units })
    }

    /// `judge` scores some of the table's rows, which it gets as a table too.
    pub fn finding(&self, judge: impl Fn(&Table, Range<usize>, &Units) -> Result<Finding>) -> Result<Finding> {
        let (rows, part) = (self.table.rows(), self.detail.part(self.stage));
        let of = |range: Range<usize>, units: &Units| match range.len() == rows {
            true => judge(&self.table, range, units),
            false => judge(&self.table.select(&Vec::from_iter(range.clone()))?, range, units),
        };
        let mut finding = of(0..self.own, &self.units)?;
        finding.data.push(part.table.artifact.clone());
        if self.stage == Stage::Validation {
            return Ok(finding);
        }
        let evaluation = &mut finding.evaluation;
        evaluation.doubts.extend(verdict::too_few_units(&mut evaluation.scores, self.units.count()));
        evaluation.doubts.extend(self.detail.doubts.iter().cloned());
        if let Some(known) = &self.detail.known {
            let units = known.part.units(self.desk)?;
            let mut scores = of(self.own..rows, &units)?.evaluation.scores;
            verdict::too_few_units(&mut scores, units.count());
            evaluation.scores.extend(scores.into_iter().map(|it| Score { name: metric_of(&it.name, KNOWN), ..it }));
            let things = &known.things;
            evaluation.notes.push(format!(
                "The scores are for new {things}. Those marked [{KNOWN}] are on {} other sealed rows, of {things} that the training \
                 rows have too.",
                rows - self.own
            ));
            evaluation.doubts.extend(verdict::known_against_new(
                self.desk.contract.criteria(),
                &evaluation.scores,
                things,
            ));
            finding.data.push(known.part.table.artifact.clone());
        }
        Ok(finding)
    }
}
