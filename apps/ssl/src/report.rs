//! What a semi-supervised run's report says.

use std::collections::{BTreeMap, BTreeSet};

use sobolev_report::{heat_table, table};
use sobolev_run::report::{Chart, Figure, Report};
use sobolev_run::{Error, Evaluation, History};

use crate::game::{TEST_ERROR, VALIDATION_ERROR};
use crate::train::Chosen;
use crate::{Constraint, Critic, SslGame};

/// With more classes, the commonest mistakes take the matrix's place.
const MATRIX_CLASSES: usize = 40;
const MISTAKES: usize = 30;
const NAMED_CLASSES: usize = 12;

pub(crate) fn report(game: &SslGame, step: u64, history: &History, latest: &Evaluation) -> Report {
    let (split, constraint, chosen) = (
        &game.split,
        game.settings.constraint,
        Chosen::new(step, history, latest),
    );
    let (labels, validation) = (split.labelled.len(), split.validation.len());
    let error = |label, value: Option<f32>, note| {
        value.map(|value| Figure {
            label,
            value: format!("{value:.1}%"),
            note,
        })
    };
    let figures = [
        error(
            "Test error",
            chosen.test_error,
            format!(
                "On {} held-out images, which did not choose the model.",
                split.test.len()
            ),
        ),
        error(
            "Validation error",
            chosen.validation_error,
            format!(
                "The lowest so far, at step {}. That step's model is kept.",
                chosen.step
            ),
        ),
        Some(Figure {
            label: "Labels used",
            value: (labels + validation).to_string(),
            note: format!("{labels} to train, and {validation} to choose the model."),
        }),
    ];

    let chart = |title, note, name| {
        Some(Chart::new(title, note, history.series(name)))
            .filter(|_| !history.series(name).is_empty())
    };
    let omega =
        |title, note, name| chart(title, note, name).map(|chart| chart.with_level("target", 1.0));
    let errors = Chart::new(
        "Error",
        "The percentage of images in the wrong class. Only validation chooses the model.",
        &[],
    )
    .with_series("validation", history.series(VALIDATION_ERROR))
    .with_series("test", history.series(TEST_ERROR));
    let mut charts = vec![
        Some(errors).filter(|_| !latest.scores.is_empty()),
        chart(
            "Cross-entropy",
            "On the labelled batches, with dropout.",
            "cross_entropy",
        ),
    ];
    let multiplier = "It rises while its Ω is above 1 and falls while that is below.";
    if constraint == Constraint::WganGp {
        charts.push(omega(
            "Gradient Ω",
            "The mean of ‖∇f‖² between real and generated images.",
            "omega",
        ));
    } else {
        charts.extend([
            omega(
                "Fisher Ω",
                "The mean of f² on real and generated images.",
                "omega",
            ),
            chart("Fisher λ", multiplier, "lambda"),
            omega(
                "Sobolev Ω",
                "The mean of ‖∇f₋‖² on real and generated images.",
                "omega_2",
            ),
            chart("Sobolev λ", multiplier, "lambda_2"),
        ]);
    }
    charts.push(chart(
        "Objective Ê",
        "The critic's mean on real images minus its mean on generated ones.",
        "objective",
    ));

    let title = match constraint {
        Constraint::FisherSobolev => "Semi-supervised learning with Fisher and Sobolev constraints",
        Constraint::Fisher => "Semi-supervised learning with the Fisher constraint",
        Constraint::WganGp => "Semi-supervised learning with WGAN-GP",
        Constraint::None => "A classifier from the labels alone",
    };
    Report {
        title: title.to_owned(),
        lead: [format!("Step {step} of {}.", game.total_steps())]
            .into_iter()
            .chain(introduction(game))
            .collect(),
        figures: figures.into_iter().flatten().collect(),
        charts: charts.into_iter().flatten().collect(),
    }
}

