//! The columns of a text table, read in pieces on all threads.

use csv::StringRecord;
use rayon::prelude::*;

use super::cells::Mark;
use super::layout::Layout;
use super::records::{Fault, Row, Rows, decode, line_ends, trimmed};
use super::{Column, Table, totals};
use crate::Error;

const PIECE_BYTES: usize = 1 << 18;
/// A piece also has about this many rows, so that a wide table's columns come in few parts.
const PIECE_ROWS: usize = 256;

/// `codes` are the places of the columns that hold categories.
pub(super) fn parse(
    name: String,
    bytes: &[u8],
    header: Option<bool>,
    codes: &[usize],
) -> Result<Table, Error> {
    table(name.clone(), bytes, header, codes)
        .map_err(|Fault(line, cause)| Error::file(format!("{name}, line {line}"), cause))
}

fn table(
    name: String,
    bytes: &[u8],
    header: Option<bool>,
    codes: &[usize],
) -> Result<Table, Fault> {
    let text = decode(bytes)?;
    // DOS programs end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    let layout = Layout::of(text, header)?;
    let mark = Mark::among(layout.probe.iter().flat_map(Row::cells));
    // Which columns the codes are is known only once the unused ones are.
    let guess = |index| Part::suiting(&layout, index, mark, codes.is_empty());
    let mut parts: Vec<_> = (0..layout.names.len()).map(guess).collect();
    let mut pieces = read(text, &layout, &parts)?;
    // Columns that have turned out to hold more than plain numbers are read again, as text.
    let spoiled = |index: &usize| {
        pieces
            .iter()
            .any(|piece| matches!(piece.parts[*index], Part::Spoiled))
    };
    let spoiled: Vec<_> = (0..parts.len()).filter(spoiled).collect();
    if !spoiled.is_empty() {
        spoiled
            .into_iter()
            .for_each(|index| parts[index] = Part::Cells(StringRecord::new()));
        pieces.clear();
        pieces = read(text, &layout, &parts)?;
    }

    let columns = layout.names.par_iter().enumerate().map(|(index, name)| {
        let parts = pieces.iter().map(|piece| &piece.parts[index]);
        let numbers: Option<Vec<_>> = parts.clone().map(Part::numbers).collect();
        match numbers {
            Some(numbers) => Column::numeric(name.clone(), numbers.concat()),
            None => Column::text(name.clone(), parts.filter_map(Part::cells).flatten()),
        }
    });
    let is_unused = |column: &Column| {
        (column.name.is_empty() || !layout.has_header)
            && column.levels.as_ref().is_some_and(|levels| *levels == [""])
    };
    let columns: Vec<_> = columns.filter(|column| !is_unused(column)).collect();
    let levels = columns
        .iter()
        .flat_map(|column| column.levels.iter().flatten());
    let mark = mark.or_else(|| Mark::among(levels.map(String::as_str)));
    let interpret = |(place, column): (usize, Column)| match column.levels {
        None => column,
        Some(_) if codes.contains(&place) => column.into_codes(),
        Some(_) => column.interpreted(mark, layout.separator, layout.names.len()),
    };
    let lines = pieces
        .iter()
        .flat_map(|piece| piece.lines.iter().map(|line| piece.lines_before + line));
    let mut table = Table {
        name,
        has_header: layout.has_header,
        columns: columns.into_par_iter().enumerate().map(interpret).collect(),
        lines: lines.collect(),
        notes: Vec::new(),
    };
    if let Some(row) = totals::find(&table.columns) {
        let cause = "this looks like a row of totals, which is not a sample: remove it";
        return Err(Fault(table.lines[row], cause.to_owned()));
    }
    table.notes = notes(&table, &layout, &pieces);
    Ok(table)
}

fn notes(table: &Table, layout: &Layout, pieces: &[Piece]) -> Vec<String> {
    let (name, last) = (&table.name, table.lines.last().copied());
    let first = |line: fn(&Piece) -> Option<u64>| {
        pieces
            .iter()
            .find_map(|piece| Some(piece.lines_before + line(piece)?))
    };
    let gap = first(|piece| piece.gap).filter(|line| Some(*line) < last);
    let gap = gap.map(|line| {
        format!("{name} has rows without any value, such as line {line}. They are skipped.")
    });
    let comments = first(|piece| piece.comments.first().copied()).map(|line| {
        let count: usize = pieces.iter().map(|piece| piece.comments.len()).sum();
        format!("{name} has comments among its rows ({count}, from line {line}). They are skipped.")
    });
    let like_comment = first(|piece| piece.like_comment).map(|line| {
        format!("{name} has rows that start with # and fit the table, such as line {line}. They are read as data.")
    });
    let header = layout.doubtful_header.map(|line| {
        format!("{name} has a # in line {line}, which is read as its header. If it is a comment, remove it.")
    });
    let split = layout.may_be_one_column.then(|| {
        format!(
            "{name} is read as {} columns, not as one of numbers with commas in them.",
            layout.names.len()
        )
    });
    [gap, comments, like_comment, header, split]
        .into_iter()
        .flatten()
        .collect()
}

/// One piece's share of a column.
#[derive(Clone)]
enum Part {
    /// Plain numbers with this mark, or whole ones without any.
    Numbers(Option<Mark>, Vec<f64>),
    /// They were expected, and something else came.
    Spoiled,
    Cells(StringRecord),
}

