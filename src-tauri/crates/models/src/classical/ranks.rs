//! Rank tests and rank correlations. Small samples get the exact distribution, with ties too, where R has it only without.

use verdict::Levels;
use verdict::numbers::{correlation, order, ranks, scatter};

use crate::numerics::chance::{above, chi_squared, exceeded_by, two_sided};
use crate::numerics::{add_scaled, dot, picked, root, sorted};
use crate::words::ALPHA;

/// Samples from this size on are taken as normal, as in R.
const LARGE: usize = 50;

pub struct Ranked {
    pub statistic: f64,
    pub p: f64,
    /// An estimate and its 95% interval.
    pub estimate: [f64; 3],
}

/// The chances of a statistic, by its steps from the least value.
struct Distribution(Vec<f64>);

impl Distribution {
    /// Of twice the sum of some of the ranks: of so many, or of each with a chance of a half.
    fn of_sum(ranks: &[f64], taken: Option<usize>) -> Self {
        let mut ways = vec![vec![0.0; 2 * ranks.iter().sum::<f64>() as usize + 2]; taken.unwrap_or(0) + 1];
        ways[0][0] = 1.0;
        for step in ranks.iter().map(|rank| (2.0 * rank) as usize) {
            for count in (usize::from(taken.is_some())..ways.len()).rev() {
                let before = ways[count.saturating_sub(1)].clone();
                add_scaled(&mut ways[count][step..], 1.0, &before);
            }
        }
        Self(ways.pop().unwrap_or_default())
    }

    fn at_most(&self, step: usize) -> f64 {
        self.0.iter().take(step + 1).sum::<f64>() / self.0.iter().sum::<f64>()
    }

    fn two_sided(&self, step: usize) -> f64 {
        (2.0 * self.at_most(step).min(self.0[step..].iter().sum::<f64>() / self.0.iter().sum::<f64>())).min(1.0)
    }
}

/// With the correction for continuity.
fn as_normal(excess: f64, variance: f64) -> f64 {
    if variance > 0.0 { 2.0 * above((excess.abs() - 0.5).max(0.0) / variance.sqrt()) } else { 1.0 }
}

/// Hodges and Lehmann's estimate: the median of the sums `first[i] + second[j]` that `starts(i)` allows, with the interval
/// that leaves `outside` of them on each side. Both lists ascend. The sums are counted, and never listed.
fn shift(first: &[f64], second: &[f64], starts: &dyn Fn(usize) -> usize, outside: f64) -> [f64; 3] {
    let total = (0..first.len()).map(|at| second.len() - starts(at)).sum::<usize>() as f64;
    let reach = |at: usize, limit: f64| second.partition_point(|other| first[at] + other <= limit).max(starts(at));
    let nth = |place: f64| {
        if !(1.0..=total).contains(&place) {
            return f64::NAN;
        }
        let ends = [first[0] + second[0], first[first.len() - 1] + second[second.len() - 1]];
        let width = (ends[1] - ends[0]).max(f64::MIN_POSITIVE);
        let up_to = |limit: f64| (0..first.len()).map(|at| reach(at, limit) - starts(at)).sum::<usize>() as f64;
        let share = root(&|share| (up_to(ends[0] + share * width) - place + 0.5).signum(), [-0.5, 1.5]);
        let limit = ends[0] + (share + 1e-11) * width;
        let largest =
            |at: usize| Some(reach(at, limit)).filter(|&end| end > starts(at)).map(|end| first[at] + second[end - 1]);
        (0..first.len()).filter_map(largest).fold(ends[0], f64::max)
    };
    [nth((total / 2.0).ceil()).midpoint(nth((total / 2.0).floor() + 1.0)), nth(outside), nth(total + 1.0 - outside)]
}

fn untied(count: usize) -> Vec<f64> {
    (1..=count).map(|rank| rank as f64).collect()
}

/// The least value of a statistic, from `least` on, that is not in the lower tail of a 95% interval.
fn critical(exact: Option<Distribution>, least: usize, centre: f64, variance: f64) -> f64 {
    match exact {
        Some(exact) => (0..).find(|value| exact.at_most(2 * (least + value)) >= ALPHA / 2.0).unwrap_or(0) as f64,
        None => (centre + 0.5 - exceeded_by(ALPHA / 2.0) * variance.sqrt()).floor(),
    }
}

