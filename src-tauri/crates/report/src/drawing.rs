//! Drawing any plot as SVG. Groups differ in shape and dash as well as in colour, so they can be told apart in grey.

use std::fmt::Write;

use indexmap::IndexSet;
use models::{Layer, Mark, Plot, Purpose};
use study::excerpt;
use verdict::{Random, extent};

use crate::document::printable;
use crate::numbers::written;
use crate::templates::escaped;

/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#222222", "#cc79a7", "#e69f00", "#56b4e9"];
const DASHES: [&str; 6] = ["none", "7 3", "2 2.5", "9 3 2 3", "13 4", "9 3 2 3 2 3"];
/// A triangle, a square, a diamond, a triangle on its tip and a cross, from their centres. The first group has circles.
const SHAPES: [&str; 5] = [
    "m0-3.9l3.6 6.4h-7.2z",
    "m-2.6-2.6h5.2v5.2h-5.2z",
    "m0-3.9l3.4 3.9l-3.4 3.9l-3.4-3.9z",
    "m0 3.9l3.6-6.4h-7.2z",
    "m-1-3.6h2v2.6h2.6v2h-2.6v2.6h-2v-2.6h-2.6v-2h2.6z",
];
const INK: &str = "#222222";
const WIDTH: f64 = 480.0;
const RIGHT: f64 = WIDTH - 16.0;
/// About the width of a character, and the height of a line.
const LETTER: f64 = 6.9;
const LINE: f64 = 15.0;

struct Axis {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    start: f64,
    end: f64,
}

struct Canvas<'a> {
    plot: &'a Plot,
    groups: IndexSet<&'a str>,
    x: Axis,
    y: Axis,
    svg: String,
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, is_logarithmic: bool) -> Self {
        let scaled = values.map(|it| if is_logarithmic { it.log10() } else { it }).filter(|it| it.is_finite());
        let (low, high) = Some(extent(scaled)).filter(|(low, high)| low <= high).unwrap_or((0.0, 1.0));
        // Values that differ only by rounding, such as a balanced design's leverages, are one.
        let margin = if high - low > 1e-11 * low.abs() { (high - low) * 0.04 } else { low.abs().max(1.0) * 0.04 };
        Self { low: low - margin, high: high + margin, is_logarithmic, start: 0.0, end: 1.0 }
    }

    /// What lies beyond the axis is drawn at its end.
    fn place(&self, value: f64) -> f64 {
        let scaled = if self.is_logarithmic { value.max(f64::MIN_POSITIVE).log10() } else { value };
        let share = ((scaled - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        ((self.start + share * (self.end - self.start)) * 10.0).round() / 10.0
    }

    /// About five, at 1, 2 or 5 times a power of ten.
    fn ticks(&self) -> Vec<(f64, String)> {
        let span = self.high - self.low;
        if self.is_logarithmic && span > 0.7 {
            let multiples: &[f64] = if span < 2.6 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let powers = (self.low.floor() as i32..=self.high as i32).step_by((span / 6.0).ceil() as usize);
            let ticks = powers.flat_map(|power| multiples.iter().map(move |it| (it * 10f64.powi(power), power)));
            let shown = ticks.filter(|(value, _)| (self.low..=self.high).contains(&value.log10()));
            return shown.map(|(value, power)| (value, written(value, power))).collect();
        }
        let [low, high] = [self.low, self.high].map(|end| if self.is_logarithmic { 10f64.powf(end) } else { end });
        let rough = (high - low) / 7.0;
        let steps = [1.0, 2.0, 5.0, 10.0].map(|it| it * 10f64.powf(rough.log10().floor()));
        let Some(step) = steps.into_iter().find(|&step| step >= rough && step.is_normal()) else { return Vec::new() };
        let values = (0..10).map(|index| ((low / step).ceil() + f64::from(index)) * step);
        values
            .filter(|&value| value <= high)
            .map(|value| (value, written(value, (step * 1.001).log10().floor() as i32)))
            .collect()
    }
}

fn width_of(text: &str) -> f64 {
    // The scripts of East Asia, which are twice as wide, begin here.
    text.chars().map(|character| if character < '\u{2e80}' { LETTER } else { 2.0 * LETTER }).sum()
}

fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if width_of(line) + LETTER + width_of(word) <= width => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| width_of(text)).fold(0.0, f64::max)
}

