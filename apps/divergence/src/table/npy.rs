//! NumPy's `.npy` files.

use std::io;

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::Column;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The first axis runs over the rows. Any further axes are flattened into columns.
pub(super) fn columns(bytes: &[u8]) -> io::Result<Vec<Column>> {
    let file = NpyFile::new(bytes)?;
    let DType::Plain(kind) = file.dtype() else {
        return Err(io::Error::other(
            "it holds records: save a plain array of numbers",
        ));
    };
    // Checked before anything is allocated, because a damaged header can claim any size.
    let count = file
        .shape()
        .iter()
        .try_fold(1_u64, |count, size| count.checked_mul(*size));
    if count
        .and_then(|count| count.checked_mul(kind.size_field()))
        .is_none_or(|size| size > bytes.len() as u64)
    {
        return Err(io::Error::other(format!(
            "it is too short for its shape {:?}",
            file.shape()
        )));
    }
    let (shape, order): (Vec<_>, _) = (
        file.shape().iter().map(|size| *size as usize).collect(),
        file.order(),
    );
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => read(file, npyz::half::f16::to_f64),
        (TypeChar::Float, 4) => read::<f32>(file, f64::from),
        (TypeChar::Float, 8) => read::<f64>(file, f64::from),
        (TypeChar::Int, 1) => read::<i8>(file, f64::from),
        (TypeChar::Int, 2) => read::<i16>(file, f64::from),
        (TypeChar::Int, 4) => read::<i32>(file, f64::from),
        (TypeChar::Int, 8) => read(file, |value: i64| value as f64),
        (TypeChar::Uint, 1) => read::<u8>(file, f64::from),
        (TypeChar::Uint, 2) => read::<u16>(file, f64::from),
        (TypeChar::Uint, 4) => read::<u32>(file, f64::from),
        (TypeChar::Uint, 8) => read(file, |value: u64| value as f64),
        (TypeChar::Bool, _) => read::<bool>(file, f64::from),
        _ => Err(io::Error::other(format!(
            "its type is {kind}: save floats of up to 64 bits, or integers"
        ))),
    }?;
    let Some((rows, rest)) = shape.split_first().filter(|_| !values.is_empty()) else {
        return Ok(Vec::new());
    };
    let width = values.len() / rows;
    let column = |index: usize| {
        let (start, step) = match order {
            Order::C => (index, width),
            // The same column, with the axes counted from the other end.
            Order::Fortran => (
                rest.iter()
                    .rev()
                    .fold((0, index), |(at, left), size| {
                        (at * size + left % size, left / size)
                    })
                    .0
                    * rows,
                1,
            ),
        };
        Column::numeric(
            (index + 1).to_string(),
            values[start..]
                .iter()
                .step_by(step)
                .take(*rows)
                .copied()
                .collect(),
        )
    };
    Ok((0..width).map(column).collect())
}

fn read<T: Deserialize>(file: NpyFile<&[u8]>, convert: impl Fn(T) -> f64) -> io::Result<Vec<f64>> {
    let values = file.data::<T>().map_err(io::Error::other)?;
    let values: io::Result<_> = values.map(|value| value.map(&convert)).collect();
    values.map_err(|_| io::Error::other("it ends before its last number"))
}