/// Wilcoxon's test that the values lie evenly about zero.
pub fn signed_ranks(values: &[f64]) -> Ranked {
    let nonzero: Vec<f64> = values.iter().copied().filter(|&value| value != 0.0).collect();
    let own = ranks(&nonzero.iter().map(|value| value.abs()).collect::<Vec<_>>());
    let statistic =
        own.iter().zip(&nonzero).filter(|(_, value)| **value > 0.0).map(|(rank, _)| rank).sum::<f64>() + 0.0;
    let p = match own.len() < LARGE {
        true => Distribution::of_sum(&own, None).two_sided((2.0 * statistic) as usize),
        false => as_normal(statistic - own.iter().sum::<f64>() / 2.0, dot(&own, &own) / 4.0),
    };
    let (halves, all) = (sorted(values.iter().map(|value| value / 2.0)), untied(values.len()));
    let exact = (all.len() < LARGE).then(|| Distribution::of_sum(&all, None));
    let outside = critical(exact, 0, all.iter().sum::<f64>() / 2.0, dot(&all, &all) / 4.0);
    Ranked { statistic, p, estimate: shift(&halves, &halves, &|at| at, outside) }
}

/// Mann and Whitney's test, with the first sample's shift from the second.
pub fn rank_sum(first: &[f64], second: &[f64]) -> Ranked {
    let (own, (count, other)) = (ranks(&[first, second].concat()), (first.len() as f64, second.len() as f64));
    let (sum, least) = (own[..first.len()].iter().sum::<f64>(), first.len() * (first.len() + 1) / 2);
    let variance = |ranks: &[f64]| count * other * scatter(ranks) / ((count + other) * (count + other - 1.0));
    let exact =
        |ranks: &[f64]| (first.len().max(second.len()) < LARGE).then(|| Distribution::of_sum(ranks, Some(first.len())));
    let (statistic, all) = (sum - least as f64, untied(own.len()));
    let p = exact(&own).map_or_else(
        || as_normal(statistic - count * other / 2.0, variance(&own)),
        |it| it.two_sided((2.0 * sum) as usize),
    );
    let outside = critical(exact(&all), least, count * other / 2.0, variance(&all));
    Ranked {
        statistic,
        p,
        estimate: shift(&sorted(first.iter().copied()), &sorted(second.iter().map(|it| -it)), &|_| 0, outside),
    }
}

/// Kruskal and Wallis's statistic, and its chance.
pub fn kruskal_wallis(groups: &[Vec<f64>]) -> (f64, f64) {
    let own = ranks(&groups.concat());
    let levels = Levels::of(groups.iter().enumerate().flat_map(|(group, values)| values.iter().map(move |_| group)));
    let statistic = ((own.len() - 1) as f64 * verdict::numbers::explained_by(&levels, &own)).max(0.0);
    (statistic, chi_squared(statistic, (groups.len() - 1) as f64))
}

/// Friedman's statistic, and its chance. The groups list the same units in the same order.
pub fn friedman(groups: &[Vec<f64>]) -> (f64, f64) {
    let (mut totals, mut spread) = (vec![0.0; groups.len()], 0.0);
    for unit in 0..groups[0].len() {
        let own = ranks(&groups.iter().map(|group| group[unit]).collect::<Vec<_>>());
        add_scaled(&mut totals, 1.0, &own);
        spread += scatter(&own);
    }
    let statistic = ((groups.len() - 1) as f64 * scatter(&totals) / spread).max(0.0);
    (statistic, chi_squared(statistic, (groups.len() - 1) as f64))
}

/// An interval on Fisher's scale.
fn fisher(value: f64, variance: f64) -> [f64; 3] {
    let margin = exceeded_by(ALPHA / 2.0) * if variance > 0.0 { variance.sqrt() } else { f64::INFINITY };
    [value, (value.atanh() - margin).tanh(), (value.atanh() + margin).tanh()]
}

