//! NumPy's `.npy` files.

use std::io;

use npyz::{DType, Deserialize, NpyHeader, Order, TypeChar, TypeRead};
use rayon::prelude::*;

use super::{Column, MAX_COLUMNS};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// A plain array's header has two. The parser's time doubles with each one that is nested.
const MAX_BRACKETS: usize = 8;
/// A thread fills this many columns together, so that it reads whole cache lines.
const GROUP: usize = 8;

/// The first axis runs over the rows. Any further axes are flattened into columns.
pub(super) fn columns(bytes: &[u8]) -> io::Result<Vec<Column>> {
    let records = || io::Error::other("it holds records: save a plain array of numbers");
    let length = match bytes[MAGIC.len()..] {
        [1, _, low, high, ..] => 10 + usize::from(u16::from_le_bytes([low, high])),
        [_, _, a, b, c, d, ..] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => usize::MAX,
    };
    let (header, data) = bytes
        .split_at_checked(length)
        .ok_or(io::Error::other("it ends within its header"))?;
    if header.iter().filter(|byte| b"[({".contains(byte)).count() > MAX_BRACKETS {
        return Err(records());
    }
    let header =
        NpyHeader::from_reader(header).map_err(|_| io::Error::other("its header is damaged"))?;
    let DType::Plain(kind) = header.dtype() else {
        return Err(records());
    };
    // Checked before anything is allocated, because a damaged header can claim any size.
    let size = header
        .shape()
        .iter()
        .try_fold(kind.size_field(), |size, length| size.checked_mul(*length));
    let Some(size) = size.filter(|size| *size <= data.len() as u64) else {
        return Err(io::Error::other(format!(
            "it is too short for its shape {:?}",
            header.shape()
        )));
    };
    if size == 0 || header.shape().is_empty() {
        return Ok(Vec::new());
    }
    let array = (&data[..size as usize], &header);
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => read(array, npyz::half::f16::to_f64),
        (TypeChar::Float, 4) => read::<f32>(array, f64::from),
        (TypeChar::Float, 8) => read::<f64>(array, f64::from),
        (TypeChar::Int, 1) => read::<i8>(array, f64::from),
        (TypeChar::Int, 2) => read::<i16>(array, f64::from),
        (TypeChar::Int, 4) => read::<i32>(array, f64::from),
        (TypeChar::Int, 8) => read(array, |value: i64| value as f64),
        (TypeChar::Uint, 1) => read::<u8>(array, f64::from),
        (TypeChar::Uint, 2) => read::<u16>(array, f64::from),
        (TypeChar::Uint, 4) => read::<u32>(array, f64::from),
        (TypeChar::Uint, 8) => read(array, |value: u64| value as f64),
        (TypeChar::Bool, _) => read::<bool>(array, f64::from),
        _ => Err(io::Error::other(format!(
            "its type is {kind}: save floats of up to 64 bits, or integers"
        ))),
    }
}

fn read<T: Deserialize>(
    (bytes, header): (&[u8], &NpyHeader),
    convert: impl Fn(T) -> f64 + Sync,
) -> io::Result<Vec<Column>>
where
    T::TypeReader: Sync,
{
    let (reader, rows) = (
        T::reader(&header.dtype()).map_err(io::Error::other)?,
        header.shape()[0] as usize,
    );
    let width = bytes.len() / size_of::<T>() / rows;
    if width > MAX_COLUMNS {
        return Err(io::Error::other(format!(
            "it has {width} columns, and the limit is {MAX_COLUMNS}"
        )));
    }
    let (start, step) = match header.order() {
        Order::C => (Vec::from_iter(0..width), width),
        // The same column, with the axes counted from the other end.
        Order::Fortran => {
            let sizes = header.shape()[1..].iter().rev().map(|size| *size as usize);
            let mirrored = |index| {
                sizes
                    .clone()
                    .fold((0, index), |(at, left), size| {
                        (at * size + left % size, left / size)
                    })
                    .0
            };
            ((0..width).map(|index| mirrored(index) * rows).collect(), 1)
        }
    };
    let groups = start.par_chunks(GROUP).flat_map_iter(|starts| {
        let mut columns: Vec<_> = starts.iter().map(|_| Vec::with_capacity(rows)).collect();
        for block in (0..rows).step_by(256) {
            for (column, start) in columns.iter_mut().zip(starts) {
                let value = |row| {
                    reader
                        .read_one(&bytes[(start + row * step) * size_of::<T>()..])
                        .map_or(f64::NAN, &convert)
                };
                column.extend((block..rows.min(block + 256)).map(value));
            }
        }
        columns
    });
    let columns: Vec<_> = groups.collect();
    let named = |(index, values): (usize, _)| Column::numeric((index + 1).to_string(), values);
    Ok(columns.into_par_iter().enumerate().map(named).collect())
}
