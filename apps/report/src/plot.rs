//! What all plots share.

use std::error::Error;
use std::ops::Range;

use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::escape;

const SIZE: (u32, u32) = (500, 230);
pub(crate) const BLUE: RGBColor = RGBColor(31, 95, 191);
pub(crate) const GREEN: RGBColor = RGBColor(27, 135, 90);
pub(crate) const ORANGE: RGBColor = RGBColor(200, 105, 20);
const GRID: RGBColor = RGBColor(232, 235, 240);
pub(crate) const TEXT: RGBColor = RGBColor(86, 96, 112);

pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Axes<'a, 'c> = ChartContext<'a, SVGBackend<'c>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// An SVG file.
pub(crate) fn svg(
    size: (u32, u32),
    draw: impl FnOnce(&Area) -> Result<(), Box<dyn Error>>,
) -> String {
    let mut svg = String::new();
    // The area finishes the drawing when it is dropped.
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    area.fill(&WHITE)
        .map_err(Into::into)
        .and_then(|()| draw(&area))
        .expect("drawing into a string cannot fail");
    drop(area);
    svg
}

/// An SVG file as part of a page. HTML needs no namespace, and without it the page names no address.
pub fn inline(svg: &str) -> String {
    svg.replace(r#" xmlns="http://www.w3.org/2000/svg""#, "")
}

pub(crate) fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&TEXT)
}

/// The chart's grid and labels in the style that all plots have.
pub(crate) fn mesh<'a, 'b, 'c>(
    chart: &'b mut Axes<'a, 'c>,
) -> MeshStyle<'a, 'b, RangedCoordf64, RangedCoordf64, SVGBackend<'c>> {
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(font())
        .x_label_formatter(&tick)
        .y_label_formatter(&tick);
    mesh
}

/// From the least finite value to the greatest, widened by these shares of the span.
pub(crate) fn padded_range(
    values: impl Iterator<Item = f64> + Clone,
    [below, above]: [f64; 2],
) -> Range<f64> {
    let values = values.filter(|value| value.is_finite());
    let low = values.clone().reduce(f64::min).unwrap_or(0.0);
    let high = values.fold(low, f64::max);
    let span = if high > low {
        high - low
    } else {
        10.0 * high.abs().max(1.0)
    };
    low - below * span..high + above * span
}

/// A plot with its heading, for a `charts` section. Its `legend` is HTML.
pub(crate) fn card(
    [title, note]: [&str; 2],
    legend: &str,
    draw: impl FnOnce(&Area) -> Result<(), Box<dyn Error>>,
) -> String {
    let ([title, note], svg) = ([title, note].map(escape), inline(&svg(SIZE, draw)));
    format!("<div><h3>{title}</h3><p>{note}</p>{svg}<p>{legend}</p></div>")
}

/// One entry of a card's legend.
pub(crate) fn key(sign: &str, label: &str, colour: RGBColor) -> String {
    format!(
        "<span style=\"color:rgb({})\">{sign} {}</span>",
        css(colour),
        escape(label)
    )
}

pub(crate) fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("{red},{green},{blue}")
}

/// A short label for a value that is round but for floating-point error.
pub(crate) fn tick(value: &f64) -> String {
    let value = if value.abs() < 1e-14 {
        0.0
    } else {
        format!("{value:.11e}").parse().unwrap_or(*value)
    };
    if value == 0.0 || (1e-3..1e6).contains(&value.abs()) {
        format!("{value}")
    } else {
        format!("{value:e}")
    }
}
