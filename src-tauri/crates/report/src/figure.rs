//! Plots of an evaluator's findings: as data in its record, and drawn as SVG for the report.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Result, rounded};
use verdict::extent;

use crate::templates;

/// More points than this only hide one another.
const MOST_POINTS: usize = 5000;
/// The plotting area within the SVG's 560 by 440 units.
const AREA: (f64, f64, f64, f64) = (76.0, 544.0, 384.0, 16.0);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Figure {
    /// The stem of its files' names.
    pub name: String,
    pub x_label: String,
    pub y_label: String,
    /// Where the horizontal axis is one of categories: their names, for 0, 1, 2 and so on.
    pub x_names: Vec<String>,
    /// Where it is one of dates: some places along it, and their labels.
    #[serde(default)]
    pub x_ticks: Vec<(f64, String)>,
    pub points: Vec<(f64, f64)>,
    /// Values that nothing was observed for.
    #[serde(default)]
    pub rings: Vec<(f64, f64)>,
    pub line: Vec<(f64, f64)>,
    pub bars: Vec<Bar>,
    /// Says what the points, the line and the bars are.
    pub caption: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bar {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

impl Figure {
    pub fn predicted_against_observed(target: &str, observed: &[f64], predicted: &[f64], error: Option<f64>) -> Self {
        let step = observed.len().div_ceil(MOST_POINTS).max(1);
        let points: Vec<_> = observed.iter().copied().zip(predicted.iter().copied()).step_by(step).collect();
        let (low, high) = extent(observed.iter().copied());
        let along = [0.1, 0.5, 0.9].map(|share| low + share * (high - low));
        let bars = error.into_iter().flat_map(|error| along.map(|x| Bar { x, low: x - error, high: x + error }));
        let shown = if step == 1 { "each test row".to_owned() } else { format!("one test row in {step}") };
        let defined = error.map(|error| format!(" Bars span ± the root mean square error, {}.", rounded(error)));
        Self {
            name: "predicted_observed".to_owned(),
            x_label: format!("Observed {target}"),
            y_label: format!("Predicted {target}"),
            points,
            line: vec![(low, low), (high, high)],
            bars: bars.collect(),
            caption: format!(
                "A point for {shown}, in the units of {target}. The line marks perfect prediction.{}",
                defined.unwrap_or_default()
            ),
            ..Self::default()
        }
    }

    pub fn svg(&self) -> Result<String> {
        let ends = self.bars.iter().flat_map(|bar| [(bar.x, bar.low), (bar.x, bar.high)]);
        let all: Vec<_> = self.points.iter().chain(&self.line).chain(&self.rings).copied().chain(ends).collect();
        let categories = (!self.x_names.is_empty()).then_some((-0.5, self.x_names.len() as f64 - 0.5));
        let x = Axis::new(categories.unwrap_or_else(|| extent(all.iter().map(|point| point.0))), AREA.0, AREA.1);
        let y = Axis::new(extent(all.iter().map(|point| point.1)), AREA.2, AREA.3);
        let place =
            |points: &[(f64, f64)]| points.iter().map(|point| [x.place(point.0), y.place(point.1)]).collect::<Vec<_>>();
        let bars: Vec<_> = self.bars.iter().map(|bar| [x.place(bar.x), y.place(bar.low), y.place(bar.high)]).collect();
        let label = |text: &str| study::excerpt(&text.replace(char::is_control, " "), 70);
        let room = 72 / self.x_names.len().max(1);
        let tick = |(index, name): (usize, &String)| json!({"at": x.place(index as f64), "label": study::excerpt(&label(name), room)});
        let dates = self.x_ticks.iter().map(|(at, date)| json!({"at": x.place(*at), "label": label(date)}));
        let named: Vec<_> = self.x_names.iter().enumerate().map(tick).chain(dates).collect();
        let facts = json!({
            "x_label": label(&self.x_label),
            "y_label": label(&self.y_label),
            "x_ticks": if named.is_empty() { x.ticks() } else { named },
            "y_ticks": y.ticks(),
            "points": place(&self.points),
            "rings": place(&self.rings),
            "line": place(&self.line),
            "bars": bars,
        });
        templates::render("figure.svg", &facts)
    }
}

struct Axis {
    low: f64,
    high: f64,
    start: f64,
    end: f64,
}

impl Axis {
    fn new((low, high): (f64, f64), start: f64, end: f64) -> Self {
        let margin = if high > low { (high - low) * 0.04 } else { low.abs().max(1.0) * 0.04 };
        Self { low: low - margin, high: high + margin, start, end }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value - self.low) / (self.high - self.low);
        ((self.start + share * (self.end - self.start)) * 10.0).round() / 10.0
    }

    /// About five, at multiples of 1, 2 or 5 times a power of ten.
    fn ticks(&self) -> Vec<Value> {
        let rough = (self.high - self.low) / 7.0;
        let exponent = rough.log10().floor();
        let step = [1.0, 2.0, 5.0, 10.0].map(|it| it * 10f64.powf(exponent)).into_iter().find(|&step| step >= rough);
        let Some(step) = step.filter(|step| step.is_normal()) else { return Vec::new() };
        let label = |value: f64| match step.log10().floor() {
            power @ -5.0..=5.0 => format!("{:.*}", -power.min(0.0) as usize, value + 0.0),
            _ => rounded(value),
        };
        let values = (0..10).map(|index| ((self.low / step).ceil() + f64::from(index)) * step);
        values
            .filter(|&value| value <= self.high)
            .map(|value| json!({"at": self.place(value), "label": label(value)}))
            .collect()
    }
}
