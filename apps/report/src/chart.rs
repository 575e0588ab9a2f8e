//! A curve over the steps, as inline SVG.

use plotters::prelude::*;

use crate::plot::{Area, BLUE, GREEN, ORANGE, card, key, mesh, padded_range};

/// Longer series are averaged down to this many points.
const MAX_POINTS: usize = 250;
const CURVES: [RGBColor; 2] = [BLUE, ORANGE];
const LEVELS: [RGBColor; 2] = [GREEN, ORANGE];

/// Logged values over the steps.
#[derive(Clone, Debug)]
pub struct Chart {
    title: &'static str,
    note: &'static str,
    curves: Vec<(&'static str, Vec<(f64, f64)>)>,
    /// How many steps each point averages.
    window: usize,
    levels: Vec<(&'static str, f64)>,
}

impl Chart {
    /// Draws a `series` of (step, value) pairs.
    pub fn new(title: &'static str, note: &'static str, series: &[(u64, f32)]) -> Self {
        Self {
            title,
            note,
            curves: Vec::new(),
            window: 1,
            levels: Vec::new(),
        }
        .with_series("", series)
    }

    /// Adds a curve over the same steps, unless `series` is empty.
    pub fn with_series(mut self, label: &'static str, series: &[(u64, f32)]) -> Self {
        self.window = series.len().div_ceil(MAX_POINTS).max(self.window);
        let mean = |chunk: &[(u64, f32)]| {
            let sum =
                |(x, y), (step, value): &(u64, f32)| (x + *step as f64, y + f64::from(*value));
            let (x, y) = chunk.iter().fold((0.0, 0.0), sum);
            (x / chunk.len() as f64, y / chunk.len() as f64)
        };
        let points = series
            .chunks(self.window)
            .map(mean)
            .filter(|(_, value)| value.is_finite())
            .collect();
        self.curves
            .extend((!series.is_empty()).then_some((label, points)));
        self
    }

    /// Adds a dashed horizontal line to compare with.
    pub fn with_level(mut self, label: &'static str, value: f32) -> Self {
        self.levels.push((label, value.into()));
        self
    }

    /// The chart as a card for a `charts` section.
    pub fn render(&self) -> String {
        let curves = self
            .curves
            .iter()
            .zip(CURVES.iter().cycle())
            .map(|((label, _), colour)| ("—", label, colour));
        let levels = self
            .levels
            .iter()
            .zip(LEVELS.iter().cycle())
            .map(|((label, _), colour)| ("- -", label, colour));
        let labelled = curves
            .chain(levels)
            .filter(|(_, label, _)| !label.is_empty());
        let mut legend: String = labelled
            .map(|(line, label, colour)| key(line, label, *colour))
            .collect();
        if self.window > 1 {
            legend += &format!("<span>means of {} steps</span>", self.window);
        }
        card([self.title, self.note], &legend, |area| self.draw(area))
    }

    fn draw(&self, area: &Area) -> Result<(), Box<dyn std::error::Error>> {
        let points = self.curves.iter().flat_map(|(_, points)| points);
        let end = points.clone().map(|(step, _)| *step).fold(1.0, f64::max);
        let values = points.map(|(_, value)| *value);
        let values = values.chain(self.levels.iter().map(|(_, value)| *value));
        let mut chart = ChartBuilder::on(area)
            .margin(6)
            .margin_right(20)
            .x_label_area_size(34)
            .y_label_area_size(52)
            .build_cartesian_2d(0.0..end, padded_range(values, [0.06; 2]))?;
        mesh(&mut chart)
            .x_labels(6.min(end as usize + 1))
            .y_labels(7)
            .x_desc("step")
            .x_label_formatter(&|step| format!("{step:.0}"))
            .draw()?;
        for ((_, value), colour) in self.levels.iter().zip(LEVELS.iter().cycle()) {
            let ends = [(0.0, *value), (end, *value)];
            chart.draw_series(DashedLineSeries::new(ends, 6, 4, colour.stroke_width(2)))?;
        }
        for ((_, points), colour) in self.curves.iter().zip(CURVES.iter().cycle()) {
            let dots = if points.len() <= 50 { 2 } else { 0 };
            let curve = LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2));
            chart.draw_series(curve.point_size(dots))?;
        }
        Ok(())
    }
}
