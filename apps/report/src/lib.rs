//! One HTML page that needs no other file, script or network. All text in it is escaped.

mod chart;
mod histogram;
mod plot;

pub use chart::Chart;
pub use histogram::Histogram;
pub use html_escape::encode_text as escape;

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

/// Renders each of `items`, one on a line.
pub fn join<T>(items: &[T], render: impl Fn(&T) -> String) -> String {
    items.iter().map(render).collect::<Vec<_>>().join("\n")
}
