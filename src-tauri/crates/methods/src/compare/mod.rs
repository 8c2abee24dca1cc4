//! `evaluate.compare`: the contract's contrasts between groups, over their independent units.

use study::{CompareInputs, Evaluation, Result, Score, metric_of, rounded};
use verdict::{Comparison, Contrast, Table};

use indexmap::IndexSet;
use models::{Layer, Mark, Plot, Purpose};
use report::numbers::{chance, counted, estimate, listed, p_is, plain};
use report::{Account, Figure, Grid, cited};

use crate::method::{Finding, lacking, pretty};

/// `comparison.json` holds every contrast and group. The verdict and its figure show this many.
const MOST_EFFECTS: usize = 30;
const MOST_DRAWN: usize = 30;
const MOST_STATED: usize = 6;
const MOST_POINTS: usize = 300;

/// The design alone. No mean or effect is shown before the contract is frozen.
pub(crate) fn describe(found: &Comparison, inputs: &CompareInputs) -> Vec<String> {
    let against = inputs.control.as_ref().map(|control| format!(" against \"{control}\"")).unwrap_or_default();
    let (contrasts, correction) = (found.contrasts.len(), found.correction.in_words());
    let tested = if contrasts == 1 {
        format!("one contrast{against}")
    } else {
        format!("{contrasts} contrasts{against}, with {correction}")
    };
    let (fewest, most) = verdict::extent(found.groups.iter().map(|group| group.units as f64));
    let counts = if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
    let mut words = vec![
        format!(
            "Compare \"{}\" between the {} groups of \"{}\" by {}: {tested}.",
            found.y,
            found.groups.len(),
            found.group,
            found.test
        ),
        match &found.unit {
            Some(unit) if found.paired => {
                format!(
                    "The groups are paired by \"{unit}\", with {counts} in a group. A unit's rows are averaged first."
                )
            }
            Some(unit) => format!(
                "The independent unit is \"{unit}\", with {counts} in a group. A unit's rows are averaged first."
            ),
            None => format!("The unit of analysis is the row, with {counts} in a group."),
        },
    ];
    let lacked = if found.paired { "a value or a partner" } else { "a value" };
    words.extend(
        (found.rows_set_aside > 0).then(|| format!("Rows excluded for lacking {lacked}: {}.", found.rows_set_aside)),
    );
    words
}

fn name_of(contrast: &Contrast) -> String {
    format!("{} - {}", contrast.first, contrast.second)
}

pub(crate) fn solve(table: &Table, inputs: &CompareInputs) -> Result<(String, Finding)> {
    let found = verdict::compare(table, inputs)?;
    let mut finding = judge(table, &found)?;
    finding.evaluation.notes.splice(..0, describe(&found, inputs));
    Ok((pretty(&found)?, finding))
}

