//! Tables that are read in several pieces, and any bytes as a table.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_divergence::{Error, Fields, Table};

const ROWS: usize = 60_000;

fn fields(bytes: &[u8]) -> Result<Fields, Error> {
    Fields::new(Table::parse("t.csv".into(), bytes, None)?, &[])
}

/// About four pieces. `cell` gives each row's last cell.
fn text(cell: impl Fn(usize) -> String) -> String {
    let row = |row: usize| format!("{}.5,{},{}\r\n", row % 97, row % 7, cell(row));
    "x,count,last\r\n".to_owned() + &(0..ROWS).map(row).collect::<String>()
}

#[test]
fn cells_of_several_lines_survive_the_cuts_between_pieces() {
    let found = fields(text(|row| format!("\"a,\r\n1,2,{}\r\n\"", row % 3)).as_bytes()).unwrap();
    assert_eq!(found.columns[2].levels.as_ref().unwrap()[2], "a,\n1,2,2");
    assert!((0..ROWS).all(|row| found.columns[0].values[row] == (row % 97) as f64 + 0.5));
    assert!((0..ROWS).all(|row| found.columns[2].values[row] == (row % 3) as f64));
}

#[test]
fn a_column_can_change_its_form_after_the_first_rows() {
    let late =
        |cell: &'static str| text(move |row| if row == 50_000 { cell } else { "7" }.to_owned());
    for (cell, value) in [("2.25", 2.25), ("\"1,250.5\"", 1_250.5), ("1e3", 1e3)] {
        let values = &fields(late(cell).as_bytes()).unwrap().columns[2].values;
        assert_eq!(values[49_999..50_002], [7.0, value, 7.0]);
    }
    for (cell, cause) in [
        (
            "",
            "row 50001 (line 50002), column `last`: the value is missing",
        ),
        ("7,8", "line 50002: this row has 4 values"),
        ("\"7", "line 50002: a quote in this row is never closed"),
    ] {
        let message = fields(late(cell).as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn numbers_come_back_from_any_style(
        rows in prop::collection::vec([-1e7..1e7f64, -1.0..1.0f64, -1e-9..1e-9f64], 1..40),
        (separator, mark) in prop::sample::select(vec![(",", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", "."), ("|", ".")]),
        end in prop::sample::select(vec!["\n", "\r\n", "\r", "\n\n"]),
        start in prop::sample::select(vec!["", "\u{feff}", "# made today\n", "Results\n\n"]),
    ) {
        let line = |row: &[f64; 3]| row.map(|x| format!("{x:?}").replace('.', mark)).join(separator) + end;
        let text = start.to_owned() + &["a", "b", "c"].join(separator) + end + &rows.iter().map(line).collect::<String>();
        prop_assert_eq!(fields(text.as_bytes()).unwrap().values(), rows.concat());
    }

    #[test]
    fn a_damaged_array_gives_numbers_or_names_its_file(
        changes in prop::collection::vec((0..140usize, prop::sample::select(b"0129([{,)' <>fiub\x01\x02\xff".to_vec())), 0..4),
        length in 6..200usize,
    ) {
        let header = format!("{:<69}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (5, 3), }");
        let mut bytes = [b"\x93NUMPY\x01\x00\x46\x00", header.as_bytes(), &[7; 60]].concat();
        changes.into_iter().for_each(|(place, byte)| bytes[place] = byte);
        bytes.truncate(length);
        match fields(&bytes) {
            Ok(found) => prop_assert!(found.values().len() <= 140),
            Err(error) => prop_assert!(error.to_string().starts_with("t.csv")),
        }
    }
}
