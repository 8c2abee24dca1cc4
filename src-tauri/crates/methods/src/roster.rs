//! The work on tables that a worker process can be asked for.

use errands::Roster;

use crate::tables::enlist as at_desk;
use crate::{analysis, classification, forecast, formula, holdout, regression, rerun, sealing};

/// Adds this crate's errands to a worker's.
pub fn enlist(roster: &mut Roster) {
    at_desk(roster, analysis::preview);
    at_desk(roster, analysis::prepare);
    at_desk(roster, analysis::solve);
    at_desk(roster, classification::score);
    at_desk(roster, forecast::preview);
    at_desk(roster, forecast::seal);
    at_desk(roster, forecast::pose);
    at_desk(roster, forecast::score);
    at_desk(roster, formula::seal);
    at_desk(roster, formula::search);
    at_desk(roster, formula::score);
    at_desk(roster, holdout::preview);
    at_desk(roster, holdout::prediction::seal);
    at_desk(roster, holdout::prediction::pose);
    roster.add(holdout::asking::collect);
    at_desk(roster, regression::score);
    at_desk(roster, rerun::preview);
    at_desk(roster, rerun::prepare);
    roster.add(rerun::difference);
    at_desk(roster, sealing::prepare_all);
}
