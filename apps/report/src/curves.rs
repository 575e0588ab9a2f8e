//! Curves over any axis, as an SVG picture with its own legend.

use plotters::prelude::*;

use crate::plot::{BLUE, GREEN, ORANGE, TEXT, font, mesh, padded_range, svg};

const SIZE: (u32, u32) = (520, 330);
const COLOURS: [RGBColor; 5] = [BLUE, ORANGE, GREEN, RGBColor(150, 60, 160), TEXT];

/// A named line. Points that are not finite are left out.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    /// Its name in the legend.
    pub label: String,
    /// (x, y), in order.
    pub points: Vec<(f64, f64)>,
    /// The lower and the upper edge of a shaded band at each point, or none.
    pub band: Vec<[f64; 2]>,
}

impl Curve {
    /// Without a band.
    pub fn new(label: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            label: label.to_string(),
            points: points.into_iter().collect(),
            band: Vec::new(),
        }
    }
}

/// Draws `curves` over axes with these names.
pub fn curves([x_name, y_name]: [&str; 2], curves: &[Curve]) -> String {
    let points = curves
        .iter()
        .flat_map(|curve| &curve.points)
        .filter(|(x, y)| x.is_finite() && y.is_finite());
    // The legend takes the room above the curves.
    let room = 0.05 + 0.11 * curves.len() as f64;
    let xs = padded_range(points.clone().map(|point| point.0), [0.02; 2]);
    let ys = padded_range(points.map(|point| point.1), [0.12, room]);
    svg(SIZE, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .x_label_area_size(38)
            .y_label_area_size(66)
            .build_cartesian_2d(xs, ys.clone())?;
        mesh(&mut chart)
            .x_labels(7)
            .y_labels(7)
            .x_desc(x_name)
            .y_desc(y_name)
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.into_iter().cycle()) {
            let edge = |side: usize| {
                curve
                    .points
                    .iter()
                    .zip(&curve.band)
                    .map(move |((x, _), edges)| (*x, edges[side]))
            };
            let outline = edge(0)
                .chain(edge(1).rev())
                .map(|(x, y)| (x, y.max(ys.start).min(ys.end)));
            chart.draw_series(
                (!curve.band.is_empty())
                    .then(|| Polygon::new(outline.collect::<Vec<_>>(), colour.mix(0.15))),
            )?;
            let points = curve
                .points
                .iter()
                .copied()
                .filter(|(x, y)| x.is_finite() && y.is_finite());
            let dots = if curve.points.len() <= 20 { 3 } else { 0 };
            let line = chart.draw_series(
                LineSeries::new(points, colour.filled().stroke_width(2)).point_size(dots),
            )?;
            line.label(&curve.label).legend(move |(x, y)| {
                PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(3))
            });
        }
        Ok(chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font(font())
            .draw()?)
    })
}
