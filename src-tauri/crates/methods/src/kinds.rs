//! The method of each kind of study.

use indexmap::IndexMap;
use study::{Attachment, Contract, Kind, Result};

use crate::method::Method;
use crate::{analysis, classification, forecast, formula, plugin, regression, rerun, solvers, tables};

pub(crate) fn method_of(contract: &Contract) -> Result<&'static dyn Method> {
    Ok(match contract.kind()? {
        Kind::Regression => &regression::Regression,
        Kind::Classification => &classification::Classification,
        Kind::Formula => &formula::Formula,
        Kind::Forecast => &forecast::Forecast,
        Kind::Fit | Kind::Compare | Kind::Model => &analysis::Estimation,
        Kind::Rerun => &rerun::Rerun,
        Kind::Surrogate => &solvers::Surrogate,
        Kind::Objective => &solvers::Objective,
        Kind::Plugin => &plugin::Evaluator,
    })
}

/// Holds a contract against its inputs' profiles, and gives each column the table's own spelling.
pub fn settle(mut contract: Contract, inputs: &IndexMap<String, Attachment>) -> Result<Contract> {
    tables::settle_codebook(&mut contract, inputs)?;
    method_of(&contract)?.settle(&mut contract, inputs)?;
    Ok(contract)
}
