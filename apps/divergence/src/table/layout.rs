//! What the first rows of a text table show: its separator, title and header.

use std::cmp::Reverse;

use super::MAX_COLUMNS;
use super::cells::{is_amount, is_missing, is_number, split_unit};
use super::records::{Fault, Row, Rows};

/// In order of preference: a file with decimal commas also splits evenly at those.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// The layout is worked out from this many rows, or from fewer but no less than 30 if they are long.
const PROBE_ROWS: usize = 200;
const PROBE_BYTES: usize = 1 << 16;
const YEARS: std::ops::Range<i64> = 1900..2100;

pub(super) struct Layout {
    pub separator: u8,
    pub has_header: bool,
    /// Without a header, the numbers from 1.
    pub names: Vec<String>,
    /// The byte and the line at which the data starts.
    pub start: (usize, u64),
    /// The first rows of data, if there are any.
    pub probe: Vec<Row>,
    starts_with_numbers: bool,
    /// The line of a comment that was taken for the header, where the rows do not bear that out.
    pub doubtful_header: Option<u64>,
    /// Whether the rows could also be one column with decimal commas.
    pub may_be_one_column: bool,
}

impl Layout {
    /// `header` says whether there is one; `None` works it out.
    pub fn of(text: &str, header: Option<bool>) -> Result<Self, Fault> {
        let (separator, width) = separator_and_width(text);
        if width > MAX_COLUMNS {
            return Err(Fault(
                1,
                format!("there are {width} columns, and the limit is {MAX_COLUMNS}"),
            ));
        }
        let (all, unclosed) = probe(text, separator, width);
        let mut rows: Vec<_> = all.iter().filter(|row| !row.is_comment).cloned().collect();
        let comment = all
            .first()
            .filter(|row| row.is_comment && row.cells.len() == width && heads(row, &rows, header));
        let is_plain = header.is_none() && rows.iter().any(|row| row.cells().any(is_amount));
        let doubtful_header = comment.filter(|_| !is_plain).map(|row| row.line);
        rows.splice(..0, comment.cloned());
        let opens_a_late_quote = |row: &&Row| {
            let line = text[row.start..].lines().next().unwrap_or_default();
            let opens = |cell: &&str| cell.starts_with(" \"") && cell.matches('"').count() == 1;
            row.cells
                .iter()
                .filter(opens)
                .any(|cell| line.contains(&format!("{}{cell}", char::from(separator))))
        };
        if let Some(row) = rows.iter().find(opens_a_late_quote) {
            let cause =
                "a space before a quote makes the separators within the quote count: remove it";
            return Err(Fault(row.line, cause.to_owned()));
        }
        let titles = count_titles(&rows, separator, width).max(if header.is_none() && width == 1 {
            titles_of_one_column(&rows)
        } else {
            0
        });
        let last_title = rows.drain(..titles).next_back();
        let has_header = match (header, rows.first()) {
            (Some(given), _) => given,
            (None, Some(first)) => {
                looks_like_header(&rows).map_err(|cause| Fault(first.line, cause.to_owned()))?
            }
            (None, None) => false,
        };
        let mut names: Vec<String> = (1..=width).map(|number| number.to_string()).collect();
        let (mut is_plain_header, mut first_line) = (false, rows.first().map(|row| row.line));
        if has_header && !rows.is_empty() {
            let header = rows.remove(0);
            first_line = Some(header.line + 1);
            is_plain_header = !header.cells.iter().any(|name| name.starts_with(' '));
            names = header.cells().map(str::to_owned).collect();
            names[0] = names[0].strip_prefix("# ").unwrap_or(&names[0]).to_owned();
            // R leaves its row names' column out of the header. Rows may also end in a separator.
            if names.len() + 1 == width {
                let trailing = rows.iter().all(|row| row.cells().last() == Some(""));
                names.insert(if trailing { names.len() } else { 0 }, String::new());
            }
        }
        let is_one_number = |row: &Row| is_number(&Vec::from_iter(row.cells()).join(","));
        let may_be_one_column =
            separator == b',' && !is_plain_header && width > 1 && rows.iter().all(is_one_number);
        if let Some(title) = last_title
            .filter(|_| header.is_none() && !has_header && may_be_one_column && !rows.is_empty())
        {
            let cause = "this may head one column with decimal commas or grouped digits, or several columns: save plain numbers, or say --header no";
            return Err(Fault(title.line, cause.to_owned()));
        }
        let starts_with_number = |row: &&Row| row.cells().next().is_some_and(is_amount);
        Ok(Self {
            separator,
            has_header,
            names,
            start: all
                .iter()
                .find(|row| first_line.is_some_and(|line| row.line >= line))
                .or(unclosed.as_ref())
                .map_or((text.len(), 1), |row| (row.start, row.line)),
            starts_with_numbers: 2 * rows.iter().filter(starts_with_number).count() > rows.len(),
            doubtful_header,
            probe: rows,
            may_be_one_column,
        })
    }

