//! Compares groups over their independent units: each unit is first reduced to its mean.

mod difference;
pub(crate) mod unit;

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use study::{ColumnType, CompareInputs, Correction, INDEPENDENT_ROWS, Label, Result, Score, rounded};

pub use self::unit::Design;
use self::unit::design_of;
use crate::dependence::{Order, Sample, screened, stops_at};
use crate::interval::score;
use crate::numbers::{correlation, mean, order, picked, scatter, standardised, t_multiple};
use crate::{Column, Levels, Table, check_uncensored, invalid_contract};

const MOST_CONTRASTS: usize = 5000;
/// Units are looked at for a series only if there are this many.
const SHORTEST_SERIES: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    pub name: String,
    pub rows: usize,
    pub units: usize,
    pub mean: f64,
    /// The standard deviation of the units' means.
    pub sd: Option<f64>,
    #[serde(skip)]
    pub unit_means: Vec<f64>,
    #[serde(skip)]
    members: Vec<Member>,
}

/// One unit within one group.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Member {
    label: u32,
    /// Its first row in the table.
    row: usize,
    rows: usize,
    mean: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contrast {
    pub first: String,
    pub second: String,
    pub test: &'static str,
    /// The two groups' means. If paired, they are over this contrast's complete pairs.
    pub means: [f64; 2],
    /// The first mean minus the second.
    pub effect: f64,
    pub stderr: f64,
    /// The 95% interval, for this contrast taken alone.
    pub low: f64,
    pub high: f64,
    /// The independent units in each group, or the complete pairs.
    pub units: [usize; 2],
    pub degrees_of_freedom: f64,
    /// Null if the units do not vary, so that no test applies.
    pub p: Option<f64>,
    pub adjusted_p: Option<f64>,
    /// Whether `adjusted_p` is below 0.05.
    pub differs: bool,
    /// How many independent units the smaller side is worth.
    #[serde(skip)]
    worth: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub y: String,
    pub group: String,
    /// Null if every row is taken as independent.
    pub unit: Option<String>,
    pub paired: bool,
    /// That of the first contrast.
    pub test: &'static str,
    pub correction: Correction,
    pub groups: Vec<Group>,
    pub contrasts: Vec<Contrast>,
    /// Rows that lack a value, or whose unit is in no complete pair.
    pub rows_set_aside: usize,
    pub doubts: Vec<String>,
}

pub fn compare(table: &Table, inputs: &CompareInputs) -> Result<Comparison> {
    if inputs.y == inputs.group {
        return Err(invalid_contract(
            "y and group name the same column.",
            "y is what was measured; group is what differs.",
        ));
    }
    check_uncensored(table, &inputs.y)?;
    let (y, group) = (table.number_column(&inputs.y)?, table.column(&inputs.group)?);
    let Design { unit, paired, is_guessed, mut doubts, .. } = settled_design(table, inputs)?;
    if paired && unit.is_none() {
        return Err(invalid_contract(
            "A paired comparison needs to know which rows belong together.",
            "Set unit to the column that names the subject.",
        ));
    }
    let needed: Vec<&String> = [&inputs.y, &inputs.group].into_iter().chain(&unit).collect();
    let rows = table.complete_rows(&needed)?;
    let mut groups = groups(table, inputs, unit.as_deref(), &rows)?;
    let pairs = pairs(inputs, &groups, group)?;
    let context = Context { table, y, paired, unit: unit.as_deref() };
    let contrast = |&(first, second): &(usize, usize)| context.contrast(&groups[first], &groups[second]);
    let mut contrasts = pairs.iter().map(contrast).collect::<Result<Vec<_>>>()?;
    let chances: Vec<f64> = contrasts.iter().map(|contrast| contrast.p.unwrap_or(1.0)).collect();
    for (contrast, adjusted) in contrasts.iter_mut().zip(adjusted(&chances, inputs.correction)) {
        (contrast.adjusted_p, contrast.differs) = (contrast.p.map(|_| adjusted), adjusted < 0.05);
    }
    if is_guessed && let Some(name) = &unit {
        let by_row = compare(table, &CompareInputs { unit: Some(INDEPENDENT_ROWS.to_owned()), ..inputs.clone() })?;
        let parting = contrasts.iter().zip(&by_row.contrasts).find(|(own, other)| own.differs != other.differs);
        doubts.extend(parting.and_then(|(own, other)| {
            Some(format!(
                "p is {} if \"{name}\" names units that each group numbers anew, and {} if it is a category. Give it that role \
                 in the codebook.",
                rounded(own.p?),
                rounded(other.p?)
            ))
        }));
    }
    if paired {
        drop_unpaired(&mut groups, &pairs);
    }
    if contrasts.iter().any(|contrast| contrast.units.contains(&2)) {
        doubts
            .push("A contrast rests on only two independent units of a group, too few to judge their variance.".into());
    } else if contrasts.iter().any(|contrast| contrast.worth < 3.0) {
        doubts.push("The rows are so autocorrelated that a group's effective sample size is below three.".into());
    }
    if contrasts.iter().any(|contrast| contrast.p.is_none()) {
        doubts.push("The units of a contrast do not vary at all, so no test applies to it.".into());
    }
    if let Some((column, own, other)) = unit::confounder(table, y, group, &rows, &pairs) {
        doubts.push(format!(
            "All of \"{}\" lies in a single \"{}\" that \"{}\" does not share, so its effect is confounded with that of \"{}\". \
             If it only describes the groups, give it the role category in the codebook.",
            groups[own].name, column.name, groups[other].name, inputs.group
        ));
    }
    if inputs.correction == Correction::None && contrasts.len() > 1 {
        doubts.push(format!("{} contrasts were tested with no correction for their number.", contrasts.len()));
    }
    Ok(Comparison {
        y: inputs.y.clone(),
        group: inputs.group.clone(),
        unit,
        paired,
        test: contrasts[0].test,
        correction: inputs.correction,
        rows_set_aside: table.rows() - groups.iter().map(|group| group.rows).sum::<usize>(),
        groups,
        contrasts,
        doubts,
    })
}

