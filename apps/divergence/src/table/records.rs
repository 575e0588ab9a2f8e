//! From bytes to rows of cells, each with its line.

use std::borrow::Cow;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

/// Something wrong at a line.
pub(super) struct Fault(pub u64, pub String);

/// Follows the text as a row of its own, unless a quote is still open. Text has no NUL.
const END: &str = "\n\0";

/// The text with LF or CRLF line ends. A byte-order mark can say that it is UTF-16.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    let replaced = damaged
        .then(|| text.find(char::REPLACEMENT_CHARACTER))
        .flatten();
    if let Some(at) = replaced.or_else(|| memchr::memchr(0, text.as_bytes())) {
        let cause = "this is a binary file, or text in another encoding: save it as CSV in UTF-8, or as .npy";
        return Err(Fault(1 + line_ends(&text[..at]), cause.to_owned()));
    }
    let is_lone = |at: usize| text.as_bytes().get(at + 1) != Some(&b'\n');
    Ok(
        if memchr::memchr_iter(b'\r', text.as_bytes()).any(is_lone) {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text
        },
    )
}

pub(super) fn line_ends(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}

#[derive(Clone, Default)]
pub(super) struct Row {
    /// From 1, and the byte at which it starts.
    pub line: u64,
    pub start: usize,
    pub cells: StringRecord,
    /// Whether it starts with a # that is no part of a word.
    pub is_comment: bool,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().map(trimmed)
    }

    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// In a table of one column, a quoted empty cell is how pandas writes a missing value.
    pub fn is_empty(&self, width: usize) -> bool {
        self.cells().all(str::is_empty) && !(width == 1 && self.cells == vec![""])
    }
}

/// Most cells have nothing to trim, which their outer bytes show.
pub(super) fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

type Reader<'a> = csv::Reader<std::io::Chain<&'a [u8], &'static [u8]>>;

/// The rows of some text.
pub(super) struct Rows<'a> {
    text: &'a str,
    separator: u8,
    /// Only from the first row with a quote on, with that row's byte and line. Splitting the rows
    /// before it directly takes a third of the time.
    quoted: Option<(Reader<'a>, usize, u64)>,
    /// The byte and the line after the last row.
    next: (usize, u64),
    row: Row,
    /// A row with a quote that the text ends within, once that is reached.
    pub unclosed: Option<Row>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        Self {
            text,
            separator,
            quoted: None,
            next: (0, 1),
            row: Row::default(),
            unclosed: None,
        }
    }

    /// Fills the row's cells from the start of `own`, unless a quote is never closed.
    fn split(&mut self, own: &'a str) -> Option<()> {
        let (
            Row {
                start, line, cells, ..
            },
            bytes,
        ) = (&mut self.row, own.as_bytes());
        if self.quoted.is_none() {
            let end = memchr::memchr3(b'\n', b'\r', b'"', bytes).unwrap_or(own.len());
            if bytes.get(end) != Some(&b'"') {
                cells.clear();
                let mut from = 0;
                for to in memchr::memchr_iter(self.separator, &bytes[..end]).chain([end]) {
                    cells.push_field(&own[from..to]);
                    from = to + 1;
                }
                self.next = (*start + end, *line);
                return Some(());
            }
        }
        let (reader, first_byte, first_line) = self.quoted.get_or_insert_with(|| {
            let mut format = ReaderBuilder::new();
            format
                .delimiter(self.separator)
                .has_headers(false)
                .flexible(true);
            (
                format.from_reader(bytes.chain(END.as_bytes())),
                *start,
                *line,
            )
        });
        // Valid text from memory, with any number of fields, gives the reader nothing to fail on.
        reader.read_record(cells).ok()?;
        self.next = (
            *first_byte + reader.position().byte() as usize,
            *first_line + reader.position().line() - 1,
        );
        (!cells.as_slice().ends_with('\0')).then_some(())
    }

    pub fn next_row(&mut self) -> Option<&Row> {
        let rest = self.text.get(self.next.0..)?;
        let own = Some(rest.trim_start_matches(['\r', '\n'])).filter(|own| !own.is_empty())?;
        let skipped = rest
            .bytes()
            .take(rest.len() - own.len())
            .filter(|byte| *byte == b'\n');
        (self.row.start, self.row.line) = (
            self.text.len() - own.len(),
            self.next.1 + skipped.count() as u64,
        );
        if self.split(own).is_none() {
            self.unclosed = Some(std::mem::take(&mut self.row));
            return None;
        }
        let row = &mut self.row;
        row.is_comment = matches!(
            own.as_bytes(),
            [b'#'] | [b'#', b' ' | b'#' | b'\r' | b'\n', ..]
        );
        if self.separator == b' ' && (row.is_comment || row.cells.iter().any(str::is_empty)) {
            row.cells = row
                .cells
                .iter()
                .filter(|cell| !["", "#"].contains(cell))
                .collect();
        }
        Some(row)
    }
}
