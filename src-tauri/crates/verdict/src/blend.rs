//! The weights with which several predictors' answers are best averaged.

/// A weight is a number of picks out of at most so many, which keeps it from fitting noise.
const PICKS: usize = 10;
/// A blend is slower and harder to read than one predictor, so it must cut the loss by this share.
const LEAST_GAIN: f64 = 0.01;

pub enum Loss<'a> {
    /// The answers are a column for each of these targets. Each counts relative to the first predictor's loss on it.
    Errors { observed: &'a [Vec<f64>], power: i32 },
    /// The answers are a column of probabilities for each class.
    Surprise { observed: &'a [usize] },
}

impl Loss<'_> {
    /// For each target, of the answers that `answer` gives by column and row.
    fn of(&self, answer: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        match self {
            Self::Errors { observed, power } => {
                let of_target = |(column, values): (usize, &Vec<f64>)| {
                    values.iter().enumerate().map(|(row, value)| (value - answer(column, row)).abs().powi(*power)).sum()
                };
                observed.iter().enumerate().map(of_target).collect()
            }
            Self::Surprise { observed } => {
                vec![observed.iter().enumerate().map(|(row, &class)| -answer(class, row).max(1e-6).ln()).sum()]
            }
        }
    }
}

/// Caruana's ensemble selection: adds the predictor that helps most, again and again, and keeps the best mean. None
/// unless that has several members, and is clearly better than the first predictor.
pub fn blend_weights(answers: &[&[Vec<f64>]], loss: &Loss) -> Option<Vec<f64>> {
    let first = answers.first()?;
    let scales = loss.of(|column, row| first[column][row]);
    let mut total: Vec<Vec<f64>> = first.iter().map(|column| vec![0.0; column.len()]).collect();
    let (mut picks, mut least, mut best) = (vec![0.0; answers.len()], 1.0 - LEAST_GAIN, None);
    for count in (1..=PICKS).map(|count| count as f64) {
        let with = |own: &&[Vec<f64>]| {
            let losses = loss.of(|column, row| (total[column][row] + own[column][row]) / count);
            let shares = losses.iter().zip(&scales).map(|(loss, scale)| if loss == scale { 1.0 } else { loss / scale });
            shares.sum::<f64>() / scales.len() as f64
        };
        let (pick, share) = answers.iter().map(with).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
        total.iter_mut().flatten().zip(answers[pick].iter().flatten()).for_each(|(sum, value)| *sum += value);
        picks[pick] += 1.0;
        if share < least {
            (least, best) = (share * (1.0 - 1e-9), Some(picks.iter().map(|picked| picked / count).collect::<Vec<_>>()));
        }
    }
    best.filter(|weights| weights.iter().all(|&weight| weight < 1.0))
}
