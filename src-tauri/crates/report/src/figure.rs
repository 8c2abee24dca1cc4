//! An evaluator's figures, which its record holds as data.

use models::{Layer, Mark, Plot, Purpose};
use serde::{Deserialize, Serialize};
use study::rounded;
use verdict::extent;

use crate::drawing;
use crate::picture::Picture;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Figure {
    /// The stem of its files' names.
    pub name: String,
    /// In a record of version 0.1 it has only a caption, and the run has the drawing.
    #[serde(flatten)]
    pub plot: Plot,
}

impl Figure {
    pub fn new(name: impl Into<String>, plot: Plot) -> Self {
        Self { name: name.into(), plot }
    }

    /// `points` says what a point stands for.
    pub fn predicted_against_observed(
        target: &str,
        points: &str,
        [observed, predicted]: [&[f64]; 2],
        error: Option<f64>,
    ) -> Self {
        let (scatter, mut line) = (Layer::scatter("", observed, predicted), Layer::new("", Mark::Line, []));
        for end in <[f64; 2]>::from(extent(observed.iter().copied())) {
            line.push(end, end, error.map(|error| end - error), error.map(|error| end + error));
        }
        let chosen = if scatter.x.len() < observed.len() {
            format!(", {} of them at random", scatter.x.len())
        } else {
            String::new()
        };
        let band = error.map(|error| format!(" The band spans ± the root mean square error, {}.", rounded(error)));
        let caption =
            format!("The points are {points}{chosen}. The line marks perfect prediction.{}", band.unwrap_or_default());
        let (title, x, y) = (
            format!("Predicted against observed {target}"),
            format!("Observed {target}"),
            format!("Predicted {target}"),
        );
        Self::new("predicted_observed", Plot::new(Purpose::Effect, &title, &caption, [&x, &y], vec![scatter, line]))
    }

    pub fn file(&self) -> String {
        format!("{}.svg", self.name)
    }

    pub fn can_be_drawn(&self) -> bool {
        !self.plot.layers.is_empty()
    }

    pub fn drawn(&self) -> Picture {
        Picture { name: self.file(), content: drawing::svg(&self.plot, false).into_bytes() }
    }

    /// For use outside a report.
    pub fn drawn_with_caption(&self) -> Picture {
        Picture { name: self.file(), content: drawing::svg(&self.plot, true).into_bytes() }
    }

    pub(crate) fn caption(&self) -> String {
        let Plot { title, caption, .. } = &self.plot;
        if title.is_empty() { caption.clone() } else { format!("{title}. {caption}") }
    }
}