impl Group {
    fn of(name: String, members: Vec<Member>) -> Self {
        let (units, unit_means) = (members.len(), members.iter().map(|member| member.mean).collect::<Vec<_>>());
        let sd = (units > 1).then(|| (scatter(&unit_means) / (units - 1) as f64).sqrt());
        let rows = members.iter().map(|member| member.rows).sum();
        Self { name, rows, units, mean: mean(&unit_means), sd, unit_means, members }
    }

    /// Half the width of the 95% interval of its mean.
    pub fn margin(&self) -> Option<f64> {
        self.sd.map(|sd| t_multiple(0.05, self.units as f64 - 1.0) * sd / (self.units as f64).sqrt())
    }
}

impl Comparison {
    /// What a contract may ask of a comparison: enough units and enough precision, and never significance.
    pub fn scores(&self) -> Vec<Score> {
        let units = self.contrasts.iter().flat_map(|contrast| contrast.units).min().unwrap_or(0);
        let margin = self.contrasts.iter().map(|contrast| (contrast.high - contrast.low) / 2.0).fold(0.0, f64::max);
        vec![score("compare.units", units as f64, None, None), score("compare.margin", margin, None, None)]
    }
}

/// In order of first appearance.
fn groups(table: &Table, inputs: &CompareInputs, unit: Option<&str>, rows: &[usize]) -> Result<Vec<Group>> {
    let (y, labels) = (table.column(&inputs.y)?, table.column(&inputs.group)?);
    let levels = labels.levels(rows);
    let units = match unit {
        Some(name) => table.column(name)?.levels(rows),
        None => Levels::of(rows),
    };
    let cells = levels.crossed(&units);
    let mut members = vec![Vec::new(); levels.count];
    for ((first, size), mean) in cells.firsts().into_iter().zip(cells.sizes()).zip(cells.means(&y.numbers(rows))) {
        members[levels.codes[first] as usize].push(Member {
            label: units.codes[first],
            row: rows[first],
            rows: size,
            mean,
        });
    }
    let named = |(first, members): (usize, _)| Group::of(labels.written(rows[first]).into_owned(), members);
    Ok(levels.firsts().into_iter().zip(members).map(named).collect())
}

/// Leaves each compared group the units that have a partner in one of its contrasts.
fn drop_unpaired(groups: &mut [Group], pairs: &[(usize, usize)]) {
    let mut partners = HashMap::<usize, HashSet<u32>>::new();
    for (own, other) in pairs.iter().flat_map(|&(first, second)| [(first, second), (second, first)]) {
        partners.entry(own).or_default().extend(groups[other].members.iter().map(|member| member.label));
    }
    for (own, partners) in partners {
        let paired = groups[own].members.iter().copied().filter(|member| partners.contains(&member.label));
        groups[own] = Group::of(groups[own].name.clone(), paired.collect());
    }
}

/// Refuses to compare each of so many groups with each other.
pub fn check_all_pairs(groups: usize, column: &str) -> Result<()> {
    if groups.saturating_mul(groups.saturating_sub(1)) / 2 <= MOST_CONTRASTS {
        return Ok(());
    }
    Err(invalid_contract(
        format!("The groups of \"{column}\" make more pairs than the {MOST_CONTRASTS} that a comparison takes."),
        "Name a group as control, to compare each of the others with it, or list the pairs under contrasts.",
    ))
}

