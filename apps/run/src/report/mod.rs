//! A run's report: one HTML page that needs no other file, script or network.

mod chart;

use html_escape::encode_text;

pub use chart::Chart;

/// What a report says about a run. All text is escaped when the page is made.
#[derive(Clone, Debug)]
pub struct Report {
    /// The heading.
    pub title: String,
    /// Sentences under the heading.
    pub lead: Vec<String>,
    /// The main figures.
    pub figures: Vec<Figure>,
    /// The curves.
    pub charts: Vec<Chart>,
}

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

/// Samples from one step.
pub(crate) struct Gallery {
    pub title: String,
    pub lines: Vec<String>,
}

impl Report {
    pub(crate) fn render(&self, galleries: &[Gallery], settings: &str) -> String {
        let title = encode_text(&self.title);
        let lead = join(&self.lead, |sentence| {
            format!("<p>{}</p>", encode_text(sentence))
        });
        let figures = join(&self.figures, |Figure { label, value, note }| {
            let [label, value, note] = [*label, value, note].map(encode_text);
            format!("<div><h3>{label}</h3><b>{value}</b><p>{note}</p></div>")
        });
        let charts = join(&self.charts, Chart::render);
        let samples = join(galleries, |gallery| {
            let lines = join(&gallery.lines, |line| {
                format!("<li dir=\"auto\">{}</li>", encode_text(line))
            });
            format!(
                "<div><h3>{}</h3><ul>{lines}</ul></div>",
                encode_text(&gallery.title)
            )
        });
        let (style, settings) = (include_str!("style.css"), encode_text(settings));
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
<section class="charts">{charts}</section>
<h2>Samples over time</h2>
<p>Each list comes from the same noise.</p>
<section class="samples">{samples}</section>
<details><summary>Settings</summary><pre>{settings}</pre></details>
</body>
</html>
"#
        )
    }
}

fn join<T>(items: &[T], render: impl Fn(&T) -> String) -> String {
    items.iter().map(render).collect::<Vec<_>>().join("\n")
}