fn judge(table: &Table, found: &Comparison) -> Result<Finding> {
    let (y, groups) = (table.column(&found.y)?.title(), table.column(&found.group)?);
    let shown = |name: &str| groups.meaning.level(name);
    let shown_contrast = |it: &Contrast| format!("{} - {}", shown(&it.first), shown(&it.second));
    let effect = |it: &Contrast| Score {
        name: metric_of("compare.effect", &name_of(it)),
        value: it.effect,
        low: Some(it.low),
        high: Some(it.high),
        baseline: None,
    };
    let scores = found.scores().into_iter().chain(found.contrasts.iter().take(MOST_EFFECTS).map(effect)).collect();
    let differing = found.contrasts.iter().filter(|contrast| contrast.differs).count();
    let mut notes = vec![
        format!("{differing} of {} contrasts show a difference at the 5% level, with {}.", found.contrasts.len(), found.correction.in_words()),
        "Meeting the criteria does not depend on that. A contrast that shows no difference does not show that there is none: read its interval.".to_owned(),
    ];
    let units_of = |name: &String| found.groups.iter().find(|group| group.name == *name).map(|group| group.units);
    let is_partial = |it: &&Contrast| [&it.first, &it.second].map(units_of) != it.units.map(Some);
    notes.extend(found.contrasts.iter().take(MOST_EFFECTS).filter(is_partial).map(|it| {
        let [first, second] = it.means.map(rounded);
        format!(
            "{} is over its {} complete pairs, whose means are {first} and {second}.",
            shown_contrast(it),
            it.units[0]
        )
    }));
    let by_another_test = found.contrasts.iter().take(MOST_EFFECTS).filter(|it| it.test != found.test);
    notes.extend(by_another_test.map(|it| format!("{} is by {}.", shown_contrast(it), it.test)));
    let account = account(table, found, &notes[2..])?;
    let is_adjusted = found.contrasts.iter().any(|it| it.adjusted_p != it.p);
    let contrast = |it: &Contrast| {
        let units = if it.units[0] == it.units[1] {
            it.units[0].to_string()
        } else {
            format!("{} and {}", it.units[0], it.units[1])
        };
        let ([effect, interval], p) =
            (estimate(it.effect, Some(it.low), Some(it.high)), |p: Option<f64>| p.map_or("no test".to_owned(), chance));
        vec![
            shown_contrast(it),
            effect,
            interval,
            units,
            p(it.p),
            if is_adjusted { p(it.adjusted_p) } else { String::new() },
        ]
    };
    let group = |it: &verdict::Group| {
        vec![
            shown(&it.name),
            it.rows.to_string(),
            it.units.to_string(),
            plain(it.mean),
            it.sd.map(plain).unwrap_or_default(),
        ]
    };
    let count = found.contrasts.len();
    let adjusted = match is_adjusted {
        true => format!(
            " Each interval is for its contrast alone. The last p is adjusted for the {count} contrasts, by {}.",
            found.correction.in_words()
        ),
        false => String::new(),
    };
    let tests: IndexSet<_> = found.contrasts.iter().map(|contrast| contrast.test).collect();
    let each = found.unit.as_ref().map_or(String::new(), |unit| format!(", over the mean of each {unit}"));
    let tables = vec![
        Grid::new(
            format!("Differences in mean {y}, by {}.{adjusted}", Vec::from_iter(tests).join(" or ")),
            &["Contrast", "Difference", "95% interval", "n", "p", &format!("p, adjusted for {count} contrasts")],
            found.contrasts.iter().map(contrast),
        ),
        Grid::new(
            format!("{y} by {}{each}.", groups.title()),
            &[&groups.title(), "Rows", "n", "Mean", "Standard deviation"],
            found.groups.iter().map(group),
        ),
    ];
    let evaluation = Evaluation { scores, notes, doubts: found.doubts.clone(), ..Evaluation::default() };
    Ok(Finding { evaluation, figures: vec![figure(table, found)?], tables, account, data: Vec::new() })
}

