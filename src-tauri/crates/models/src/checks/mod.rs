//! Holds a model against its own assumptions. What can be allowed for widens its intervals, and what cannot is a doubt.

mod clustering;
mod dependence;
mod hazards;
mod influence;
mod scatter;
mod series;
mod soundness;

use study::Result;
use verdict::{Levels, Table};

pub use self::dependence::{Dependence, dependence};
pub use self::hazards::{ChiSquared, proportionality};
pub use self::influence::{estimate_again, without_unit};
pub use self::scatter::fitted;
pub use self::soundness::{lost_rows, of_design, of_fit};
use crate::frame::Grouping;
use crate::inference::Model;
use crate::solve::Setup;
use crate::words::{MayGoOn, Remarks};

pub struct Examined<'a> {
    pub model: Model<'a>,
    pub remarks: Remarks,
    /// The units over which errors are also taken.
    pub clusters: Vec<Grouping>,
    /// The independent unit, unless that is the row.
    pub unit: Option<Grouping>,
}

/// Fits a model, with every check that does not depend on its family. `says_rows` is the claim that rows are independent.
pub fn examine<'a>(table: &Table, setup: &'a Setup, says_rows: bool, may_go_on: MayGoOn) -> Result<Examined<'a>> {
    let (mut model, of_scatter) = fitted(setup, &[], may_go_on)?;
    let Dependence { remarks: of_rows, clusters, unit, .. } = dependence(table, &mut model, says_rows, may_go_on)?;
    let mut remarks = setup.frame.response.remarks.clone();
    for part in [of_design(table, setup), of_fit(&model), of_rows, of_scatter] {
        remarks.add(part);
    }
    let mut examined = Examined { model, remarks, clusters, unit };
    let name = |unit: usize| examined.unit_name(table, unit);
    let doubt = influence::deciding_unit(&examined.model, &examined.units(), &examined.clusters, &name, may_go_on)?;
    examined.remarks.doubts.extend(doubt);
    Ok(examined)
}

impl Examined<'_> {
    pub fn units(&self) -> Levels {
        self.unit.as_ref().map_or_else(|| Levels::of(&self.model.setup.frame.rows), |unit| unit.levels.clone())
    }

    /// For a sentence, such as `row 12`.
    pub fn unit_name(&self, table: &Table, unit: usize) -> String {
        let row = self.model.setup.frame.rows[self.units().firsts()[unit]];
        match self.unit.as_ref().map(|unit| (&unit.name, table.column(&unit.name))) {
            Some((name, Ok(column))) => format!("{name} {}", column.cell(row)),
            Some((name, Err(_))) => format!("the {name} of row {}", table.row_number(row)),
            None => match table.with_role(study::Role::Unit).next() {
                Some(unit) => format!("{} {} (row {})", unit.name, unit.written(row), table.row_number(row)),
                None => format!("row {}", table.row_number(row)),
            },
        }
    }
}