/// What was read, and what each part of it is for.
pub(crate) fn introduction(
    SslGame {
        data,
        split,
        settings,
        ..
    }: &SslGame,
) -> Vec<String> {
    let (classes, labels) = (data.classes.len(), split.labelled.len());
    let read = format!(
        "Read {} {} in {classes} classes from {}.",
        data.roles.len(),
        data.images.shape,
        data.name
    );
    let training = match settings.constraint {
        Constraint::None => format!("Training uses {labels} labelled images and no others."),
        _ => format!(
            "Training uses {} images, {labels} of them with their labels.",
            split.unlabelled.len()
        ),
    };
    let choosing = match split.validation.len() {
        0 => "With no validation images, the last model is kept.".to_owned(),
        count => format!("{count} more labels choose the model."),
    };
    let testing = match split.test.len() {
        0 => "There are no test images.".to_owned(),
        count => format!("{count} other images test it."),
    };
    let named = |classes: &mut dyn Iterator<Item = usize>| {
        let mut names: Vec<_> = classes
            .take(NAMED_CLASSES + 1)
            .map(|class| format!("`{}`", data.classes[class]))
            .collect();
        names
            .iter_mut()
            .skip(NAMED_CLASSES)
            .for_each(|name| *name = "…".to_owned());
        names.join(", ")
    };
    let tested: BTreeSet<_> = split
        .test
        .iter()
        .map(|index| data.class_of(*index))
        .collect();
    let untested =
        named(&mut (0..classes).filter(|class| !tested.is_empty() && !tested.contains(class)));
    let [dropped, needed] = split.copies;
    let remarks = [
        (
            dropped > 0,
            format!("{dropped} copies of held-out images are not trained on."),
        ),
        (
            needed > 0,
            format!(
                "{needed} labelled images are copies of held-out ones, so the errors are too low."
            ),
        ),
        (
            !untested.is_empty(),
            format!("No test image is of {untested}, so the test error says nothing about those."),
        ),
        (
            split.unlabelled.len() == labels && settings.constraint != Constraint::None,
            "No image is unlabelled. Put such images into a folder `unlabelled`, or set --labels."
                .to_owned(),
        ),
    ];
    let mut lines = vec![
        read,
        format!("The classes are {}.", named(&mut (0..classes))),
    ];
    lines.extend(data.notes.clone());
    lines.push(format!("{training} {choosing} {testing}"));
    lines.extend(
        remarks
            .into_iter()
            .filter_map(|(holds, remark)| holds.then_some(remark)),
    );
    lines
}

/// Where the `chosen` critic errs on the test images, or without any on the validation images.
pub(crate) fn confusion(game: &SslGame, chosen: &Critic) -> Result<String, Error> {
    let sets = [
        ("test", &game.split.test),
        ("validation", &game.split.validation),
    ];
    let Some((name, indices)) = sets.into_iter().find(|(_, indices)| !indices.is_empty()) else {
        return Ok(String::new());
    };
    let (classes, mut counts) = (&game.data.classes, BTreeMap::<_, usize>::new());
    for pair in game.judge(chosen, indices)? {
        *counts.entry(pair).or_default() += 1;
    }
    if classes.len() <= MATRIX_CLASSES {
        let matrix = heat_table(classes, |row, column| {
            counts.get(&[row, column]).copied().unwrap_or(0)
        });
        return Ok(format!(
            "<h2>Confusion matrix</h2><p>The kept model on the {name} images. A row is a true class, and a column a predicted one.</p>{matrix}"
        ));
    }
    let mut mistakes: Vec<_> = counts
        .into_iter()
        .filter(|([truth, found], _)| truth != found)
        .collect();
    mistakes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut rows = vec![
        ["True class", "Predicted", "Images"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for ([truth, found], count) in mistakes.into_iter().take(MISTAKES) {
        rows.push(vec![
            classes[truth].clone(),
            classes[found].clone(),
            count.to_string(),
        ]);
    }
    Ok(format!(
        "<h2>Commonest confusions</h2><p>The kept model on the {name} images.</p>{}",
        table(&rows)
    ))
}