/// `remarks` are on single contrasts.
fn account(table: &Table, found: &Comparison, remarks: &[String]) -> Result<Account> {
    let (y, groups) = (table.column(&found.y)?, table.column(&found.group)?);
    let (name, units) = (
        y.meaning.label.as_ref().unwrap_or(&found.y),
        y.meaning.units.as_ref().map(|it| format!(" {it}")).unwrap_or_default(),
    );
    let count = found.contrasts.len();
    let stated = |it: &Contrast| {
        let (high, low) = if it.effect < 0.0 { (-it.low, -it.high) } else { (it.high, it.low) };
        let ([size, interval], way) =
            (estimate(it.effect.abs(), Some(low), Some(high)), if it.effect < 0.0 { "lower" } else { "higher" });
        let adjusted = if it.adjusted_p == it.p { String::new() } else { format!(", adjusted for {count} contrasts") };
        let p = it.adjusted_p.map(|p| format!("; {}{adjusted}", p_is(p))).unwrap_or_default();
        let [first, second] = [&it.first, &it.second].map(|level| groups.meaning.level(level));
        let reading =
            if it.differs || it.p.is_none() { "" } else { " That does not show a difference, nor that there is none." };
        format!(
            "Mean {name} was {size}{units} {way} for {} {first} than for {second} (95% interval {interval}{p}).{reading}",
            groups.title()
        )
    };
    let mut findings: Vec<_> =
        found.contrasts.iter().filter(|it| it.differs || count <= MOST_STATED).take(MOST_STATED).map(stated).collect();
    if count > MOST_STATED {
        let differing = found.contrasts.iter().filter(|contrast| contrast.differs).count();
        findings.insert(0, format!("Of {count} contrasts in {name} between the groups of {}, {differing} showed a difference at the 5% level. The table has all of them.", groups.title()));
    }
    let sizes =
        found.groups.iter().take(MOST_DRAWN).map(|it| format!("{}, n = {}", groups.meaning.level(&it.name), it.units));
    let sentences = [
        Some(format!(
            "{} was compared between the {} of {} ({}) by {}, two-sided.",
            y.title(),
            counted(found.groups.len(), "group"),
            groups.title(),
            sizes.collect::<Vec<_>>().join("; "),
            cited(found.test)
        )),
        Some(match &found.unit {
            Some(unit) if found.paired => {
                format!("The groups were paired by {unit}, whose rows within a group were averaged first.")
            }
            Some(unit) => format!("The independent unit was {unit}, whose rows were averaged first."),
            None => "The unit of analysis was the row.".to_owned(),
        }),
        lacking(found.rows_set_aside, if found.paired { "a value or a partner" } else { "a value" }),
        (count > 1)
            .then(|| format!("The p values of the {count} contrasts had {}.", cited(found.correction.in_words()))),
    ];
    let methods = sentences.into_iter().flatten().chain(remarks.iter().cloned()).collect::<Vec<_>>().join(" ");
    let others = table
        .columns()
        .iter()
        .filter(|it| ![&found.y, &found.group].into_iter().chain(&found.unit).any(|used| *used == it.name));
    let others: Vec<_> = others.map(|column| column.title()).collect();
    let unadjusted = (1..=MOST_STATED)
        .contains(&others.len())
        .then(|| format!("The comparison is not adjusted for {}.", listed(&others)));
    Ok(Account { findings, methods: vec![methods], remarks: Vec::new(), limits: unadjusted.into_iter().collect() })
}

fn figure(table: &Table, found: &Comparison) -> Result<Figure> {
    let (y, groups) = (table.column(&found.y)?.title(), table.column(&found.group)?);
    let drawn = || (0..).map(f64::from).zip(found.groups.iter().take(MOST_DRAWN));
    let units = drawn()
        .flat_map(|(x, it)| it.unit_means.iter().step_by(it.units.div_ceil(MOST_POINTS)).map(move |&mean| (x, mean)));
    let mut means = Layer::new("", Mark::Intervals, []);
    drawn().for_each(|(x, it)| {
        means.push(x, it.mean, it.margin().map(|by| it.mean - by), it.margin().map(|by| it.mean + by))
    });
    let caption = format!(
        "Each pale point is {}{}. Beside them are the group's mean and its 95% confidence interval.",
        found.unit.as_ref().map_or("a row".to_owned(), |unit| format!("the mean of one {unit}")),
        if drawn().any(|(_, it)| it.units > MOST_POINTS) {
            format!(", up to {MOST_POINTS} in a group")
        } else {
            String::new()
        }
    );
    let (x, layers) = (groups.title(), vec![Layer::new("", Mark::Points, units), means]);
    let plot = Plot::new(Purpose::Effect, &format!("{y} by {x}"), &caption, [&x, &y], layers);
    Ok(Figure::new(
        "groups",
        Plot { categories: drawn().map(|(_, it)| groups.meaning.level(&it.name)).collect(), ..plot },
    ))
}