/// With `has_caption`, that is written below the axes.
pub(crate) fn svg(plot: &Plot, has_caption: bool) -> String {
    let layers = || plot.layers.iter();
    let ends = layers().flat_map(|layer| layer.low.iter().chain(&layer.high).flatten());
    let y = Axis::new(layers().flat_map(|layer| &layer.y).chain(ends).copied(), plot.logarithmic_y);
    let x = match plot.categories.len() as f64 {
        0.0 => Axis::new(layers().flat_map(|layer| layer.x.iter().copied()), plot.logarithmic_x),
        count => Axis { low: -0.5, high: count - 0.5, is_logarithmic: false, start: 0.0, end: 1.0 },
    };
    let groups = layers().filter(|it| it.mark != Mark::Reference && !it.name.is_empty()).map(|it| it.name.as_str());
    let mut canvas = Canvas { plot, groups: groups.collect(), x, y, svg: String::new() };
    let mut height = canvas.frame();
    let order = [Mark::Reference, Mark::Points, Mark::Line, Mark::Steps, Mark::Intervals];
    layers().for_each(|layer| canvas.band(layer));
    order.iter().flat_map(|mark| layers().filter(move |it| it.mark == *mark)).for_each(|layer| canvas.layer(layer));
    for line in wrapped(&plot.caption, WIDTH).into_iter().filter(|_| has_caption) {
        height += LINE;
        canvas.text(10.0, height - 6.0, "font-size=\"11\"", &line);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" \
         font-family=\"Arial, sans-serif\" font-size=\"12\" fill=\"{INK}\">\n<title>{}</title>\n<desc>{}</desc>\n\
         <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
        escaped(&printable(&plot.title)),
        escaped(&printable(&plot.caption)),
        canvas.svg
    )
}

