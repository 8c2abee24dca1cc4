//! The work on tables that a worker process can be asked for.

use errands::Roster;

use crate::tables::enlist as at_desk;
use crate::{
    analysis, applying, blending, classification, explaining, forecast, foreknowledge, formula, holdout, refit,
    regression, rerun, review, sealing, views,
};

/// Adds this crate's errands to a worker's.
pub fn enlist(roster: &mut Roster) {
    at_desk(roster, analysis::preview);
    at_desk(roster, analysis::prepare);
    at_desk(roster, analysis::solve);
    at_desk(roster, applying::card::describe);
    at_desk(roster, applying::rows::write);
    roster.add(applying::job::copy_as_text);
    at_desk(roster, blending::weigh);
    at_desk(roster, classification::score);
    at_desk(roster, forecast::preview);
    at_desk(roster, forecast::seal);
    at_desk(roster, forecast::origins::pose);
    at_desk(roster, forecast::score);
    at_desk(roster, foreknowledge::exposures);
    at_desk(roster, formula::seal);
    at_desk(roster, formula::search);
    at_desk(roster, formula::score);
    at_desk(roster, holdout::preview);
    at_desk(roster, explaining::pose);
    at_desk(roster, explaining::measure);
    at_desk(roster, holdout::prediction::seal);
    at_desk(roster, holdout::prediction::pose);
    roster.add(holdout::asking::collect);
    at_desk(roster, refit::write);
    at_desk(roster, regression::score);
    at_desk(roster, rerun::preview);
    at_desk(roster, rerun::prepare);
    roster.add(rerun::difference);
    at_desk(roster, review::settle);
    at_desk(roster, sealing::prepare_all);
    at_desk(roster, views::make);
    at_desk(roster, views::marks);
    at_desk(roster, views::among_text);
    at_desk(roster, views::among_files);
}
