//! `evaluate.compare`: the contract's contrasts between groups, over their independent units.

use study::{CompareInputs, Evaluation, Result, Score, excerpt, metric_of, rounded};
use verdict::{Comparison, Contrast, Table};

use report::{Bar, Figure};

use crate::method::{Finding, pretty};
use report::Grid;

/// `comparison.json` holds every contrast and group. The verdict and its figure show this many.
const MOST_EFFECTS: usize = 30;
const MOST_DRAWN: usize = 12;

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
            None => format!("Each row is taken as an independent unit, with {counts} in a group."),
        },
    ];
    let lacked = if found.paired { "a value or a partner" } else { "a value" };
    words.extend(
        (found.rows_set_aside > 0).then(|| format!("Rows set aside for lacking {lacked}: {}.", found.rows_set_aside)),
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
    let contrast = |it: &Contrast| {
        let units = if it.units[0] == it.units[1] {
            it.units[0].to_string()
        } else {
            format!("{} and {}", it.units[0], it.units[1])
        };
        vec![
            shown_contrast(it),
            rounded(it.effect),
            format!("{} to {}", rounded(it.low), rounded(it.high)),
            units,
            it.p.map_or("no test".to_owned(), rounded),
            it.adjusted_p.map_or("no test".to_owned(), rounded),
        ]
    };
    let group = |it: &verdict::Group| {
        vec![
            shown(&it.name),
            it.rows.to_string(),
            it.units.to_string(),
            rounded(it.mean),
            it.sd.map(rounded).unwrap_or_default(),
        ]
    };
    let tables = vec![
        Grid::new(
            format!("Differences in mean {y}, by {}. Each interval is for its contrast alone.", found.test),
            &["Contrast", "Effect", "95% interval", "Units", "p", "Adjusted p"],
            found.contrasts.iter().map(contrast),
        ),
        Grid::new(
            "The groups, over their units' means.",
            &["Group", "Rows", "Units", "Mean", "Standard deviation"],
            found.groups.iter().map(group),
        ),
    ];

    let drawn = || found.groups.iter().take(MOST_DRAWN).enumerate();
    let mut random = verdict::Random::new(0);
    let units = drawn().flat_map(|(index, group)| {
        group.unit_means.iter().step_by(group.units.div_ceil(300)).map(move |&mean| (index as f64, mean))
    });
    let figure = Figure {
        name: "groups".to_owned(),
        x_label: groups.title(),
        y_label: y,
        x_names: drawn().map(|(_, group)| excerpt(&shown(&group.name), 14)).collect(),
        points: units.map(|(x, mean)| (x + 0.24 * (random.uniform() - 0.5), mean)).collect(),
        bars: drawn()
            .filter_map(|(index, group)| {
                group.margin().map(|margin| Bar {
                    x: index as f64 + 0.25,
                    low: group.mean - margin,
                    high: group.mean + margin,
                })
            })
            .collect(),
        caption:
            "A point for each independent unit, up to 300 a group. Bars span the 95% interval of each group's mean."
                .to_owned(),
        ..Figure::default()
    };
    let evaluation = Evaluation { scores, notes, doubts: found.doubts.clone(), ..Evaluation::default() };
    Ok(Finding { evaluation, figures: vec![figure], tables, data: Vec::new() })
}