impl Canvas<'_> {
    fn text(&mut self, x: f64, y: f64, attributes: &str, text: &str) {
        _ = writeln!(self.svg, "<text x=\"{x:.1}\" y=\"{y:.1}\" {attributes}>{}</text>", escaped(&printable(text)));
    }

    fn stroke(&mut self, path: &str, colour: &str, width: f64, dashes: &str) {
        let attributes = format!("stroke=\"{colour}\" stroke-width=\"{width}\" stroke-dasharray=\"{dashes}\"");
        _ = writeln!(self.svg, "<path d=\"{path}\" fill=\"none\" stroke-linejoin=\"round\" {attributes}/>");
    }

    fn symbols(&mut self, group: usize, opacity: f64, points: impl IntoIterator<Item = (f64, f64)>) {
        _ = write!(self.svg, "<g fill=\"{}\" fill-opacity=\"{opacity}\">", COLOURS[group % COLOURS.len()]);
        for (x, y) in points {
            _ = match (group % (SHAPES.len() + 1)).checked_sub(1) {
                None => writeln!(self.svg, "<circle cx=\"{x}\" cy=\"{y}\" r=\"2.9\"/>"),
                Some(shape) => writeln!(self.svg, "<path d=\"M{x} {y}{}\"/>", SHAPES[shape]),
            };
        }
        self.svg += "</g>\n";
    }

    /// Draws the legend and the axes, and gives these their places. Returns the height of it all.
    fn frame(&mut self) -> f64 {
        let (plot, y_ticks) = (self.plot, self.y.ticks());
        let area = if plot.purpose == Purpose::Effect { 205.0 } else { 150.0 };
        let y_title = wrapped(&excerpt(&plot.y, 100), area + 30.0);
        let left = (LINE * y_title.len() as f64 + widest(y_ticks.iter().map(|tick| &tick.1)) + 22.0).round();
        let top = self.legend(left);
        let bottom = top + area;
        (self.x.start, self.x.end, self.y.start, self.y.end) = (left, RIGHT, bottom, top);
        for (value, label) in &y_ticks {
            let y = self.y.place(*value);
            self.stroke(&format!("M{left} {y}H{RIGHT}"), "#ebebeb", 0.8, "none");
            self.stroke(&format!("M{left} {y}h-4"), INK, 1.0, "none");
            self.text(left - 7.0, y + 4.0, "text-anchor=\"end\"", label);
        }
        for (at, line) in (1..).zip(&y_title) {
            self.text(
                -(top + bottom) / 2.0,
                LINE * f64::from(at),
                "transform=\"rotate(-90)\" text-anchor=\"middle\"",
                line,
            );
        }
        self.stroke(&format!("M{left} {top}V{bottom}H{RIGHT}"), INK, 1.0, "none");
        let mut height = bottom + self.x_labels(bottom) + 8.0;
        for line in wrapped(&excerpt(&plot.x, 130), RIGHT - left) {
            height += LINE;
            self.text((left + RIGHT) / 2.0, height, "text-anchor=\"middle\"", &line);
        }
        (height + 8.0).round()
    }

    /// Returns the height that they take. Names that cannot be wrapped into their room are slanted.
    fn x_labels(&mut self, bottom: f64) -> f64 {
        let names = (0..).map(f64::from).zip(self.plot.categories.iter().map(|name| excerpt(name, 28)));
        let named: Vec<_> = names.chain(self.plot.x_ticks.iter().cloned()).collect();
        let mut ticks = if named.is_empty() { self.x.ticks() } else { named };
        if self.plot.categories.is_empty() {
            // A scale can do without a label that would touch the one before it.
            ticks.dedup_by(|next, last| {
                self.x.place(next.0) - self.x.place(last.0) < widest([&next.1, &last.1]) + 2.0 * LETTER
            });
        }
        let room = (self.x.end - self.x.start) / ticks.len().max(1) as f64;
        let lines_of =
            |label: &String| if self.plot.categories.is_empty() { vec![label.clone()] } else { wrapped(label, room) };
        let labels: Vec<_> = ticks.iter().map(|(_, label)| lines_of(label)).collect();
        let is_slanted = labels.iter().any(|lines| lines.len() > 3 || widest(lines) > room);
        for ((value, label), lines) in ticks.iter().zip(&labels) {
            let (x, y) = (self.x.place(*value), bottom + 13.0);
            self.stroke(&format!("M{x} {bottom}v4"), INK, 1.0, "none");
            if is_slanted {
                self.text(
                    x + 3.0,
                    y,
                    &format!("text-anchor=\"end\" font-size=\"11\" transform=\"rotate(-60 {x} {y})\""),
                    label,
                );
            }
            for (at, line) in (0..).zip(lines).filter(|_| !is_slanted) {
                self.text(
                    x.min(WIDTH - width_of(line) / 2.0),
                    y + 4.0 + LINE * f64::from(at),
                    "text-anchor=\"middle\"",
                    line,
                );
            }
        }
        match is_slanted {
            true => 8.0 + 0.8 * widest(ticks.iter().map(|tick| &tick.1)),
            false => LINE * labels.iter().map(Vec::len).max().unwrap_or(1) as f64,
        }
    }

    /// Returns where the axes may begin.
    fn legend(&mut self, left: f64) -> f64 {
        if self.groups.len() < 2 && self.plot.legend.is_empty() {
            return 10.0;
        }
        let (mut x, mut y) = (left, 12.0);
        if !self.plot.legend.is_empty() {
            let title = format!("{}:", excerpt(&self.plot.legend, 50));
            self.text(x, y + 4.0, "", &title);
            x += (width_of(&title) + 10.0).round();
        }
        for (group, name) in self.groups.clone().into_iter().enumerate() {
            let (label, plot) = (excerpt(name, 50), self.plot);
            let has = |marks: [Mark; 2]| plot.layers.iter().any(|it| it.name == name && marks.contains(&it.mark));
            let has_a_line = has([Mark::Line, Mark::Steps]);
            let key = if has_a_line { 28.0 } else { 8.0 };
            if x > left && x + key + width_of(&label) > RIGHT {
                (x, y) = (left, y + LINE);
            }
            if has_a_line {
                self.stroke(
                    &format!("M{x} {y}h{key}"),
                    COLOURS[group % COLOURS.len()],
                    1.8,
                    DASHES[group % DASHES.len()],
                );
            }
            self.symbols(group, 1.0, has([Mark::Points, Mark::Intervals]).then_some((x + key / 2.0, y)));
            self.text(x + key + 5.0, y + 4.0, "", &label);
            x += (key + width_of(&label) + 20.0).round();
        }
        y + 14.0
    }

    fn group_of(&self, layer: &Layer) -> usize {
        self.groups.get_index_of(layer.name.as_str()).unwrap_or(0)
    }

    /// Where an interval has no limit, it runs to the edge.
    fn ends(&self, layer: &Layer, at: usize) -> Option<[f64; 2]> {
        let (low, high) = (*layer.low.get(at)?, *layer.high.get(at)?);
        low.or(high)
            .map(|_| [low.map_or(self.y.start, |it| self.y.place(it)), high.map_or(self.y.end, |it| self.y.place(it))])
    }

    fn band(&mut self, layer: &Layer) {
        let mut edges = Vec::new();
        for (at, &x) in layer.x.iter().enumerate().filter(|_| matches!(layer.mark, Mark::Line | Mark::Steps)) {
            let until = layer.x.get(at + 1).filter(|_| layer.mark == Mark::Steps);
            let ends = self.ends(layer, at).into_iter();
            edges.extend(ends.flat_map(|ends| [&x].into_iter().chain(until).map(move |&x| (x, ends))));
        }
        let outline =
            edges.iter().map(|(x, ends)| (x, ends[0])).chain(edges.iter().rev().map(|(x, ends)| (x, ends[1])));
        let points: String = outline.map(|(&x, y)| format!("{},{y} ", self.x.place(x))).collect();
        if !points.is_empty() {
            let colour = COLOURS[self.group_of(layer) % COLOURS.len()];
            _ = writeln!(self.svg, "<polygon points=\"{points}\" fill=\"{colour}\" fill-opacity=\"0.14\"/>");
        }
    }

    /// Among categories the groups stand side by side, each with its points scattered to the left of its bar.
    fn places(&self, layer: &Layer) -> Vec<(f64, f64)> {
        let groups = self.groups.len().max(1) as f64;
        let slot = (0.76 / groups).min(0.16 * self.plot.categories.len() as f64).min(0.6);
        let has = |mark: Mark| self.plot.layers.iter().any(|other| other.mark == mark && other.name == layer.name);
        let (shift, scatter) = match layer.mark {
            Mark::Points => (if has(Mark::Intervals) { -0.13 } else { 0.0 }, 0.45),
            Mark::Intervals if has(Mark::Points) => (0.3, 0.0),
            _ => (0.0, 0.0),
        };
        let is_of_a_group = layer.mark != Mark::Reference && !layer.name.is_empty();
        let beside = if is_of_a_group { self.group_of(layer) as f64 - (groups - 1.0) / 2.0 } else { 0.0 };
        let mut random = Random::new(0);
        let mut moved = |x: f64| x + slot * (beside + shift + scatter * (random.uniform() - 0.5));
        layer.x.iter().zip(&layer.y).map(|(&x, &y)| (self.x.place(moved(x)), self.y.place(y))).collect()
    }

    fn layer(&mut self, layer: &Layer) {
        let (group, places) = (self.group_of(layer), self.places(layer));
        let (colour, dashes) = (COLOURS[group % COLOURS.len()], DASHES[group % DASHES.len()]);
        let path = |step: fn(f64, f64) -> String| {
            let part = |(at, &(x, y)): (usize, &(f64, f64))| if at == 0 { format!("M{x} {y}") } else { step(x, y) };
            places.iter().enumerate().map(part).collect::<String>()
        };
        let straight = |x, y| format!("L{x} {y}");
        match layer.mark {
            Mark::Points => self.symbols(group, if places.len() > 400 { 0.3 } else { 0.55 }, places),
            Mark::Reference => self.stroke(&path(straight), "#666666", 1.0, "4 3"),
            Mark::Line => self.stroke(&path(straight), colour, 1.8, dashes),
            Mark::Steps => self.stroke(&path(|x, y| format!("H{x}V{y}")), colour, 1.8, dashes),
            Mark::Intervals => {
                for (at, (x, _)) in places.iter().enumerate() {
                    let Some([low, high]) = self.ends(layer, at) else { continue };
                    let cap = |end: Option<f64>| if end.is_some() { "m-3.5 0h7m-3.5 0" } else { "" };
                    self.stroke(
                        &format!("M{x} {low}{}V{high}{}", cap(layer.low[at]), cap(layer.high[at])),
                        colour,
                        1.5,
                        "none",
                    );
                }
                self.symbols(group, 1.0, places);
            }
        }
    }
}
