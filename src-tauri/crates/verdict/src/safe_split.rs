//! Chooses the split that allows for the dependence among a table's rows, and says what a split leaves unanswered.

use study::{Result, Role};

use crate::dependence::{self, Dependence, Found, Task, Tie};
use crate::split::time_column;
use crate::{Levels, Method, Split, SplitPlan, quoted};

/// With a larger share of the test rows beside training rows of their own set, a split does not allow for those sets.
const MOST_SHARED: f64 = 0.3;

#[derive(Debug, Clone, PartialEq)]
pub struct SafeSplit {
    pub method: Method,
    pub split: Split,
    /// Why, in words. It holds names and counts, and no cell's value.
    pub reason: String,
    /// What `split.known` shares with the training rows and `split.test` does not, if there are known rows.
    pub known: Option<Tie>,
    /// Dependence that the split does not allow for.
    pub doubts: Vec<String>,
    /// Labels that may be subjects or categories: worth asking the user.
    pub open_units: Vec<String>,
}

/// A split that the contract `named` is obeyed, and checked like any other.
pub fn safe_split(task: Task, named: Option<Method>, seed: u64) -> Result<SafeSplit> {
    match &named {
        None => dependence::check_written_out(task.table)?,
        Some(Method::Time(names)) => names.iter().try_for_each(|name| time_column(task.table, name).map(drop))?,
        Some(_) => {}
    }
    let found = dependence::find(task)?;
    let divide = |method: Method| Ok((SplitPlan { task, method: method.clone(), seed }.split()?, method));
    let mut possible = found.dependences.iter().filter(|it| it.can_divide && named.is_none());
    let chosen = possible.find_map(|it| Some((it, divide(method_for(task, &found, it)).ok()?)));
    let (chosen, (mut split, method)) = match chosen {
        Some((chosen, division)) => (Some(chosen), division),
        None => (None, divide(named.clone().unwrap_or(Method::Random))?),
    };

    let is_unanswered = |it: &&Dependence| {
        // Beside a split for something else, a label on which little rests is as likely a category.
        let least = if it.is_open && chosen.is_some() { 1.0 / 3.0 } else { 0.02 };
        let is_meant = named.is_some() && matches!(it.tie, Tie::Mix(_)) && are_described(task, &it.tie);
        it.weight > least
            && !is_meant
            && chosen.is_none_or(|chosen| chosen.tie != it.tie)
            && shared_share(task, &found, it, &split) > MOST_SHARED
    };
    let unanswered: Vec<&Dependence> = found.dependences.iter().filter(is_unanswered).collect();
    let doubts = unanswered.iter().map(|it| doubt(it, named.is_some())).collect();
    let open = chosen.filter(|it| it.is_open && it.weight > 0.0);
    if let Some(open) = open {
        split.seal_known(&inner_sets(task, &found, open), method.is_ordered(), seed);
    }
    let is_label = |it: &&Dependence| it.is_open && matches!(it.tie, Tie::Label(_));
    let open_units =
        open.into_iter().chain(unanswered).filter(is_label).flat_map(|it| it.tie.columns()).cloned().collect();
    let known = open.filter(|_| !split.known.is_empty()).map(|it| it.tie.clone());
    let mut reason = match chosen {
        Some(chosen) => reason(chosen),
        None => plain_reason(&method, named.is_some(), found.dependences.iter().all(|it| it.weight == 0.0)),
    };
    if let Some(tie) = &known {
        reason += &format!(
            " The data cannot say whether future rows will have known or new {}, so {} rows of known ones are sealed too, \
             and both are scored. {}",
            tie.things(),
            split.known.len(),
            remedy(tie)
        );
    }
    Ok(SafeSplit { method, split, reason, known, doubts, open_units })
}

fn are_described(task: Task, tie: &Tie) -> bool {
    let role = |name: &String| task.table.column(name).ok().and_then(|column| column.role());
    tie.columns().iter().all(|name| matches!(role(name), Some(Role::Measure | Role::Category)))
}

fn method_for(task: Task, found: &Found, chosen: &Dependence) -> Method {
    let mut sets = chosen.sets.clone();
    match &chosen.tie {
        Tie::Series(columns) => return Method::Time(columns.clone()),
        Tie::Field(columns) => return Method::Place(columns.clone()),
        _ => {}
    }
    let ignored = |column: &&crate::Column| !task.ignored.contains(&column.name);
    let identical = Levels::across(task.table.columns().iter().filter(ignored), &found.rows);
    for other in found.dependences.iter().filter(|it| it.tie.is_grouping()).map(|it| &it.sets).chain([&identical]) {
        sets = Some(sets.joined(other)).filter(|joined| 2 * joined.count > sets.count).unwrap_or(sets);
    }
    // A few rows with no label may belong to any subject, and are set aside. Where most have none, they belong to none.
    let is_filled =
        |name: &String| task.table.column(name).is_ok_and(|it| 2 * it.filled(&found.rows).len() >= found.rows.len());
    match &chosen.tie {
        Tie::Label(name) if sets == chosen.sets && is_filled(name) => Method::Group(name.clone()),
        tie => Method::Sets(tie.clone(), sets),
    }
}

