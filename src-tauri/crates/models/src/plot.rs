//! The data of a figure. Whoever draws it needs to know no statistics.

use serde::{Deserialize, Serialize};
use verdict::Random;

/// Of more raw points, a random choice is shown.
const MOST_POINTS: usize = 2000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It shows the finding.
    #[default]
    Effect,
    /// It shows whether the method's assumptions hold.
    Diagnostic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plot {
    pub purpose: Purpose,
    pub title: String,
    /// What the marks and bars mean.
    pub caption: String,
    /// The titles of the axes.
    pub x: String,
    pub y: String,
    /// What the layers' names are values of.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub legend: String,
    /// If there are any, an x is a position among these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logarithmic_y: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logarithmic_x: bool,
    /// Where an x is a date: some places along the axis, and their labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub x_ticks: Vec<(f64, String)>,
    pub layers: Vec<Layer>,
}

/// Layers of one name belong to one group, and share its colour and its entry in the legend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    pub mark: Mark,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Null where the data set no limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub low: Vec<Option<f64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub high: Vec<Option<f64>>,
}

impl Plot {
    pub fn new(purpose: Purpose, title: &str, caption: &str, [x, y]: [&str; 2], layers: Vec<Layer>) -> Self {
        let [title, caption, x, y] = [title, caption, x, y].map(str::to_owned);
        Self { purpose, title, caption, x, y, layers, ..Self::default() }
    }
}

impl Layer {
    pub fn new(name: &str, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (x, y) = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).unzip();
        Self { name: name.to_owned(), mark, x, y, low: Vec::new(), high: Vec::new() }
    }

    pub fn scatter(name: &str, x: &[f64], y: &[f64]) -> Self {
        let mut shown: Vec<usize> = (0..x.len()).collect();
        if shown.len() > MOST_POINTS {
            Random::new(0).shuffle(&mut shown);
        }
        Self::new(name, Mark::Points, shown.into_iter().take(MOST_POINTS).map(|at| (x[at], y[at])))
    }

    /// A horizontal reference, as wide as these values.
    pub fn level(height: f64, x: &[f64]) -> Self {
        Self::new("", Mark::Reference, <[f64; 2]>::from(verdict::extent(x.iter().copied())).map(|x| (x, height)))
    }

    pub fn push(&mut self, x: f64, y: f64, low: Option<f64>, high: Option<f64>) {
        if y.is_finite() {
            self.x.push(x);
            self.y.push(y);
            self.low.push(low);
            self.high.push(high);
        }
    }
}