impl Part {
    /// An empty part for the column at `index`, by its first cells and the file's `mark`.
    fn suiting(layout: &Layout, index: usize, mark: Option<Mark>, may_be_numbers: bool) -> Self {
        let cells = layout
            .probe
            .iter()
            .filter_map(|row| row.cells.get(index))
            .map(trimmed);
        let mark = mark.filter(|_| cells.clone().any(|cell| Mark::shown_by(cell) == mark));
        if may_be_numbers
            && cells
                .into_iter()
                .all(|cell| plain_number(mark, cell).is_some())
        {
            Self::Numbers(mark, Vec::new())
        } else {
            Self::Cells(StringRecord::new())
        }
    }

    fn push(&mut self, cell: &str) {
        match self {
            Self::Numbers(mark, numbers) => match plain_number(*mark, cell) {
                Some(number) => numbers.push(number),
                None => *self = Self::Spoiled,
            },
            Self::Spoiled => {}
            Self::Cells(cells) => cells.push_field(cell),
        }
    }

    fn numbers(&self) -> Option<&[f64]> {
        match self {
            Self::Numbers(_, numbers) => Some(numbers),
            _ => None,
        }
    }

    fn cells(&self) -> Option<&StringRecord> {
        match self {
            Self::Cells(cells) => Some(cells),
            _ => None,
        }
    }
}

fn plain_number(mark: Option<Mark>, cell: &str) -> Option<f64> {
    match mark {
        Some(mark) => mark.parse_plain(cell).filter(|number| number.is_finite()),
        None => cell.parse::<i64>().ok().map(|whole| whole as f64),
    }
}

/// Some whole lines. Its own lines count from 1.
#[derive(Default)]
struct Piece {
    parts: Vec<Part>,
    lines: Vec<u64>,
    lines_before: u64,
    line_ends: u64,
    /// The first row without a value.
    gap: Option<u64>,
    comments: Vec<u64>,
    /// The first row of data that starts as a comment does.
    like_comment: Option<u64>,
    unclosed: Option<u64>,
    fault: Option<Fault>,
}

impl Piece {
    fn read(text: &str, layout: &Layout, parts: &[Part]) -> Self {
        let (mut rows, width) = (Rows::new(text, layout.separator), parts.len());
        let mut piece = Self {
            parts: parts.to_vec(),
            line_ends: line_ends(text),
            ..Self::default()
        };
        for part in &mut piece.parts {
            if let Part::Numbers(_, numbers) = part {
                // A row has a line, and a byte for each column.
                numbers.reserve_exact(1 + (piece.line_ends as usize).min(text.len() / width));
            }
        }
        while let Some(row) = rows.next_row() {
            let fits = row.cells.len() == width
                || row.cells.len() > width && row.cells().skip(width).all(str::is_empty);
            // A quote in a comment would take the rows after it along.
            if layout.is_comment(row, fits) && !row.cells.as_slice().contains('\n') {
                piece.comments.push(row.line);
            } else if row.is_comment && layout.is_comment(row, fits) {
                piece.fault.get_or_insert(Fault(
                    row.line,
                    "a quote in this comment is not closed in its line".to_owned(),
                ));
            } else if row.is_empty(width) {
                piece.gap = piece.gap.or((row.cells.len() > 1).then_some(row.line));
            } else if fits {
                piece.lines.push(row.line);
                piece.like_comment = piece.like_comment.or(row.is_comment.then_some(row.line));
                piece
                    .parts
                    .iter_mut()
                    .zip(row.cells())
                    .for_each(|(part, cell)| part.push(cell));
            } else if piece.fault.is_none() {
                let cause = format!(
                    "this row has {} values, and the table has {width} columns",
                    row.cells.len()
                );
                piece.fault = Some(Fault(row.line, cause));
            }
        }
        Self {
            unclosed: rows.unclosed.map(|row| row.line),
            ..piece
        }
    }
}

/// The rows of data, into copies of the empty `parts`.
fn read(text: &str, layout: &Layout, parts: &[Part]) -> Result<Vec<Piece>, Fault> {
    let (start, line) = layout.start;
    let probed = layout
        .probe
        .last()
        .map_or(0, |last| (last.start - start) / layout.probe.len());
    let (mut rest, mut texts, size) = (
        &text[start..],
        Vec::new(),
        PIECE_BYTES.max(PIECE_ROWS * probed),
    );
    while !rest.is_empty() {
        let beyond = rest
            .as_bytes()
            .get(size..)
            .and_then(|beyond| memchr::memchr(b'\n', beyond));
        let (piece, after) = rest.split_at(beyond.map_or(rest.len(), |end| size + end + 1));
        texts.push(piece);
        rest = after;
    }
    let read = |text: &str| Piece::read(text, layout, parts);
    let mut pieces: Vec<_> = texts.into_par_iter().map(read).collect();
    // A cut may have fallen within a quoted cell of several lines.
    if pieces
        .iter()
        .rev()
        .skip(1)
        .any(|piece| piece.unclosed.is_some())
    {
        pieces = vec![read(&text[start..])];
    }
    let mut lines_before = line - 1;
    for piece in &mut pieces {
        let unclosed = piece
            .unclosed
            .map(|line| Fault(line, "a quote in this row is never closed".to_owned()));
        if let Some(Fault(line, cause)) = piece.fault.take().or(unclosed) {
            return Err(Fault(lines_before + line, cause));
        }
        piece.lines_before = lines_before;
        lines_before += piece.line_ends;
    }
    Ok(pieces)
}
