//! The data of a figure. Whoever draws it needs to know no statistics.

use serde::Serialize;
use verdict::Random;

/// Of more raw points, a random choice is shown.
const MOST_POINTS: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It shows the finding.
    Effect,
    /// It shows whether the method's assumptions hold.
    Diagnostic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Points,
    /// Points with a bar from `low` to `high`.
    Intervals,
    /// With a band from `low` to `high`, if it has those.
    Line,
    /// Each value holds until the next.
    Steps,
    /// A line to judge the others by.
    Reference,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Plot {
    pub purpose: Purpose,
    pub title: String,
    /// What the marks and bars mean.
    pub caption: String,
    /// The titles of the axes.
    pub x: String,
    pub y: String,
    /// If there are any, an x is a position among these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logarithmic_y: bool,
    pub layers: Vec<Layer>,
}

/// Layers of one name belong to one group, and share its colour and its entry in the legend.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Layer {
    pub name: String,
    pub mark: Mark,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Null where the data set no limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub low: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub high: Vec<Option<f64>>,
}

impl Plot {
    pub(crate) fn new(purpose: Purpose, title: &str, caption: &str, [x, y]: [&str; 2], layers: Vec<Layer>) -> Self {
        let [title, caption, x, y] = [title, caption, x, y].map(str::to_owned);
        Self { purpose, title, caption, x, y, categories: Vec::new(), logarithmic_y: false, layers }
    }
}

impl Layer {
    pub(crate) fn new(name: &str, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (x, y) = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).unzip();
        Self { name: name.to_owned(), mark, x, y, low: Vec::new(), high: Vec::new() }
    }

    pub(crate) fn scatter(name: &str, x: &[f64], y: &[f64]) -> Self {
        let mut shown: Vec<usize> = (0..x.len()).collect();
        if shown.len() > MOST_POINTS {
            Random::new(0).shuffle(&mut shown);
        }
        Self::new(name, Mark::Points, shown.into_iter().take(MOST_POINTS).map(|at| (x[at], y[at])))
    }

    /// A horizontal reference, as wide as these values.
    pub(crate) fn level(height: f64, x: &[f64]) -> Self {
        Self::new("", Mark::Reference, <[f64; 2]>::from(verdict::extent(x.iter().copied())).map(|x| (x, height)))
    }

    pub(crate) fn push(&mut self, x: f64, y: f64, low: Option<f64>, high: Option<f64>) {
        if y.is_finite() {
            self.x.push(x);
            self.y.push(y);
            self.low.push(low);
            self.high.push(high);
        }
    }
}
