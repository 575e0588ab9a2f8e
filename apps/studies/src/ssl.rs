//! Table 2 of "Sobolev GAN": a classifier's error by constraint and number of labels.

use serde::Serialize;
use sobolev_report::{Curve, curves};
use sobolev_run::Silent;
use sobolev_ssl::{Constraint, Preset};

use crate::cells::Cells;
use crate::findings::{Findings, moments};
use crate::{Error, Settings};

/// The table's columns, for CIFAR-10.
const PAPER_LABELS: [usize; 4] = [1_000, 2_000, 4_000, 8_000];

/// A row's name, its constraint, whether it has layer normalisation, and the paper's errors.
type Method = (&'static str, Constraint, bool, Option<[f64; 4]>);

const METHODS: [Method; 5] = [
    (
        "fisher-sobolev",
        Constraint::FisherSobolev,
        false,
        Some([20.14, 17.38, 15.77, 14.20]),
    ),
    (
        "fisher",
        Constraint::Fisher,
        false,
        Some([21.49, 19.20, 17.30, 15.57]),
    ),
    (
        "fisher-layer-norm",
        Constraint::Fisher,
        true,
        Some([19.74, 17.87, 16.13, 14.81]),
    ),
    (
        "wgan-gp",
        Constraint::WganGp,
        false,
        Some([44.85, 37.62, 32.66, 30.38]),
    ),
    ("none", Constraint::None, false, None),
];

/// Test errors in percent, over the seeds.
#[derive(Clone, Serialize)]
struct Row {
    method: &'static str,
    labels: usize,
    mean: f64,
    std: f64,
    paper: Option<f64>,
}

pub(crate) fn run(settings: &Settings, cells: &mut Cells) -> Result<Findings, Error> {
    let (counts, seeds): (&[usize], u64) =
        settings.by_size((&[20, 50, 100], 3), (&PAPER_LABELS, 5));
    let steps = settings.steps.or(settings.by_size(Some(2_000), None));
    let entries: Vec<_> = METHODS
        .iter()
        .flat_map(|method| counts.iter().map(move |labels| (method, *labels)))
        .collect();
    let runs: Vec<_> = entries
        .iter()
        .flat_map(|entry| (0..seeds).map(move |offset| (*entry, settings.seed + offset)))
        .collect();
    let errors: Vec<f64> = cells.train(
        &runs,
        |((method, labels), seed)| format!("{}-labels{labels}-seed{seed}", method.0),
        |&((&(_, constraint, layer_norm, _), labels), seed), run, start, stop| {
            let own = sobolev_ssl::Settings {
                data: settings.data.clone(),
                labels: Some(labels),
                backend: settings.backend.unwrap_or_default(),
                threads: rayon::current_num_threads(),
                layer_norm,
                steps,
                seed,
                ..sobolev_ssl::Settings::of(
                    settings.by_size(Preset::Quick, Preset::Paper),
                    constraint,
                )
            };
            let summary = sobolev_ssl::train(&own, run, start, &mut Silent, stop)?;
            let error = summary.test_error.ok_or_else(|| {
                sobolev_run::Error::Settings("the data leaves no images to test on".to_owned())
            })?;
            Ok(summary.finished.then_some(error.into()))
        },
    )?;
    let row = |(&(method, labels), errors): (&(&Method, usize), &[f64])| {
        let ([mean, std], column) = (
            moments(errors),
            PAPER_LABELS.iter().position(|count| *count == labels),
        );
        Row {
            method: method.0,
            labels,
            mean,
            std,
            paper: method.3.zip(column).map(|(errors, column)| errors[column]),
        }
    };
    let rows: Vec<_> = entries
        .iter()
        .zip(errors.chunks(seeds as usize))
        .map(row)
        .collect();

    let mut findings = Findings::new(
        "Classifiers from a few labels",
        format!(
            "Each entry is the test error in percent of train-ssl's preset {} after {}, over {seeds} seeds, on {}. \
             Two methods are compared on the same labels, and differ if their mean difference is above twice its standard error.",
            settings.size,
            steps.map_or("350 epochs".to_owned(), |steps| format!("{steps} steps")),
            settings
                .data
                .as_ref()
                .map_or("the built-in digits".to_owned(), |path| path
                    .display()
                    .to_string()),
        ),
    );
    let by_method: Vec<_> = errors.chunks(counts.len() * seeds as usize).collect();
    // With 1, the first must be better. With −1, it must only not be worse.
    for (paper, [first, second], sign) in [
        (
            "Adding the Sobolev constraint to Fisher's lowers the error.",
            [0, 1],
            1.0,
        ),
        (
            "Without any normalisation, it does as well as Fisher with layer normalisation.",
            [0, 2],
            -1.0,
        ),
        ("Layer normalisation helps Fisher.", [2, 1], 1.0),
        (
            "WGAN-GP with the plain critic is far behind, with about twice the error.",
            [0, 3],
            1.0,
        ),
        (
            "Unlabelled images improve on the labels alone.",
            [0, 4],
            1.0,
        ),
    ] {
        let gains: Vec<_> = by_method[first]
            .iter()
            .zip(by_method[second])
            .map(|(first, second)| second - first)
            .collect();
        let [gain, deviation] = moments(&gains);
        let (error, way) = (
            deviation / (gains.len() as f64).sqrt(),
            if gain < 0.0 { "above" } else { "below" },
        );
        let measured = format!(
            "On average, {} is {:.1} ± {error:.1} points {way} {}.",
            METHODS[first].0,
            gain.abs(),
            METHODS[second].0
        );
        let is_far =
            METHODS[second].1 != Constraint::WganGp || gain > moments(by_method[first])[0] / 2.0;
        findings.claim(paper, is_far && gain > sign * 2.0 * error, measured);
    }
    let line = |rows: &[Row]| Curve {
        band: rows
            .iter()
            .map(|row| [row.mean - row.std, row.mean + row.std])
            .collect(),
        ..Curve::new(
            rows[0].method,
            rows.iter().map(|row| (row.labels as f64, row.mean)),
        )
    };
    let lines: Vec<_> = rows.chunks(counts.len()).map(line).collect();
    findings.plot(
        "errors",
        "The mean test error, with its standard deviation over the seeds.",
        curves(["labels", "error, %"], &lines),
    );
    let cell = |row: &Row| {
        format!(
            "{:.1} ± {:.1}{}",
            row.mean,
            row.std,
            row.paper
                .map(|paper| format!(" (paper {paper})"))
                .unwrap_or_default()
        )
    };
    let head = ["Labels".to_owned()]
        .into_iter()
        .chain(counts.iter().map(usize::to_string))
        .collect();
    let body = rows.chunks(counts.len()).map(|rows| {
        [rows[0].method.to_owned()]
            .into_iter()
            .chain(rows.iter().map(cell))
            .collect()
    });
    findings.shown = [head].into_iter().chain(body).collect();
    findings.figure("errors", &rows);
    findings.table("errors", rows);
    Ok(findings)
}
