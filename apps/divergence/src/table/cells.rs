//! What the text of a cell means: a number in some convention, a gap, or a word.

use std::borrow::Cow;

use lexical_parse_float::format::STANDARD;
use lexical_parse_float::{FromLexicalWithOptions, Options as ParseFloatOptions};

const MISSING: [&str; 9] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

pub(super) fn is_missing(cell: &str) -> bool {
    cell.len() <= 4
        && MISSING
            .iter()
            .any(|missing| cell.eq_ignore_ascii_case(missing))
}

/// The character before a number's fraction. The other one may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// A number without grouped digits, as programs write them.
    #[inline]
    pub fn parse_plain(self, cell: &str) -> Option<f64> {
        let format = ParseFloatOptions::builder().decimal_point(match self {
            Self::Point => b'.',
            Self::Comma => b',',
        });
        f64::from_lexical_with_options::<STANDARD>(cell.as_bytes(), &format.build_unchecked()).ok()
    }

    pub fn parse(self, cell: &str) -> Option<f64> {
        self.parse_plain(cell).or_else(|| self.parse_grouped(cell))
    }

    fn parse_grouped(self, cell: &str) -> Option<f64> {
        if !cell.ends_with(|last: char| last.is_ascii_digit()) {
            return None;
        }
        let (decimal, grouper) = if self == Self::Point {
            ('.', ',')
        } else {
            (',', '.')
        };
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
        let whole = whole.replace('−', "-");
        let groups: Vec<_> = whole
            .split(|character| character == grouper || GROUPERS.contains(&character))
            .collect();
        let first = groups[0].trim_start_matches(['-', '+']);
        let grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups[1..].split_last().is_some_and(|(last, middle)| {
                // In India, all groups but the last have two digits.
                last.len() == 3
                    && [2, 3]
                        .iter()
                        .any(|digits| middle.iter().all(|group| group.len() == *digits))
            });
        // Fortran writes D for the exponent of a double.
        let fraction = fraction.replace('D', "e");
        let point = if fraction.is_empty() { "" } else { "." };
        (groups.len() == 1 || grouped)
            .then(|| format!("{}{point}{fraction}", groups.concat()).parse().ok())?
    }

    /// The mark that `cell` proves, if only one reading makes it a number.
    pub fn shown_by(cell: &str) -> Option<Self> {
        let (_, digits) = split_unit(cell);
        match digits
            .contains(['.', ','])
            .then(|| [Self::Point, Self::Comma].map(|mark| mark.parse(&digits)))?
        {
            [Some(_), None] => Some(Self::Point),
            [None, Some(_)] => Some(Self::Comma),
            _ => None,
        }
    }

    /// The first few proofs vote, so that one mistyped cell is the fault and not all the others.
    pub fn among<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let proofs: Vec<_> = cells.filter_map(Self::shown_by).take(200).collect();
        let commas = proofs.iter().filter(|mark| **mark == Self::Comma).count();
        (!proofs.is_empty()).then_some(if 2 * commas > proofs.len() {
            Self::Comma
        } else {
            Self::Point
        })
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    Mark::Point
        .parse(cell)
        .or_else(|| Mark::Comma.parse(cell))
        .is_some()
}

/// The % or currency sign of `cell`, and the rest.
pub(super) fn split_unit(cell: &str) -> (Option<char>, Cow<'_, str>) {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if let Some(rest) = cell.strip_suffix('%').or(cell.strip_suffix(CURRENCIES)) {
        (cell.chars().next_back(), rest.trim_end().into())
    } else if let Some(rest) = unsigned.strip_prefix(CURRENCIES) {
        let sign = &cell[..cell.len() - unsigned.len()];
        let digits = format!("{sign}{}", rest.trim_start());
        (unsigned.chars().next(), digits.into())
    } else {
        (None, cell.into())
    }
}

/// Whether it is a number, with or without a unit.
pub(super) fn is_amount(cell: &str) -> bool {
    is_number(&split_unit(cell).1)
}

/// Programs differ in how they write the two truth values.
pub(super) fn spelled(cell: &str) -> &str {
    ["true", "false"]
        .into_iter()
        .find(|word| cell.eq_ignore_ascii_case(word))
        .unwrap_or(cell)
}

/// A cell as a category. Gaps are one, and so are `7` and pandas' `7.0`.
pub(super) fn code(cell: &str) -> &str {
    let is_whole = |digits: &&str| {
        let digits = digits.trim_start_matches('-');
        digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    if is_missing(cell) {
        return "";
    }
    cell.strip_suffix(".0")
        .filter(is_whole)
        .unwrap_or(spelled(cell))
}