/// For each of the table's rows, the set that must stay whole even in a test on known labels.
fn inner_sets(task: Task, found: &Found, open: &Dependence) -> Vec<u32> {
    let is_finer = |it: &&Dependence| it.tie.is_grouping() && it.tie != open.tie && it.sets.count > open.sets.count;
    let finer = found.dependences.iter().filter(is_finer);
    let sets = finer.fold(Levels::across(task.table.columns(), &found.rows), |sets, it| sets.joined(&it.sets));
    let mut of_row = vec![0; task.table.rows()];
    found.rows.iter().zip(sets.codes).for_each(|(&row, set)| of_row[row] = set);
    of_row
}

/// Of the test rows that resemble any other row, the share that resemble a training row.
fn shared_share(task: Task, found: &Found, dependence: &Dependence, split: &Split) -> f64 {
    let (mut set_of, sizes) = (vec![0; task.table.rows()], dependence.sets.sizes());
    found.rows.iter().zip(&dependence.sets.codes).for_each(|(&row, &set)| set_of[row] = set as usize);
    let mut is_trained = vec![false; dependence.count];
    split.train.iter().for_each(|&row| is_trained[set_of[row]] = true);
    let tested: Vec<usize> = split.test.iter().map(|&row| set_of[row]).filter(|&set| sizes[set] > 1).collect();
    tested.iter().filter(|&&set| is_trained[set]).count() as f64 / tested.len().max(1) as f64
}

/// What was found, as the start of a sentence.
fn finding(dependence: &Dependence) -> String {
    let columns = quoted(dependence.tie.columns());
    match &dependence.tie {
        Tie::Series(names) if names.is_empty() => "The rows form a series in the order of the file".to_owned(),
        Tie::Series(_) => format!("The rows form a series in {columns}"),
        Tie::Stretches => {
            format!(
                "The rows are autocorrelated in the order of the file, so it is cut into {} blocks",
                dependence.count
            )
        }
        Tie::Field(_) => format!("Rows that lie near one another in {columns} are correlated"),
        Tie::Replicates => format!(
            "The {} rows are replicates of {} samples, with the same or nearly the same features",
            dependence.sets.codes.len(),
            dependence.count
        ),
        tie => {
            let (rows, count) = (dependence.sets.codes.len(), dependence.count);
            let labelled = rows - (dependence.sets.count - count);
            let which = if labelled == rows { "The".to_owned() } else { format!("{labelled} of the") };
            format!("{which} {rows} rows come from {count} {}", tie.things())
        }
    }
}

/// How the scientist settles what the data leave open.
fn remedy(tie: &Tie) -> String {
    let columns = quoted(tie.columns());
    match tie {
        Tie::Label(_) | Tie::Stem(_) => {
            format!(
                "To settle it, give {columns} the role unit in the codebook, or category if the same values will recur."
            )
        }
        Tie::Mix(_) => {
            "If only known ones matter, give those columns the role measure in the codebook, and name a random split."
                .into()
        }
        _ => {
            "To settle it, give the rows' time or place that role in the codebook, or measure if it is a set quantity."
                .into()
        }
    }
}

fn reason(chosen: &Dependence) -> String {
    match &chosen.tie {
        Tie::Series(_) => format!("{}, so the test rows are the latest.", finding(chosen)),
        Tie::Field(_) => format!(
            "{}, so the test rows lie in one corner of the area, with the validation rows between them and the training rows.",
            finding(chosen)
        ),
        _ => format!("{}. Rows that share one are not independent, so they stay together.", finding(chosen)),
    }
}

fn plain_reason(method: &Method, is_named: bool, are_independent: bool) -> String {
    match method {
        Method::Group(name) => format!("Rows with the same \"{name}\" stay together."),
        Method::Time(names) => format!("The latest rows by {} are the test rows.", quoted(names)),
        Method::Replicates => "Rows with the same or nearly the same features stay together.".into(),
        _ if !is_named && are_independent => {
            "No dependence was found by label, order, place or similarity, so rows are split at random.".into()
        }
        _ => "Rows are split at random, and identical rows stay together.".into(),
    }
}

fn doubt(dependence: &Dependence, is_named: bool) -> String {
    let why = match dependence.can_divide {
        false if dependence.tie.is_grouping() => "They are too few to test on new ones",
        false => "Each class is one block of it, so a drift is confounded with the class",
        true if is_named => "The contract's split does not allow for that",
        true => "The split cannot allow for that as well",
    };
    let remedy = if dependence.is_open { format!(" {}", remedy(&dependence.tie)) } else { String::new() };
    format!("{}. {why}, and the score may rest on remembering them.{remedy}", finding(dependence))
}
