//! Scores of predicted classes. The definitions are scikit-learn's.

use serde::{Deserialize, Serialize};
use study::{Result, Score};

use crate::interval::{Interval, jackknife_error, ratio_interval, score, share_interval, sums};
use crate::numbers::{mean, ranks, scatter};
use crate::regression::check_length;
use crate::{Column, Levels, Units, invalid_contract, invalid_predictor};

const MOST_CLASSES: usize = 1000;

/// A target's classes, in ascending order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    pub names: Vec<String>,
}

impl Classes {
    pub fn of(target: &Column, rows: &[usize]) -> Result<Self> {
        let firsts: Vec<usize> = target.levels(rows).firsts().into_iter().map(|first| rows[first]).collect();
        if firsts.len() > MOST_CLASSES || firsts.len() * 2 > rows.len() {
            return Err(invalid_contract(
                format!(
                    "\"{}\" has {} different values in {} rows, too many to be classes.",
                    target.name,
                    firsts.len(),
                    rows.len()
                ),
                format!("Classification takes up to {MOST_CLASSES} classes. For a quantity, use evaluate.regression."),
            ));
        }
        let names = target.sorted(&firsts).into_iter().map(|row| target.written(row).into_owned()).collect();
        Ok(Self { names })
    }

    /// The class that a label means. Python may write `1` as `1.0`, and `true` as `True` or `1`.
    pub fn find(&self, label: &str) -> Option<usize> {
        let number = |text: &str| match text.to_ascii_lowercase().as_str() {
            "true" => Some(1.0),
            "false" => Some(0.0),
            other => other.parse::<f64>().ok(),
        };
        self.names.iter().position(|name| name == label).or_else(|| {
            let wanted = number(label)?;
            self.names.iter().position(|name| number(name) == Some(wanted))
        })
    }

    /// The class of each of a target's rows.
    pub fn codes_in(&self, target: &Column) -> Result<Vec<usize>> {
        let levels = target.levels(&Vec::from_iter(0..target.rows()));
        let labels: Vec<_> = levels.firsts().into_iter().map(|row| target.written(row)).collect();
        let classes = self.codes(labels.iter().map(AsRef::as_ref))?;
        Ok(levels.codes.into_iter().map(|level| classes[level as usize]).collect())
    }

    pub fn codes<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Result<Vec<usize>> {
        let mut known = std::collections::HashMap::new();
        let codes = labels.into_iter().map(|label| *known.entry(label).or_insert_with(|| self.find(label)));
        codes
            .collect::<Option<_>>()
            .ok_or_else(|| invalid_predictor("A predicted label is not one of the target's classes."))
    }
}

/// Classes are numbered from 0.
pub struct Classified<'a> {
    pub classes: usize,
    pub observed: &'a [usize],
    pub predicted: &'a [usize],
    /// For each class, its probability in each row. Without them there is no `roc_auc` and no `log_loss`.
    pub probabilities: Option<&'a [Vec<f64>]>,
}

/// For each class: the rows that have it, the rows given it, and those that are both.
type Tally = Vec<[f64; 3]>;

