//! One column, and how a column of cells becomes numbers or categories.

use foldhash::HashMap;

use super::cells::{Mark, code, is_amount, is_missing, is_number, spelled, split_unit};

/// Text of which more than this share of the rows is different names rows, not categories.
const IDENTIFIER_SHARE: f64 = 0.5;
const IDENTIFIER_LEVELS: usize = 20;
pub(crate) const NAMES_ROWS: &str = "text that is different in most rows";
/// So many numbers like `1.250` beside ones like `980` are hardly chance.
const GROUPED_CELLS: usize = 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub name: String,
    /// Numbers, or indices into `levels`.
    pub values: Vec<f64>,
    /// The different texts of a text column.
    pub levels: Option<Vec<String>>,
    /// The first row that cannot be used, and why.
    pub fault: Option<(usize, String)>,
    /// With a fault, the same cells as text, in case they turn out to be categories.
    pub texts: Option<Box<Column>>,
    /// The % or currency sign that its cells had.
    pub unit: Option<char>,
    /// Whether the user has said that it holds categories.
    pub declared: bool,
}

impl Column {
    /// Whether it is text that names rows, and not categories.
    pub fn names_rows(&self) -> bool {
        let most = IDENTIFIER_LEVELS.max((IDENTIFIER_SHARE * self.values.len() as f64) as usize);
        self.levels
            .as_ref()
            .is_some_and(|levels| levels.len() > most)
    }

    pub fn numeric(name: String, values: Vec<f64>) -> Self {
        let row = values.iter().position(|value| !value.is_finite());
        let fault = row.map(|row| (row, format!("{} is not a finite number", values[row])));
        Self {
            name,
            values,
            fault,
            ..Self::default()
        }
    }

    pub fn text<'a>(name: String, cells: impl Iterator<Item = &'a str>) -> Self {
        let (mut indices, mut levels) = (HashMap::default(), Vec::new());
        let index = |cell: &'a str| {
            *indices.entry(cell).or_insert_with(|| {
                levels.push(cell.replace("\r\n", "\n"));
                (levels.len() - 1) as f64
            })
        };
        let values = cells.map(index).collect();
        Self {
            name,
            values,
            levels: Some(levels),
            ..Self::default()
        }
    }

    /// Text with each level under its `name`, which several may share.
    fn renamed(self, name: fn(&str) -> &str) -> Self {
        let levels = self.levels.iter().flatten();
        if levels.clone().all(|level| name(level) == level) {
            return self;
        }
        let merged = Self::text(String::new(), levels.map(|level| name(level)));
        Self {
            values: Vec::from_iter(
                self.values
                    .iter()
                    .map(|level| merged.values[*level as usize]),
            ),
            levels: merged.levels,
            ..self
        }
    }

    /// Text that the user has declared to be categories.
    pub(super) fn into_codes(self) -> Self {
        Self {
            declared: true,
            ..self.renamed(code)
        }
    }

    /// Text becomes numbers if most of its cells are. `mark` is the file's, if its cells prove one.
    /// A number that could as well have the other mark is a fault.
    pub(super) fn interpreted(self, mark: Option<Mark>, separator: u8, width: usize) -> Self {
        let levels = self.levels.as_deref().unwrap_or_default();
        let mut counts = vec![0; levels.len()];
        self.values
            .iter()
            .for_each(|level| counts[*level as usize] += 1);
        let cells_that = |test: &dyn Fn(&str) -> bool| -> usize {
            let counted = levels.iter().zip(&counts);
            counted
                .filter(|(level, _)| test(level))
                .map(|(_, count)| count)
                .sum()
        };
        let filled = cells_that(&|cell| !is_missing(cell));
        let words = cells_that(&|cell| !is_missing(cell) && !is_amount(cell));
        if 2 * words > filled {
            return self.renamed(spelled);
        }
        let unit = levels.iter().find_map(|cell| split_unit(cell).0);
        let unit = unit.filter(|_| 2 * cells_that(&|cell| split_unit(cell).0 == unit) > filled);
        // Price bands such as `$5`, `$10` and `Free` are categories.
        if words > 0 && unit.is_some_and(|unit| unit != '%') && levels.len() <= IDENTIFIER_LEVELS {
            return self.renamed(spelled);
        }
        // Points may group thousands if the column proves no mark, and two more signs speak for it.
        let may_group_by_points = mark != Some(Mark::Comma)
            && !levels.iter().any(|cell| Mark::shown_by(cell).is_some())
            && {
                let small = levels.iter().filter(|cell| {
                    cell.parse::<u16>()
                        .is_ok_and(|whole| (1..1_000).contains(&whole))
                });
                let is_mixed = (separator != b',' || width == 1)
                    && small.count() > 1
                    && cells_that(&|cell| cell.contains('.')) >= GROUPED_CELLS;
                u8::from(mark.is_none()) + u8::from(separator == b';') + u8::from(is_mixed) >= 2
            };

        let read = |cell: &String| {
            let (own_unit, digits) = if unit.is_some() {
                split_unit(cell)
            } else {
                (None, cell.into())
            };
            let doubtful = mark.is_none() && digits.contains(',')
                || may_group_by_points && digits.contains('.');
            match mark.unwrap_or(Mark::Point).parse(&digits) {
                _ if is_missing(cell) => Err("the value is missing".to_owned()),
                None if is_number(&digits) => Err(format!(
                    "`{cell}` has another decimal mark than the rest of the file"
                )),
                None => Err(format!("`{cell}` is not a number")),
                Some(number)
                    if let Some(unit) = unit.filter(|_| own_unit != unit && number != 0.0) =>
                {
                    Err(format!(
                        "`{cell}` lacks the {unit} sign that the rest of the column has"
                    ))
                }
                Some(number) if !number.is_finite() => {
                    Err(format!("`{cell}` is not a finite number"))
                }
                Some(_) if doubtful => Err(format!(
                    "`{cell}` may have a decimal mark or a thousands separator: save plain numbers, with commas between them"
                )),
                Some(number) => Ok(if unit == Some('%') {
                    number / 100.0
                } else {
                    number
                }),
            }
        };
        let numbers: Vec<_> = levels.iter().map(read).collect();
        let cells = self.values.iter().map(|level| &numbers[*level as usize]);
        let fault = cells
            .clone()
            .enumerate()
            .find_map(|(row, number)| Some((row, number.clone().err()?)));
        Self {
            name: self.name.clone(),
            values: cells
                .map(|number| *number.as_ref().unwrap_or(&f64::NAN))
                .collect(),
            unit,
            texts: fault.is_some().then(|| Box::new(self)),
            fault,
            ..Self::default()
        }
    }
}
