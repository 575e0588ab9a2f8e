//! What a study has to show, and the files that show it.

use serde::Serialize;
use serde_json::{Map, Value};
use sobolev_report::{escape, join, page};
use sobolev_run::{Error, RunFolder};

use crate::Settings;

/// Something that the paper says, beside what was measured.
#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    /// The paper's claim.
    pub paper: &'static str,
    /// The measurement, in words.
    pub measured: String,
    /// Whether the measurement bears the claim out.
    pub holds: bool,
}

struct Plot {
    name: String,
    caption: String,
    svg: String,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub title: &'static str,
    pub method: String,
    pub claims: Vec<Claim>,
    pub figures: Map<String, Value>,
    /// The rows of a table for the report, its header first.
    pub shown: Vec<Vec<String>>,
    plots: Vec<Plot>,
    tables: Vec<(&'static str, Vec<u8>)>,
}

impl Findings {
    pub fn new(title: &'static str, method: String) -> Self {
        Self {
            title,
            method,
            ..Self::default()
        }
    }

    pub fn claim(&mut self, paper: &'static str, holds: bool, measured: String) {
        self.claims.push(Claim {
            paper,
            measured,
            holds,
        });
    }

    pub fn figure(&mut self, name: &str, value: impl Serialize) {
        self.figures.insert(
            name.to_owned(),
            serde_json::to_value(value).expect("figures are plain data"),
        );
    }

    pub fn plot(&mut self, name: impl ToString, caption: impl ToString, svg: String) {
        self.plots.push(Plot {
            name: name.to_string(),
            caption: caption.to_string(),
            svg,
        });
    }

    /// A CSV file whose columns are the fields of `rows`.
    pub fn table(&mut self, name: &'static str, rows: impl IntoIterator<Item = impl Serialize>) {
        let mut table = csv::Writer::from_writer(Vec::new());
        rows.into_iter()
            .for_each(|row| table.serialize(row).expect("rows are flat"));
        self.tables.push((
            name,
            table.into_inner().expect("writing to memory cannot fail"),
        ));
    }

    pub fn write(&self, settings: &Settings, folder: &RunFolder) -> Result<(), Error> {
        for (name, table) in &self.tables {
            folder.write(&format!("{name}.csv"), table)?;
        }
        for Plot { name, svg, .. } in &self.plots {
            folder.write(&format!("plots/{name}.svg"), svg.as_bytes())?;
        }
        let claims = join(
            &self.claims,
            |Claim {
                 paper,
                 measured,
                 holds,
             }| {
                let verdict = if *holds {
                    "Reproduced"
                } else {
                    "Not reproduced"
                };
                format!(
                    "<div><h3>{verdict}</h3><p><b>The paper:</b> {}</p><p><b>Measured:</b> {}</p></div>",
                    escape(paper),
                    escape(measured)
                )
            },
        );
        let plots = join(&self.plots, |plot| {
            format!(
                "<div><p>{}</p>{}</div>",
                escape(&plot.caption),
                sobolev_report::inline(&plot.svg)
            )
        });
        let files = self
            .tables
            .iter()
            .map(|(name, _)| format!("{name}.csv"))
            .collect::<Vec<_>>()
            .join(", ");
        let lead = [
            self.method.clone(),
            format!(
                "Size {}, seed {}. The numbers are in {files}.",
                settings.size, settings.seed
            ),
        ];
        let shown = if self.shown.is_empty() {
            String::new()
        } else {
            sobolev_report::table(&self.shown)
        };
        let body = format!(
            "<section class=\"charts\">{claims}</section>{shown}\n<section class=\"charts\">{plots}</section>"
        );
        folder.write(
            "report.html",
            page(self.title, &lead, &[], &body).as_bytes(),
        )
    }
}

/// The mean and the standard deviation.
pub(crate) fn moments(values: &[f64]) -> [f64; 2] {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    [
        mean,
        (values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / (count - 1.0))
            .sqrt(),
    ]
}