fn pairs(inputs: &CompareInputs, groups: &[Group], column: &Column) -> Result<Vec<(usize, usize)>> {
    let find = |label: &Label| {
        let as_number = label.to_string().parse().ok().filter(|_| column.kind == ColumnType::Number).map(Label::Number);
        let by_code = groups.iter().position(|group| as_number.as_ref().unwrap_or(label).matches(&group.name));
        let by_label = || groups.iter().position(|group| label.matches(&column.meaning.level(&group.name)));
        by_code.or_else(by_label).ok_or_else(|| {
            let names: Vec<&str> = groups.iter().take(30).map(|group| group.name.as_str()).collect();
            invalid_contract(
                format!("\"{}\" has no group \"{label}\".", inputs.group),
                format!("Its groups are: {}.", names.join(", ")),
            )
        })
    };
    let all = 0..groups.len();
    let pairs: Vec<(usize, usize)> = match (&inputs.control, inputs.contrasts.as_slice()) {
        (Some(_), [_, ..]) => {
            return Err(invalid_contract("Both control and contrasts are given.", "Keep one of the two."));
        }
        (Some(control), []) => {
            let control = find(control)?;
            all.filter(|&other| other != control).map(|other| (other, control)).collect()
        }
        (None, []) => {
            check_all_pairs(groups.len(), &inputs.group)?;
            all.flat_map(|later| (0..later).map(move |earlier| (later, earlier))).collect()
        }
        (None, listed) => {
            listed.iter().map(|[first, second]| Ok((find(first)?, find(second)?))).collect::<Result<_>>()?
        }
    };
    if pairs.is_empty() || pairs.len() > MOST_CONTRASTS || pairs.iter().any(|(first, second)| first == second) {
        return Err(invalid_contract(
            format!("The {} groups of \"{}\" give no usable set of contrasts.", groups.len(), inputs.group),
            format!("A comparison takes 1 to {MOST_CONTRASTS} contrasts, each between two different groups."),
        ));
    }
    Ok(pairs)
}

/// The design, unless what seemed to be units are only stretches of a series that runs on through them, as weeks are.
pub fn settled_design(table: &Table, inputs: &CompareInputs) -> Result<Design> {
    let design = design_of(table, inputs)?;
    let Some(name) = design.unit.as_ref().filter(|_| inputs.unit.is_none() && !design.paired) else {
        return Ok(design);
    };
    let (unit, y) = (table.column(name)?, table.column(&inputs.y)?);
    let rows = table.complete_rows(&[&inputs.y, &inputs.group, name])?;
    let residuals = table.column(&inputs.group)?.levels(&rows).centred(&y.numbers(&rows));
    let runs_on = |positions: Vec<usize>| !stops_at(&unit.levels(&rows), &positions, std::slice::from_ref(&residuals));
    let is_stretch = unit.role().is_none()
        && (8..=rows.len() / 4).contains(&unit.levels(&rows).count)
        && series_order(table, y, &rows, &residuals).is_some_and(runs_on);
    Ok(if is_stretch { Design::default() } else { design })
}

/// The positions of `rows` in the order along which their `residuals` form a series, if they do along any.
pub fn series_order(table: &Table, y: &Column, rows: &[usize], residuals: &[f64]) -> Option<Vec<usize>> {
    if rows.len() < SHORTEST_SERIES {
        return None;
    }
    let columns = screened(table.columns().iter().filter(|column| column.name != y.name).collect(), &[y], false, rows);
    let sample = Sample::of_values(&columns, rows, standardised(residuals));
    let orders = Order::all(&sample).into_iter().filter(|order| order.carries(&sample.outcomes[0]));
    orders.max_by(|a, b| a.closeness().total_cmp(&b.closeness())).map(|order| order.positions)
}

struct Context<'a> {
    table: &'a Table,
    y: &'a Column,
    paired: bool,
    unit: Option<&'a str>,
}