    /// Whether a row below the header is a comment. Text can start with a # too, and a spreadsheet
    /// writes #### for a number that does not fit its cell.
    pub fn is_comment(&self, row: &Row, fits: bool) -> bool {
        let first = row.cells().next().unwrap_or_default();
        if !fits {
            return row.is_comment || first.starts_with('#') && !is_missing(first);
        }
        row.is_comment
            && (self.separator == b' '
                || self.starts_with_numbers && !first.trim_start_matches('#').is_empty())
    }
}

/// The first rows that are not empty, from the last of any comments at the top. A row with a quote
/// that is never closed comes apart.
fn probe(text: &str, separator: u8, width: usize) -> (Vec<Row>, Option<Row>) {
    let (mut reader, mut rows) = (Rows::new(text, separator), Vec::<Row>::new());
    while let Some(row) = reader.next_row() {
        let bytes = rows.first().map_or(0, |first| row.start - first.start);
        if rows.len() >= PROBE_ROWS || rows.len() >= 30 && bytes > PROBE_BYTES {
            break;
        } else if row.is_comment && rows.iter().all(|row| row.is_comment) {
            rows = vec![row.clone()];
        } else if !row.is_empty(width) {
            rows.push(row.clone());
        }
    }
    (rows, reader.unclosed)
}

/// Whether a `comment` that fits the `rows` below it is their header, as NumPy's is.
fn heads(comment: &Row, rows: &[Row], header: Option<bool>) -> bool {
    let has_numbers = |row: &Row| {
        row.cells()
            .any(|cell| is_amount(cell.trim_start_matches("# ")))
    };
    let have_their_own =
        rows.first().is_some_and(|row| !has_numbers(row)) && rows.iter().any(has_numbers);
    !have_their_own && header.unwrap_or(!has_numbers(comment))
}

/// The separator that gives the most numbers, and the number of columns that most rows then have.
fn separator_and_width(text: &str) -> (u8, usize) {
    let splits = |separator: u8| {
        let (mut rows, _) = probe(text, separator, 0);
        rows.retain(|row| !row.is_comment);
        let agreeing = |width: &usize| rows.iter().filter(|row| row.cells.len() == *width).count();
        let width = rows
            .iter()
            .map(|row| row.cells.len())
            .max_by_key(agreeing)
            .filter(|width| *width > 1)?;
        let numbers = rows
            .iter()
            .flat_map(Row::cells)
            .filter(|cell| is_amount(cell))
            .count();
        // Spaces are in words too, so they must split nearly every row alike, and give numbers.
        let likely =
            separator != b' ' || numbers >= agreeing(&width) && agreeing(&width) + 2 >= rows.len();
        likely.then_some((numbers, (separator, width)))
    };
    let best = SEPARATORS
        .into_iter()
        .filter_map(splits)
        .min_by_key(|(numbers, _)| Reverse(*numbers));
    best.map_or((b',', 1), |(_, layout)| layout)
}

fn is_word(row: &Row) -> bool {
    row.cells()
        .all(|cell| !is_amount(cell) && !is_missing(cell))
}