pub fn pearson(x: &[f64], y: &[f64]) -> Ranked {
    let (value, freedom) = (correlation(x, y).clamp(-1.0, 1.0), x.len() as f64 - 2.0);
    let statistic = value * (freedom / (1.0 - value * value)).sqrt();
    Ranked { statistic, p: two_sided(statistic, freedom), estimate: fisher(value, 1.0 / (freedom - 1.0)) }
}

/// With Bonett and Wright's interval. Up to nine pairs, every order is counted.
pub fn spearman(x: &[f64], y: &[f64]) -> Ranked {
    let (x, mut y, count) = (ranks(x), ranks(y), x.len() as f64);
    let Ranked { statistic, mut p, estimate: [value, ..] } = pearson(&x, &y);
    if x.len() <= 9 {
        let (observed, mut tails, mut orders) = (dot(&x, &y), [0.0; 2], 0.0);
        each_order(&mut y, 0, &mut |y| {
            let sum = dot(&x, y);
            (tails, orders) =
                ([tails[0] + f64::from(sum <= observed), tails[1] + f64::from(sum >= observed)], orders + 1.0);
        });
        p = (2.0 * f64::min(tails[0], tails[1]) / orders).min(1.0);
    }
    Ranked { statistic, p, estimate: fisher(value, (1.0 + value * value / 2.0) / (count - 3.0)) }
}

fn each_order(values: &mut [f64], settled: usize, visit: &mut dyn FnMut(&[f64])) {
    if settled == values.len() {
        return visit(values);
    }
    for at in settled..values.len() {
        values.swap(settled, at);
        each_order(values, settled + 1, visit);
        values.swap(settled, at);
    }
}

/// The pairs that are out of order, counted while merging (Knight 1966).
fn inversions(values: &mut [f64]) -> f64 {
    if values.len() < 2 {
        return 0.0;
    }
    let (left, right) = values.split_at_mut(values.len() / 2);
    let within = inversions(left) + inversions(right);
    let across: usize = left.iter().map(|value| right.partition_point(|other| other < value)).sum();
    values.sort_by(f64::total_cmp);
    within + across as f64
}

/// Tau-b, with the interval of Fieller, Hartley and Pearson.
pub fn kendall(x: &[f64], y: &[f64]) -> Ranked {
    let (by_y, count) = (order(y), x.len() as f64);
    let discordant = inversions(&mut picked(y, &picked(&by_y, &order(&picked(x, &by_y)))));
    let [in_x, in_y] = [x, y].map(|values| Levels::of(values.iter().map(|value| (value + 0.0).to_bits())));
    let over = |ties: &Levels, of: fn(f64) -> f64| ties.sizes().into_iter().map(|size| of(size as f64)).sum::<f64>();
    let [pairs, triples, spread]: [fn(f64) -> f64; 3] =
        [|n| n * (n - 1.0) / 2.0, |n| n * (n - 1.0) * (n - 2.0), |n| n * (n - 1.0) * (2.0 * n + 5.0)];
    let (tied_x, tied_y) = (over(&in_x, pairs), over(&in_y, pairs));
    let excess = pairs(count) - tied_x - tied_y + over(&in_x.crossed(&in_y), pairs) - 2.0 * discordant;
    let variance = (spread(count) - over(&in_x, spread) - over(&in_y, spread)) / 18.0
        + tied_x * tied_y / pairs(count)
        + over(&in_x, triples) * over(&in_y, triples) / (9.0 * triples(count));
    let statistic = excess / variance.sqrt();
    let mut p = 2.0 * above(statistic.abs());
    if x.len() < LARGE && tied_x + tied_y == 0.0 {
        let inserted = |ways: Vec<f64>, size: usize| {
            let mut next = vec![0.0; ways.len() + size];
            (0..=size).for_each(|passed| add_scaled(&mut next[passed..], 1.0, &ways));
            next
        };
        p = Distribution((1..x.len()).fold(vec![1.0], inserted)).two_sided(discordant as usize);
    }
    let value = excess / ((pairs(count) - tied_x) * (pairs(count) - tied_y)).sqrt();
    Ranked { statistic, p, estimate: fisher(value.clamp(-1.0, 1.0), 0.437 / (count - 4.0)) }
}