impl Context<'_> {
    /// The members' positions in the order of a series that their `residuals` form.
    fn in_series(&self, members: &[Member], residuals: &[f64]) -> Option<Vec<usize>> {
        let by_row = order(&members.iter().map(|member| member.row as f64).collect::<Vec<_>>());
        let rows: Vec<usize> = by_row.iter().map(|&at| members[at].row).collect();
        let positions = series_order(self.table, self.y, &rows, &picked(residuals, &by_row))?;
        Some(positions.into_iter().map(|position| by_row[position]).collect())
    }

    /// Each side's values, in order if they form a series.
    fn unpaired_sides(&self, first: &Group, second: &Group) -> ([Vec<f64>; 2], bool) {
        let members = [&first.members[..], &second.members].concat();
        let sides = Levels::of((0..members.len()).map(|at| at >= first.units));
        let values: Vec<f64> = members.iter().map(|member| member.mean).collect();
        let residuals = sides.centred(&values);
        // Two series side by side show themselves only when each is taken alone.
        let apart = |group: &Group, start: usize| {
            let positions = self.in_series(&group.members, &residuals[start..][..group.units])?;
            Some(positions.into_iter().map(move |position| start + position))
        };
        let both = || Some(apart(first, 0)?.chain(apart(second, first.units)?).collect());
        let positions = self.in_series(&members, &residuals).or_else(both).filter(|positions: &Vec<usize>| {
            // Where the groups take turns along one series, its drift falls on both alike.
            let turns = positions.windows(2).filter(|pair| sides.codes[pair[0]] != sides.codes[pair[1]]);
            let (before, after): (Vec<f64>, Vec<f64>) =
                turns.map(|pair| (residuals[pair[0]], residuals[pair[1]])).unzip();
            4 * before.len() < positions.len() || correlation(&before, &after) < 0.2
        });
        let in_series = positions.is_some();
        let positions = positions.unwrap_or_else(|| (0..members.len()).collect());
        let side = |side: u32| positions.iter().filter(|&&at| sides.codes[at] == side).map(|&at| values[at]).collect();
        ([side(0), side(1)], in_series)
    }

    /// The values of the complete pairs, in order if their differences form a series.
    fn paired_sides(&self, first: &Group, second: &Group) -> ([Vec<f64>; 2], bool) {
        let partners: HashMap<_, _> = second.members.iter().map(|member| (member.label, member.mean)).collect();
        let (members, others): (Vec<Member>, Vec<f64>) =
            first.members.iter().filter_map(|member| Some((*member, *partners.get(&member.label)?))).unzip();
        let own: Vec<f64> = members.iter().map(|member| member.mean).collect();
        let differences: Vec<f64> = own.iter().zip(&others).map(|(own, other)| own - other).collect();
        match self.in_series(&members, &differences) {
            Some(positions) => ([picked(&own, &positions), picked(&others, &positions)], true),
            None => ([own, others], false),
        }
    }

    fn contrast(&self, first: &Group, second: &Group) -> Result<Contrast> {
        let (sides, in_series) =
            if self.paired { self.paired_sides(first, second) } else { self.unpaired_sides(first, second) };
        let units = [sides[0].len(), sides[1].len()];
        if units[0] < 2 || units[1] < 2 {
            let what = self.unit.map_or("rows".into(), |name| format!("units of \"{name}\""));
            let counts =
                if self.paired { format!("share {}", units[0]) } else { format!("have {} and {}", units[0], units[1]) };
            return Err(invalid_contract(
                format!(
                    "The groups \"{}\" and \"{}\" {counts} {what}, and a comparison needs two on each side.",
                    first.name, second.name
                ),
                "Repeated readings of one unit cannot show that groups differ. Add units, or list the contrasts that have enough.",
            ));
        }
        let test = if self.paired { difference::paired } else { difference::unpaired };
        let (found, means) = (test(&sides[0], &sides[1], in_series), [mean(&sides[0]), mean(&sides[1])]);
        let effect = means[0] - means[1];
        Ok(Contrast {
            first: first.name.clone(),
            second: second.name.clone(),
            test: found.test,
            means,
            effect,
            stderr: found.stderr,
            low: effect + found.margins[0],
            high: effect + found.margins[1],
            units,
            degrees_of_freedom: found.freedom,
            p: found.p,
            adjusted_p: found.p,
            differs: false,
            worth: found.worth,
        })
    }
}

/// Each chance, corrected for their number.
pub fn adjusted(chances: &[f64], correction: Correction) -> Vec<f64> {
    let count = chances.len() as f64;
    let mut adjusted = chances.to_vec();
    let ascending = order(chances).into_iter().enumerate();
    match correction {
        Correction::None => {}
        Correction::Bonferroni => adjusted.iter_mut().for_each(|chance| *chance = (*chance * count).min(1.0)),
        Correction::Holm => {
            let mut running = 0.0;
            for (rank, index) in ascending {
                running = (chances[index] * (count - rank as f64)).min(1.0).max(running);
                adjusted[index] = running;
            }
        }
        Correction::BenjaminiHochberg => {
            let mut running = 1.0;
            for (rank, index) in ascending.rev() {
                running = (chances[index] * count / (rank + 1) as f64).min(running);
                adjusted[index] = running;
            }
        }
    }
    adjusted
}