/// Above one column of numbers everything fits. A title there has several words, or an empty line
/// after it, and a header follows.
fn titles_of_one_column(rows: &[Row]) -> usize {
    let words = rows.iter().take_while(|row| is_word(row)).count();
    let is_title = |pair: &[Row]| pair[0].cells[0].contains(' ') || pair[1].line > pair[0].line + 1;
    let heads_numbers = 4 * words < rows.len() && !rows[words..].iter().any(is_word);
    if heads_numbers && rows[..words].windows(2).all(is_title) {
        words.saturating_sub(1)
    } else {
        0
    }
}

/// A title has no numbers, and does not fit the table.
fn count_titles(rows: &[Row], separator: u8, width: usize) -> usize {
    // R writes one column's name above its row names and values.
    let row_names = separator != b',' && rows.get(1).is_some_and(|row| &row.cells[0] == "1");
    // A year, say, is a title only above a header.
    let is_headed = rows
        .iter()
        .find(|row| row.filled() > 1)
        .is_some_and(is_word);
    let is_title = |row: &&Row| {
        let lone = row.cells.len() > 1
            && row.filled() == 1
            && row.cells().next().is_some_and(|cell| !is_missing(cell));
        let fits =
            row.cells.len() == width || row.cells.len() + 1 == width && (width > 2 || row_names);
        (lone || !fits || row.cells[0].starts_with("sep="))
            && (is_headed || row.cells().next().is_none_or(|cell| !is_number(cell)))
    };
    rows.iter().take_while(is_title).count()
}

fn looks_like_header(rows: &[Row]) -> Result<bool, &'static str> {
    let (first, rest) = (&rows[0], &rows[1..]);
    let below = |index: usize| {
        rest.iter()
            .filter_map(move |row| row.cells.get(index))
            .map(str::trim)
    };
    let counts_from = |start: usize| {
        first
            .cells()
            .skip(start)
            .zip(0..)
            .all(|(cell, number)| cell == number.to_string())
    };
    // `25%` may name a column of quantiles, unless more percentages follow.
    let has_unit = |cell: &str| split_unit(cell).0.is_some() && is_amount(cell);
    let is_value = |index, cell| is_number(cell) || has_unit(cell) && below(index).any(has_unit);
    let words: Vec<_> = first
        .cells()
        .enumerate()
        .filter(|(index, cell)| !is_value(*index, cell) && !is_missing(cell))
        .collect();
    let numeric = |index| {
        2 * below(index)
            .filter(|cell| is_amount(cell) || is_missing(cell))
            .count()
            > rest.len()
    };
    let has_numbers = first
        .cells()
        .enumerate()
        .any(|(index, cell)| is_value(index, cell));
    if !words.is_empty() && !has_numbers {
        return Ok(words
            .iter()
            .any(|(index, word)| numeric(*index) || below(*index).all(|cell| cell != *word)));
    }
    if words.iter().any(|(index, _)| numeric(*index)) {
        // One word among numbers may as well be a damaged first row.
        let cause =
            "this row mixes words and numbers: say whether it is a header with --header yes or no";
        return if 2 * words.len() >= first.filled() && words.len() > 1 {
            Ok(true)
        } else {
            Err(cause)
        };
    }
    // pandas names columns 0, 1, 2 and so on, after an empty name for its index.
    if first.cells.len() > 1 && first.cells[0].trim().is_empty() && counts_from(1) {
        return Ok(true);
    }
    let whole = |row: &Row| row.cells().all(|cell| cell.parse::<i64>().is_ok());
    let stands_out = !rest.iter().any(whole) && (first.cells.len() > 2 || rest.len() >= 20);
    if counts_from(0) && (stands_out || first.cells.len() > 4) {
        return Err(
            "this row may be data or pandas' column numbers: say whether it is a header with --header yes or no",
        );
    } else if names_years(first) && !rest.iter().any(names_years) {
        return Err(
            "this row may be data or name years: say whether it is a header with --header yes or no",
        );
    }
    Ok(false)
}

/// Whether its numbers are several years in a row.
fn names_years(row: &Row) -> bool {
    let year = |cell: &str| cell.parse().ok().filter(|year| YEARS.contains(year));
    let years: Option<Vec<i64>> = row
        .cells()
        .filter(|cell| is_number(cell))
        .map(year)
        .collect();
    years
        .is_some_and(|years| years.len() > 1 && years.windows(2).all(|pair| pair[1] == pair[0] + 1))
}
