//! A function on a square, with arrows over it, as an SVG picture.

use std::ops::Range;

use plotters::prelude::*;

use crate::plot::{BLUE, ORANGE, mesh, svg};

const SIZE: (u32, u32) = (500, 490);
/// The coloured cells along each side.
const CELLS: usize = 56;

/// Draws `value` in blue where it is positive and orange where it is negative, and `arrows` from a
/// place by a step.
pub fn field(
    [xs, ys]: [Range<f64>; 2],
    value: impl Fn([f64; 2]) -> f64,
    arrows: &[[[f64; 2]; 2]],
) -> String {
    let at = |x: f64, y: f64| {
        (
            xs.start + (xs.end - xs.start) * x / CELLS as f64,
            ys.start + (ys.end - ys.start) * y / CELLS as f64,
        )
    };
    let cells = (0..CELLS * CELLS).map(|cell| ((cell / CELLS) as f64, (cell % CELLS) as f64));
    let cells: Vec<_> = cells
        .map(|(x, y)| {
            (
                [at(x, y), at(x + 1.0, y + 1.0)],
                value(at(x + 0.5, y + 0.5).into()),
            )
        })
        .collect();
    let largest = cells.iter().fold(f64::MIN_POSITIVE, |largest, (_, value)| {
        largest.max(value.abs())
    });
    let picture = svg(SIZE, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .x_label_area_size(26)
            .y_label_area_size(36)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        mesh(&mut chart).disable_mesh().draw()?;
        chart.draw_series(cells.iter().map(|(corners, value)| {
            let RGBColor(red, green, blue) = if *value > 0.0 { BLUE } else { ORANGE };
            let [red, green, blue] = [red, green, blue]
                .map(|full| 255 - (f64::from(255 - full) * 0.85 * value.abs() / largest) as u8);
            Rectangle::new(*corners, RGBColor(red, green, blue).filled())
        }))?;
        chart.draw_series(arrows.iter().map(|[[x, y], [dx, dy]]| {
            let barb = |side: f64| (x + 0.7 * dx + side * dy, y + 0.7 * dy - side * dx);
            PathElement::new(
                [
                    (*x, *y),
                    (x + dx, y + dy),
                    barb(0.15),
                    (x + dx, y + dy),
                    barb(-0.15),
                ],
                BLACK,
            )
        }))?;
        Ok(())
    });
    // Smoothed edges would show as lines between the cells.
    picture.replace("<rect ", "<rect shape-rendering=\"crispEdges\" ")
}
