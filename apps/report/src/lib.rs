//! One HTML page that needs no other file, script or network. All text in it is escaped.

mod animation;
mod chart;
mod curves;
mod field;
mod histogram;
mod plot;

use base64::prelude::{BASE64_STANDARD, Engine};

pub use animation::animation;
pub use chart::Chart;
pub use curves::{Curve, curves};
pub use field::field;
pub use histogram::Histogram;
pub use html_escape::encode_text as escape;
pub use plot::inline;

/// One number with its meaning.
#[derive(Clone, Debug)]
pub struct Figure {
    /// What it is.
    pub label: &'static str,
    /// The number, formatted.
    pub value: String,
    /// How to read it.
    pub note: String,
}

/// A page with a heading, some sentences, the main figures and then `body`, which is HTML.
pub fn page(title: &str, lead: &[String], figures: &[Figure], body: &str) -> String {
    let (title, style) = (escape(title), include_str!("style.css"));
    let lead = join(lead, |sentence| format!("<p>{}</p>", escape(sentence)));
    let figures = join(figures, |Figure { label, value, note }| {
        let [label, value, note] = [*label, value, note].map(escape);
        format!("<div><h3>{label}</h3><b>{value}</b><p>{note}</p></div>")
    });
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{lead}
<section class="figures">{figures}</section>
{body}
</body>
</html>
"#
    )
}

/// A table whose first row is its header.
pub fn table(rows: &[Vec<String>]) -> String {
    let row = |cells: &Vec<String>, tag| {
        format!(
            "<tr>{}</tr>",
            join(cells, |cell| format!("<{tag}>{}</{tag}>", escape(cell)))
        )
    };
    let (header, body) = rows.split_at(rows.len().min(1));
    let (header, body) = (
        join(header, |cells| row(cells, "th")),
        join(body, |cells| row(cells, "td")),
    );
    format!("<div class=\"wide\"><table>{header}{body}</table></div>")
}

/// A square table of counts between `names`, each shaded by its share of its row.
pub fn heat_table(names: &[String], count: impl Fn(usize, usize) -> usize) -> String {
    let indices = Vec::from_iter(0..names.len());
    let heading = |index: &usize| format!("<th>{}</th>", escape(&names[*index]));
    let rows = join(&indices, |row| {
        let total: usize = indices.iter().map(|column| count(*row, *column)).sum();
        let cells = join(&indices, |column| {
            let (count, colour) = (
                count(*row, *column),
                plot::css(if row == column {
                    plot::BLUE
                } else {
                    plot::ORANGE
                }),
            );
            let shade = 0.6 * (count as f64 / total.max(1) as f64).sqrt();
            format!("<td style=\"background:rgba({colour},{shade:.2})\">{count}</td>")
        });
        format!("<tr>{}{cells}</tr>", heading(row))
    });
    format!(
        "<div class=\"wide\"><table><tr><th></th>{}</tr>{rows}</table></div>",
        join(&indices, heading)
    )
}

/// A PNG file within the page, as wide as its place.
pub fn picture(png: &[u8], description: &str) -> String {
    let (png, description) = (
        BASE64_STANDARD.encode(png),
        html_escape::encode_double_quoted_attribute(description),
    );
    format!("<img alt=\"{description}\" src=\"data:image/png;base64,{png}\">")
}

/// Renders each of `items`, one on a line.
pub fn join<T>(items: &[T], render: impl Fn(&T) -> String) -> String {
    items.iter().map(render).collect::<Vec<_>>().join("\n")
}
