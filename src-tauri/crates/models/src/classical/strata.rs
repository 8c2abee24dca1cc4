//! Tables of counts within strata. Each has a row for each outcome and a column for each group.

use crate::checks::ChiSquared;
use crate::numerics::chance::{chi_squared, exceeded_by};
use crate::numerics::{Matrix, dot, root};
use crate::words::ALPHA;

/// Of a two-by-two table: the second group's yes and no, and then the first group's.
pub fn corners(table: &Matrix) -> [[f64; 2]; 2] {
    [[table[(1, 1)], table[(0, 1)]], [table[(1, 0)], table[(0, 0)]]]
}

/// Each outcome's total, each group's, and that of all.
pub fn margins(table: &Matrix) -> (Vec<f64>, Vec<f64>, f64) {
    (table.apply(&vec![1.0; table.columns]), table.apply_transposed(&vec![1.0; table.rows]), table.cells.iter().sum())
}

/// A ratio and its 95% interval, from the variance of its logarithm.
pub fn ratio_interval(ratio: f64, variance: f64) -> [f64; 3] {
    let stretch = (exceeded_by(ALPHA / 2.0) * variance.sqrt()).exp();
    [ratio, ratio / stretch, ratio * stretch]
}

/// Cochran, Mantel and Haenszel's test of general association, with the correction for continuity in two-by-two tables.
pub fn association(tables: &[Matrix]) -> Option<ChiSquared> {
    let (rows, columns) = (tables.first()?.rows - 1, tables[0].columns - 1);
    let size = rows * columns;
    let (mut excess, mut covariance) = (vec![0.0; size], Matrix::zeros(size, size));
    for (table, (outcomes, groups, total)) in
        tables.iter().map(|table| (table, margins(table))).filter(|it| it.1.2 > 1.0)
    {
        let spread = |margin: &[f64], a: usize, b: usize| margin[a] * (f64::from(a == b) * total - margin[b]);
        for (cell, excess) in excess.iter_mut().enumerate() {
            *excess += table[(cell % rows, cell / rows)] - outcomes[cell % rows] * groups[cell / rows] / total;
        }
        let own =
            Matrix::of(size, size, &|a, b| spread(&outcomes, a % rows, b % rows) * spread(&groups, a / rows, b / rows));
        covariance.add_scaled(1.0 / (total * total * (total - 1.0)), &own);
    }
    if size == 1 && excess[0].abs() >= 0.5 {
        excess[0] = excess[0].abs() - 0.5;
    }
    let statistic = dot(&excess, &covariance.cholesky()?.solve(&excess));
    Some(ChiSquared { statistic, df: size, p: chi_squared(statistic, size as f64) })
}

/// Mantel and Haenszel's, with the interval of Robins, Breslow and Greenland.
pub fn common_odds_ratio(tables: &[Matrix]) -> [f64; 3] {
    let (mut alike, mut unlike, mut parts) = (0.0, 0.0, [0.0; 3]);
    for [[a, b], [c, d]] in tables.iter().map(corners) {
        let total = a + b + c + d;
        let (own, other, share) = (a * d / total, b * c / total, (a + d) / total);
        (alike, unlike) = (alike + own, unlike + other);
        parts =
            [parts[0] + share * own, parts[1] + share * other + (1.0 - share) * own, parts[2] + (1.0 - share) * other];
    }
    ratio_interval(
        alike / unlike,
        (parts[0] / (alike * alike) + parts[1] / (alike * unlike) + parts[2] / (unlike * unlike)) / 2.0,
    )
}

/// Breslow and Day's test that the strata share this odds ratio, with Tarone's correction.
pub fn homogeneity(tables: &[Matrix], odds_ratio: f64) -> Option<ChiSquared> {
    let (mut squares, mut excess, mut variance, mut strata) = (0.0, 0.0, 0.0, 0);
    for [[a, b], [c, d]] in
        tables.iter().map(corners).filter(|[[a, b], [c, d]]| (a + b) * (c + d) * (a + c) * (b + d) > 0.0)
    {
        let cells = |moved: f64| [a - moved, b + moved, c + moved, d - moved];
        let misfit = |moved: f64| {
            let [a, b, c, d] = cells(moved);
            a * d - odds_ratio * b * c
        };
        let moved = root(&misfit, [-b.min(c), a.min(d)]);
        let own = cells(moved).iter().map(|count| count.recip()).sum::<f64>().recip();
        (squares, excess, variance, strata) =
            (squares + moved * moved / own, excess + moved, variance + own, strata + 1);
    }
    let statistic: f64 = squares - excess * excess / variance;
    (strata > 1 && odds_ratio.is_normal()).then(|| ChiSquared {
        statistic,
        df: strata - 1,
        p: chi_squared(statistic, strata as f64 - 1.0),
    })
}