impl Classified<'_> {
    /// The baseline names the commonest class of `training` or guesses by its frequencies, whichever scores better, and
    /// gives those frequencies as probabilities.
    pub fn scores(&self, units: &Units, training: &[usize]) -> Result<Vec<Score>> {
        check_length(self.predicted.len(), self.observed.len())?;
        let batches = units.batches();
        let mut frequencies = vec![0.0; self.classes];
        training.iter().for_each(|&class| frequencies[class] += 1.0 / training.len() as f64);
        let commonest = (0..self.classes).rev().max_by(|&a, &b| frequencies[a].total_cmp(&frequencies[b])).unwrap_or(0);

        let mut tallies: Vec<Tally> = vec![vec![[0.0; 3]; self.classes]; batches.count];
        let (mut whole, mut trivial) = (tallies[0].clone(), tallies[0].clone());
        for (row, (&observed, &predicted)) in self.observed.iter().zip(self.predicted).enumerate() {
            for (tally, predicted) in [
                (&mut tallies[batches.codes[row] as usize], predicted),
                (&mut whole, predicted),
                (&mut trivial, commonest),
            ] {
                tally[observed][0] += 1.0;
                tally[predicted][1] += 1.0;
                tally[observed][2] += f64::from(observed == predicted);
            }
        }
        let rows = self.observed.len() as f64;
        let guessed: Tally =
            whole.iter().zip(&frequencies).map(|(class, share)| [class[0], rows * share, class[0] * share]).collect();
        // What the sample is worth at most. Until several units show mistakes, nothing says that a unit's rows can
        // differ, so each unit counts once. A mean over classes is as weak as the rare ones.
        let flawed = tallies.iter().filter(|tally| accuracy(tally) < 1.0).count();
        let worth =
            |units: usize, rows: f64| units as f64 + (rows - units as f64) * (flawed as f64 / 8.0).min(1.0).powi(2);
        let present =
            units.per_class(self.observed, self.classes).into_iter().zip(&whole).filter(|&(units, _)| units > 0);
        let inverses: Vec<f64> = present.map(|(units, class)| 1.0 / worth(units, class[0])).collect();
        let balanced_size = inverses.len() as f64 / mean(&inverses);
        let size = worth(units.per_class(&vec![0; self.observed.len()], 1)[0], self.observed.len() as f64);
        let metrics = [
            ("accuracy", accuracy as fn(&Tally) -> f64, size),
            ("balanced_accuracy", balanced_accuracy, balanced_size),
            ("f1_macro", f1_macro, balanced_size),
        ];
        let mut scores = Vec::new();
        for (name, metric, size) in metrics {
            let without = |part: &Tally| {
                metric(
                    &whole
                        .iter()
                        .zip(part)
                        .map(|(all, part)| std::array::from_fn(|index| all[index] - part[index]))
                        .collect(),
                )
            };
            let error = jackknife_error(&tallies.iter().map(without).collect::<Vec<_>>());
            let (value, baseline) = (metric(&whole), metric(&trivial).max(metric(&guessed)));
            scores.push(score(name, value, share_interval(value, error, size, batches.count), Some(baseline)));
        }
        if let Some(probabilities) = self.probabilities {
            self.check(probabilities)?;
            scores.extend(
                self.area(probabilities, &batches, balanced_size)
                    .map(|(value, interval)| score("roc_auc", value, interval, Some(0.5))),
            );
            let loss = |probability: f64| -probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln();
            let losses: Vec<f64> =
                self.observed.iter().enumerate().map(|(row, &class)| loss(probabilities[class][row])).collect();
            let interval =
                ratio_interval(&[sums(&batches, |row| [losses[row], 1.0])], 1.0, |unit, _| (unit[0], unit[1]));
            let baseline = mean(&self.observed.iter().map(|&class| loss(frequencies[class])).collect::<Vec<_>>());
            scores.push(score("log_loss", mean(&losses), interval, Some(baseline)));
        }
        Ok(scores)
    }

    /// Rows are the observed classes and columns the predicted ones.
    pub fn confusion(&self) -> Vec<Vec<usize>> {
        let mut counts = vec![vec![0; self.classes]; self.classes];
        self.observed.iter().zip(self.predicted).for_each(|(&observed, &predicted)| counts[observed][predicted] += 1);
        counts
    }

    fn check(&self, probabilities: &[Vec<f64>]) -> Result<()> {
        probabilities.iter().try_for_each(|column| check_length(column.len(), self.observed.len()))?;
        let is_valid = |row: usize| {
            let values = || probabilities.iter().map(|column| column[row]);
            values().all(|value| (0.0..=1.0 + 1e-6).contains(&value)) && (values().sum::<f64>() - 1.0).abs() < 1e-3
        };
        if probabilities.len() == self.classes && (0..self.observed.len()).all(is_valid) {
            return Ok(());
        }
        Err(invalid_predictor("predict_proba must give each row probabilities from 0 to 1 that add up to 1."))
    }

    /// The area under the ROC curve, or its mean over each class against the rest. Its variance is DeLong's, by unit.
    fn area(&self, probabilities: &[Vec<f64>], batches: &Levels, size: f64) -> Option<(f64, Interval)> {
        let (mut areas, mut influence) = (Vec::new(), vec![0.0; batches.count]);
        for (class, column) in probabilities.iter().enumerate().skip(usize::from(self.classes == 2)) {
            let sides: (Vec<usize>, Vec<usize>) = (0..column.len()).partition(|&row| self.observed[row] == class);
            if sides.0.is_empty() || sides.1.is_empty() {
                continue;
            }
            let overall = ranks(column);
            // The share of the other side that each row outranks.
            let placements = |rows: &[usize]| -> Vec<f64> {
                let within = ranks(&rows.iter().map(|&row| column[row]).collect::<Vec<_>>());
                rows.iter()
                    .zip(within)
                    .map(|(&row, rank)| (overall[row] - rank) / (column.len() - rows.len()) as f64)
                    .collect()
            };
            for (rows, sign) in [(&sides.0, 1.0), (&sides.1, -1.0)] {
                let placements = placements(rows);
                let centre = mean(&placements);
                for (&row, placement) in rows.iter().zip(placements) {
                    influence[batches.codes[row] as usize] +=
                        sign * (placement - centre) / (rows.len() as f64 - 1.0).max(1.0);
                }
                areas.extend((sign > 0.0).then_some(centre));
            }
        }
        let error = scatter(&influence).sqrt() / (1.0 - 1.0 / batches.count as f64) / areas.len() as f64;
        let value = mean(&areas);
        // Comparing every pair of rows is worth more than judging each row once.
        (!areas.is_empty()).then(|| (value, share_interval(value, error, 2.0 * size, batches.count)))
    }
}

fn accuracy(tally: &Tally) -> f64 {
    tally.iter().map(|class| class[2]).sum::<f64>() / tally.iter().map(|class| class[0]).sum::<f64>()
}

fn balanced_accuracy(tally: &Tally) -> f64 {
    mean(&tally.iter().filter(|class| class[0] > 0.0).map(|class| class[2] / class[0]).collect::<Vec<_>>())
}

fn f1_macro(tally: &Tally) -> f64 {
    let seen = tally.iter().filter(|class| class[0] + class[1] > 0.0);
    mean(&seen.map(|class| 2.0 * class[2] / (class[0] + class[1])).collect::<Vec<_>>())
}
