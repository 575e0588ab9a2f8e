//! The user's table or images, split into what is trained on and what is held out.

use std::path::Path;

use rayon::prelude::*;
use sobolev_core::random::Key;
use sobolev_divergence::{Fields, Table};
use sobolev_images::Images;

use crate::form::PIXEL;
use crate::{Column, Error, Form, Settings};

const MIN_ROWS: usize = 10;
pub(crate) const MAX_DIMENSION: usize = 65_536;
/// Unless told otherwise, one row in this many is held out, up to a limit.
const HELD_OUT_SHARE: usize = 5;
const MOST_HELD_OUT: usize = 1_000;

/// Rows of values, one after another. Pixels stay bytes.
enum Rows {
    Values(Vec<f64>),
    Pixels(Vec<u8>),
}

pub(crate) struct Data {
    pub form: Form,
    rows: Rows,
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
    /// What was read, and what was changed or left out.
    pub notes: Vec<String>,
}

impl Data {
    /// The held-out rows do not depend on the seed, so that seeds can be compared.
    pub fn read(settings: &Settings) -> Result<Self, Error> {
        let path = settings.data.as_deref();
        let name = path.map_or("the built-in digits".to_owned(), |path| {
            path.display().to_string()
        });
        let fault = |cause: String| Error::from(sobolev_run::Error::file(Path::new(&name), cause));
        let split = |count: usize| {
            let held = settings
                .held_out
                .unwrap_or((count / HELD_OUT_SHARE).min(MOST_HELD_OUT));
            if count < MIN_ROWS {
                return Err(fault(format!(
                    "training takes at least {MIN_ROWS} rows or images, and it has {count}"
                )));
            } else if held > count / 2 {
                return Err(fault(format!(
                    "held_out is {held}, which is more than half of its {count} rows or images"
                )));
            }
            let mut order = Vec::from_iter(0..count);
            order.par_sort_by_cached_key(|index| Key::new(0).bits(*index as u32, 0));
            Ok((order.split_off(held), order))
        };
        let (form, rows, (training, held_out), mut notes) = match path
            .filter(|path| !Images::are_at(path))
        {
            Some(path) => {
                let table = Table::read_with_codes(path, settings.header, &settings.categorical)?;
                let fields = Fields::new(table, &settings.columns)?;
                let parts = split(fields.rows())?;
                if settings.header.is_none() && may_have_a_header(&fields) {
                    return Err(fault("its first row is far from all others, and may name the columns: say --header yes or no".to_owned()));
                }
                let (form, values) = tabulate(&fields, &parts.0);
                (form, Rows::Values(values), parts, fields.notes)
            }
            None if !(settings.columns.is_empty() && settings.categorical.is_empty()) => {
                return Err(fault("images have no columns to choose".to_owned()));
            }
            None => {
                let (Images { shape, pixels }, notes) = Images::read(path, settings.size)?;
                let parts = split(pixels.len() / shape.numbers())?;
                (Form::Images(shape), Rows::Pixels(pixels), parts, notes)
            }
        };
        if form.dimension() > MAX_DIMENSION {
            let cause = format!(
                "it takes {} coordinates, and the limit is {MAX_DIMENSION}: lower --size, or choose --columns",
                form.dimension()
            );
            return Err(fault(cause));
        }
        let what = match &form {
            Form::Table { columns, .. } => format!("rows of {} columns", columns.len()),
            Form::Images(shape) => shape.to_string(),
        };
        let (count, held) = (training.len() + held_out.len(), held_out.len());
        notes.insert(
            0,
            format!("{count} {what} from {name}, of which {held} are held out for scoring."),
        );
        Ok(Self {
            form,
            rows,
            training,
            held_out,
            notes,
        })
    }

    /// The rows at `indices`, one after another.
    pub fn rows(&self, indices: &[usize]) -> Vec<f64> {
        let (width, mut rows) = (
            self.form.values(),
            Vec::with_capacity(indices.len() * self.form.values()),
        );
        for index in indices {
            match &self.rows {
                Rows::Values(values) => rows.extend(&values[index * width..][..width]),
                Rows::Pixels(pixels) => rows.extend(
                    pixels[index * width..][..width]
                        .iter()
                        .copied()
                        .map(f64::from),
                ),
            }
        }
        rows
    }

    /// The points that training sees, of the rows at `indices`.
    pub fn points(&self, indices: &[usize]) -> Vec<f32> {
        let (Rows::Pixels(pixels), width) = (&self.rows, self.form.values()) else {
            return self.form.encode(&self.rows(indices));
        };
        let mut points = vec![0.0; indices.len() * width];
        points
            .par_chunks_mut(width)
            .zip(indices)
            .with_min_len((1 << 15) / width)
            .for_each(|(point, index)| {
                point
                    .iter_mut()
                    .zip(&pixels[index * width..])
                    .for_each(|(x, pixel)| *x = f32::from(*pixel) * PIXEL);
            });
        points
    }

    /// Each coordinate's mean and variance, over the `points` of the training rows.
    pub fn moments(&self, points: impl Fn(&[usize]) -> Vec<f32>) -> Vec<[f64; 2]> {
        let (mut sums, count) = (
            vec![[0.0; 2]; self.form.dimension()],
            self.training.len() as f64,
        );
        for chunk in self.training.chunks(256) {
            for point in points(chunk).chunks(sums.len()) {
                for ([sum, squares], x) in sums.iter_mut().zip(point) {
                    (*sum, *squares) = (*sum + f64::from(*x), *squares + f64::from(*x).powi(2));
                }
            }
        }
        sums.iter()
            .map(|[sum, squares]| {
                [
                    sum / count,
                    (squares / count - (sum / count).powi(2)).max(0.0),
                ]
            })
            .collect()
    }

    /// A CRC-32 of the values, which does not depend on how the files were saved.
    pub fn checksum(&self) -> u32 {
        let mut checksum = flate2::Crc::new();
        match &self.rows {
            Rows::Values(values) => values
                .iter()
                .for_each(|value| checksum.update(&value.to_le_bytes())),
            Rows::Pixels(pixels) => checksum.update(pixels),
        }
        checksum.sum()
    }
}

/// A header of numbers, such as years, is read as data. Its values would come back in samples.
fn may_have_a_header(fields: &Fields) -> bool {
    !fields.has_header
        && fields.columns.iter().all(|field| {
            let (first, rest) = (field.values[0], field.values[1..].iter().copied());
            let (low, high) = (
                rest.clone().fold(f64::MAX, f64::min),
                rest.fold(f64::MIN, f64::max),
            );
            field.levels.is_none()
                && first.fract() == 0.0
                && (first - high).max(low - first) > high - low
        })
}

/// The form that the `training` rows give, and all rows' values.
fn tabulate(fields: &Fields, training: &[usize]) -> (Form, Vec<f64>) {
    let columns = fields.columns.par_iter().map(|field| {
        let (name, values) = (
            field.name.clone(),
            Vec::from_iter(training.iter().map(|row| field.values[*row])),
        );
        match &field.levels {
            Some(levels) => Column::of_categories(name, &values, levels.clone()),
            None => Column::of_numbers(name, values, field.in_percent),
        }
    });
    (
        Form::Table {
            columns: columns.collect(),
            has_header: fields.has_header,
        },
        fields.values(),
    )
}
