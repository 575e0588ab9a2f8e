//! Two samples' shares side by side, as inline SVG.

use plotters::prelude::*;

use crate::plot::{Area, BLUE, ORANGE, card, key, mesh, padded_range, tick};

const BINS: usize = 24;
/// This share of the values at each end goes into the outermost bins, so outliers squash nothing.
const TAIL: f64 = 0.005;
const MAX_CATEGORIES: usize = 8;
/// About this many characters fit under the plot.
const LABEL_CHARACTERS: usize = 56;
const COLOURS: [RGBColor; 2] = [BLUE, ORANGE];

/// The distributions of one quantity in two samples.
#[derive(Clone, Debug)]
pub struct Histogram {
    shares: Vec<[f64; 2]>,
    /// The ends of the first and the last bin.
    range: [f64; 2],
    /// For categories, each bin's name.
    labels: Vec<String>,
}

impl Histogram {
    /// Bins two samples of finite numbers, neither of them empty.
    pub fn of_numbers(samples: [&[f64]; 2]) -> Self {
        let mut pooled = samples.concat();
        pooled.sort_unstable_by(f64::total_cmp);
        let (tail, last) = ((TAIL * pooled.len() as f64) as usize, pooled.len() - 1);
        let tail = if pooled[tail] < pooled[last - tail] {
            tail
        } else {
            0
        };
        let (mut low, mut high, mut bins) = (pooled[tail], pooled[last - tail], BINS);
        if pooled.iter().all(|value| value.fract() == 0.0) && high - low < 2.0 * BINS as f64 {
            (low, high, bins) = (low - 0.5, high + 0.5, (high - low) as usize + 1);
        }
        if low == high {
            let range = padded_range([low].into_iter(), [0.05; 2]);
            (low, high, bins) = (range.start, range.end, 1);
        }
        let bin =
            |value: f64| (((value - low) / (high - low) * bins as f64) as usize).min(bins - 1);
        Self {
            shares: shares(samples, bins, bin),
            range: [low, high],
            labels: Vec::new(),
        }
    }

    /// Shows the categories whose shares differ most. The samples hold indices into `names`.
    pub fn of_categories(samples: [&[f64]; 2], names: &[String]) -> Self {
        let mut bins: Vec<_> = shares(samples, names.len(), |index| index as usize)
            .into_iter()
            .zip(names)
            .collect();
        bins.sort_by(|([a, b], _), ([c, d], _)| (c - d).abs().total_cmp(&(a - b).abs()));
        let short = |(shares, name): ([f64; 2], &String)| {
            (
                shares,
                name.chars()
                    .take(LABEL_CHARACTERS / names.len().min(MAX_CATEGORIES))
                    .collect(),
            )
        };
        let (shares, labels): (Vec<_>, _) =
            bins.into_iter().take(MAX_CATEGORIES).map(short).unzip();
        Self {
            range: [-0.5, shares.len() as f64 - 0.5],
            shares,
            labels,
        }
    }

    /// Half the sum of the differences between the two samples' shares, over the bins shown.
    pub fn difference(&self) -> f64 {
        self.shares.iter().map(|[a, b]| (a - b).abs() / 2.0).sum()
    }

    /// The histogram as a card for a `charts` section, with the samples' `names` as its legend.
    pub fn render(&self, title: &str, note: &str, names: [&str; 2]) -> String {
        let legend = names
            .into_iter()
            .zip(COLOURS)
            .map(|(name, colour)| key("■", name, colour));
        card([title, note], &legend.collect::<String>(), |area| {
            self.draw(area)
        })
    }

    fn draw(&self, area: &Area) -> Result<(), Box<dyn std::error::Error>> {
        let ([low, high], top) = (
            self.range,
            self.shares.iter().flatten().copied().fold(0.0, f64::max),
        );
        let mut chart = ChartBuilder::on(area)
            .margin(6)
            .margin_right(20)
            .x_label_area_size(22)
            .y_label_area_size(46)
            .build_cartesian_2d(low..high, 0.0..1.05 * top)?;
        let label = |x: &f64| match self.labels.get(x.round() as usize) {
            None if self.labels.is_empty() => tick(x),
            Some(label) if (x - x.round()).abs() < 1e-9 => label.clone(),
            _ => String::new(),
        };
        mesh(&mut chart)
            .disable_x_mesh()
            .x_labels(7.max(self.labels.len() + 1))
            .y_labels(6)
            .x_label_formatter(&label)
            .y_label_formatter(&|share| format!("{}%", tick(&(100.0 * share))))
            .draw()?;
        let width = (high - low) / self.shares.len() as f64;
        for (sample, colour) in COLOURS.iter().enumerate() {
            chart.draw_series(self.shares.iter().enumerate().map(|(bin, shares)| {
                let left = low + width * (bin as f64 + 0.1 + 0.4 * sample as f64);
                Rectangle::new(
                    [(left, 0.0), (left + 0.4 * width, shares[sample])],
                    colour.filled(),
                )
            }))?;
        }
        Ok(())
    }
}

fn shares(samples: [&[f64]; 2], bins: usize, bin: impl Fn(f64) -> usize) -> Vec<[f64; 2]> {
    let mut shares = vec![[0.0; 2]; bins];
    for (side, sample) in samples.into_iter().enumerate() {
        sample
            .iter()
            .for_each(|value| shares[bin(*value)][side] += 1.0 / sample.len() as f64);
    }
    shares
}
