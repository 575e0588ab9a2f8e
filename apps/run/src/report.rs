//! A run's report.

pub use sobolev_report::{Chart, Figure};
use sobolev_report::{escape, join, page};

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

/// Samples from one step.
pub(crate) struct Gallery {
    pub title: String,
    pub lines: Vec<String>,
}

impl Report {
    pub(crate) fn render(&self, galleries: &[Gallery], settings: &str) -> String {
        let charts = join(&self.charts, Chart::render);
        let samples = join(galleries, |gallery| {
            let lines = join(&gallery.lines, |line| {
                format!("<li dir=\"auto\">{}</li>", escape(line))
            });
            format!(
                "<div><h3>{}</h3><ul>{lines}</ul></div>",
                escape(&gallery.title)
            )
        });
        let settings = escape(settings);
        let body = format!(
            r#"<section class="charts">{charts}</section>
<h2>Samples over time</h2>
<p>Each list comes from the same noise.</p>
<section class="samples">{samples}</section>
<details><summary>Settings</summary><pre>{settings}</pre></details>"#
        );
        page(&self.title, &self.lead, &self.figures, &body)
    }
}
