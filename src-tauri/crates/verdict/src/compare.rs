//! Compares groups over their independent units: each unit is first reduced to its mean.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use study::{ColumnType, CompareInputs, Correction, Label, Result, Score};

use crate::interval::score;
use crate::numbers::{mean, order, scatter, t_chance, t_multiple};
use crate::{Column, Table, invalid_contract, unit_column};

const MOST_CONTRASTS: usize = 5000;
/// A scatter below this share of the values themselves comes from rounding.
const ROUNDING: f64 = 1e-13;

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
    rows: usize,
    mean: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contrast {
    pub first: String,
    pub second: String,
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
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub y: String,
    pub group: String,
    /// Null if every row is taken as independent.
    pub unit: Option<String>,
    pub test: &'static str,
    pub correction: Correction,
    pub groups: Vec<Group>,
    pub contrasts: Vec<Contrast>,
    /// Rows that lack a value, or whose unit is in no complete pair.
    pub rows_set_aside: usize,
    pub doubts: Vec<String>,
}

/// The column that a comparison will take as its unit, and others that are worth asking the user about.
pub fn comparison_unit(table: &Table, inputs: &CompareInputs) -> Result<(Option<String>, Vec<String>)> {
    let rows = table.complete_rows(&[&inputs.y, &inputs.group])?;
    let choice = unit_column::for_comparison(table, inputs, &rows)?;
    let name = |column: &Column| column.name.clone();
    Ok((choice.unit.map(name), choice.open.into_iter().map(name).collect()))
}

pub fn compare(table: &Table, inputs: &CompareInputs) -> Result<Comparison> {
    if inputs.y == inputs.group {
        return Err(invalid_contract(
            "y and group name the same column.",
            "y is what was measured; group is what differs.",
        ));
    }
    let unit = comparison_unit(table, inputs)?.0;
    if inputs.paired && unit.is_none() {
        return Err(invalid_contract(
            "A paired comparison needs to know which rows belong together.",
            "Set unit to the column that names the subject.",
        ));
    }
    let needed: Vec<&String> = [&inputs.y, &inputs.group].into_iter().chain(&unit).collect();
    let rows = table.complete_rows(&needed)?;
    let mut groups = groups(table, inputs, unit.as_deref(), &rows)?;
    let pairs = pairs(inputs, &groups, table.column(&inputs.group)?.kind)?;
    let contrast =
        |&(first, second): &(usize, usize)| contrast(&groups[first], &groups[second], inputs.paired, unit.as_deref());
    let mut contrasts = pairs.iter().map(contrast).collect::<Result<Vec<_>>>()?;
    let chances: Vec<f64> = contrasts.iter().map(|contrast| contrast.p.unwrap_or(1.0)).collect();
    for (contrast, adjusted) in contrasts.iter_mut().zip(adjusted(&chances, inputs.correction)) {
        (contrast.adjusted_p, contrast.differs) = (contrast.p.map(|_| adjusted), adjusted < 0.05);
    }
    if inputs.paired {
        drop_unpaired(&mut groups, &pairs);
    }
    let mut doubts = Vec::new();
    if contrasts.iter().any(|contrast| contrast.units.contains(&2)) {
        doubts
            .push("A contrast rests on only two independent units of a group, too few to judge their scatter.".into());
    }
    if contrasts.iter().any(|contrast| contrast.p.is_none()) {
        doubts.push("The units of a contrast do not vary at all, so no test applies to it.".into());
    }
    let (y, group) = (table.column(&inputs.y)?, table.column(&inputs.group)?);
    if let Some((column, own, other)) = unit_column::confounder(table, y, group, &rows, &pairs) {
        doubts.push(format!(
            "All of \"{}\" lies in a single \"{}\" that \"{}\" does not share, so its effect cannot be told apart from that of \"{}\".",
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
        test: if inputs.paired { "paired t-test" } else { "Welch's t-test" },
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
        None => crate::Levels::of(rows),
    };
    let cells = levels.crossed(&units);
    let mut members = vec![Vec::new(); levels.count];
    for ((first, rows), mean) in cells.firsts().into_iter().zip(cells.sizes()).zip(cells.means(&y.numbers(rows))) {
        members[levels.codes[first] as usize].push(Member { label: units.codes[first], rows, mean });
    }
    let named = |(first, members): (usize, _)| Group::of(labels.cell(rows[first]).to_owned(), members);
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

fn pairs(inputs: &CompareInputs, groups: &[Group], kind: ColumnType) -> Result<Vec<(usize, usize)>> {
    let find = |label: &Label| {
        let as_number = label.to_string().parse().ok().filter(|_| kind == ColumnType::Number).map(Label::Number);
        groups.iter().position(|group| as_number.as_ref().unwrap_or(label).matches(&group.name)).ok_or_else(|| {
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
            all.flat_map(|later| (0..later).map(move |earlier| (later, earlier))).take(MOST_CONTRASTS + 1).collect()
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

fn contrast(first: &Group, second: &Group, paired: bool, unit: Option<&str>) -> Result<Contrast> {
    let variance_of_mean = |values: &[f64]| scatter(values) / (values.len() as f64 * (values.len() as f64 - 1.0));
    let (means, variance, freedom, units) = if paired {
        let partners: HashMap<_, _> = second.members.iter().map(|member| (member.label, member.mean)).collect();
        let (own, others): (Vec<f64>, Vec<f64>) =
            first.members.iter().filter_map(|member| Some((member.mean, *partners.get(&member.label)?))).unzip();
        let differences: Vec<f64> = own.iter().zip(&others).map(|(own, other)| own - other).collect();
        ([mean(&own), mean(&others)], variance_of_mean(&differences), own.len() as f64 - 1.0, [own.len(); 2])
    } else {
        let (a, b) = (variance_of_mean(&first.unit_means), variance_of_mean(&second.unit_means));
        let (share, counts) = (if a + b > 0.0 { a / (a + b) } else { 0.5 }, [first.units, second.units]);
        let freedom =
            1.0 / (share.powi(2) / (counts[0] as f64 - 1.0) + (1.0 - share).powi(2) / (counts[1] as f64 - 1.0));
        ([first.mean, second.mean], a + b, freedom, counts)
    };
    if units[0] < 2 || units[1] < 2 {
        let what = unit.map_or("rows".into(), |name| format!("units of \"{name}\""));
        let counts = if paired { format!("share {}", units[0]) } else { format!("have {} and {}", units[0], units[1]) };
        return Err(invalid_contract(
            format!(
                "The groups \"{}\" and \"{}\" {counts} {what}, and a comparison needs two on each side.",
                first.name, second.name
            ),
            "Repeated readings of one unit cannot show that groups differ. Add units, or list the contrasts that have enough.",
        ));
    }
    let largest = first.unit_means.iter().chain(&second.unit_means).fold(0.0, |largest, mean| mean.abs().max(largest));
    let varies = (variance * units[0].min(units[1]) as f64).sqrt() > ROUNDING * largest;
    let (effect, stderr) = (means[0] - means[1], if varies { variance.sqrt() } else { 0.0 });
    let margin = t_multiple(0.05, freedom) * stderr;
    let p = varies.then(|| t_chance(effect / stderr, freedom));
    Ok(Contrast {
        first: first.name.clone(),
        second: second.name.clone(),
        means,
        effect,
        stderr,
        low: effect - margin,
        high: effect + margin,
        units,
        degrees_of_freedom: freedom,
        p,
        adjusted_p: p,
        differs: false,
    })
}

fn adjusted(chances: &[f64], correction: Correction) -> Vec<f64> {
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
