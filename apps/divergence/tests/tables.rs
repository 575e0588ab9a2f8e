//! Tables as people save them, closed forms, and the test's calibration.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sobolev_core::random::Key;
use sobolev_cpu::random;
use sobolev_divergence::{
    Columns, CompareOptions, Comparison, DistanceOptions, Error, Metric, Paired, Table, compare,
    distance,
};

const CLEAN: &str = "x,y\n1.5,-2\n1250.25,4e-3\n0.125,7\n";

fn pair(a: &[u8], b: &[u8]) -> Result<Paired, Error> {
    let tables = [
        Table::parse("a.csv".into(), a, None)?,
        Table::parse("b.csv".into(), b, None)?,
    ];
    Paired::numeric(tables, &Columns::default())
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16 + 1).to_le_bytes()[..],
        header.as_bytes(),
        b"\n",
        data,
    ]
    .concat()
}

#[test]
fn the_way_a_table_was_saved_changes_nothing() {
    let utf16: Vec<u8> = "\u{feff}x\ty\r\n1.5\t-2\r\n1250.25\t4e-3\r\n0.125\t7"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "\u{feff}x,y\r\n\r\n1.5,-2\r\n,\r\n1250.25,4e-3\r\n0.125,7\r\n\r\n",
        "x;y\r1,5;-2\r1.250,25;0,004\r0,125;7\r",
        "Survey of 2026,\n\n X , Y \n1.5, -2\n\"1,250.25\", 4e-3\n0.125, 7\n",
        "sep=;\nx;y;\n1.5;-2;\n1250.25;4e-3;\n0.125;7;\n",
        ",y,x,name\n0,-2,1.5,a\n1,4e-3,1250.25,b\n2,7,0.125,c\n",
        "id|x|y\n17|1.5|-2\n3|1250.25|4e-3\n40|0.125|7\n",
        "\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",1250.25,4e-3\n\"3\",0.125,7\n",
        "# x y\n1.5e+00  -2\n1250.25 4e-3\n0.125 7\n",
        "1.5,-2\n1250.25,4e-3\n0.125,7",
        "x,tags,y\n1.5,\"a;b\",-2\n1250.25,c|d;e,4e-3\n0.125,f;g,7",
        "2026\nx,y\n# checked, 4\n$1.50,-2\n\"$1,250.25\",4.0D-3\n$0.125,7\n#end\n\u{1a}",
        "# a, b\n# c\nx;y\n1,5 €;-2\n1’250,25 €;0,004\n0,125 €;7\n",
        "x y UserId town\n1.5 -2 4 a\n1250.25 4e-3 4 b\n0.125 7 9 c",
    ];
    let fortran = [1.5, 1250.25, 0.125, -2.0, 4e-3, 7.0].map(f64::to_be_bytes);
    let fortran = npy(
        "{'descr': '>f8', 'fortran_order': True, 'shape': (3, 2), }",
        fortran.as_flattened(),
    );
    for bytes in texts
        .map(str::as_bytes)
        .into_iter()
        .chain([&utf16[..], &fortran])
    {
        let paired = pair(CLEAN.as_bytes(), bytes)
            .unwrap_or_else(|error| panic!("{}: {error}", bytes.escape_ascii()));
        assert_eq!(
            paired.points(1),
            [1.5, -2.0, 1250.25, 4e-3, 0.125, 7.0],
            "{}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn arrays_of_any_rank_have_the_same_columns_in_either_order() {
    let header =
        |order| format!("{{'descr': '|u1', 'fortran_order': {order}, 'shape': (2, 2, 3), }}");
    let rows = npy(&header("False"), &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    let columns = npy(&header("True"), &[0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11]);
    let paired = pair(&rows, &columns).unwrap();
    assert!(
        paired.points(0) == paired.points(1)
            && paired.points(0).into_iter().eq((0..12).map(f64::from))
    );
}

#[test]
fn tables_of_one_column_keep_their_gaps_and_lose_their_row_names() {
    let message = pair(b"x\n1\n", b"x\n1.0\n\"\"\n3.0\n")
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("row 2 (line 3), column `x`: the value is missing"),
        "{message}"
    );
    assert_eq!(
        pair(b"x\n1\n", b"\"x\"\n\"1\" 0.5\n\"2\" 7\n")
            .unwrap()
            .points(1),
        [0.5, 7.0]
    );
}

#[test]
fn many_rare_categories_do_not_bias_the_test() {
    let table = |seed| {
        let rows: String = (0..60)
            .map(|row| format!("k{}\n", Key::new(seed).below(row, 0, 60)))
            .collect();
        Table::parse("t".into(), rows.as_bytes(), Some(false)).unwrap()
    };
    let p_value = |trial: u64| {
        test(
            &Paired::mixed(
                [table(2 * trial), table(2 * trial + 1)],
                &Columns::default(),
            )
            .unwrap(),
            Metric::Energy,
        )
        .p_value
    };
    let rejected = (0..100).filter(|trial| p_value(*trial) <= 0.05).count();
    assert!(rejected <= 12, "{rejected} of 100");
}

#[test]
fn what_is_left_out_is_said() {
    let paired = pair(CLEAN.as_bytes(), b",x,y,town\n0,1,2,Ely\n1,3,4,Wem\n").unwrap();
    assert_eq!(
        paired.left_out,
        [
            ("column 1".to_owned(), "an index"),
            ("town".to_owned(), "text")
        ]
    );
}

#[test]
fn a_fault_is_named_with_its_place() {
    let huge = npy(
        "{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999, 2), }",
        &[0; 8],
    );
    let nested = npy(&"[".repeat(60), &[]);
    let cases: [(&[u8], &str); 24] = [
        (b"x,y,z\n1,2,a\n3,4,\"b\n5,6,c\n", "line 3: a quote in this row is never closed"),
        (b"x,y\n11,2\n30,1\n20,2\n19,3\n30,2\n110,10\n", "line 7: this looks like a row of totals"),
        (b"x\n1,250.5\n2,100.25\n", "one column with decimal commas or grouped digits"),
        (b"x\ty\n980\t1\n75\t1\n1.100\t1\n1.200\t1\n1.300\t1\n1.400\t1\n1.500\t1\n1.600\t1\n1.700\t1\n1.800\t1\n1.900\t1\n2.000\t1\n", "`1.100` may have a decimal mark"),
        (b"x,y\nkg,m\n1,2\n3,4\n", "If this row holds units"),
        (b"x,y\n$1,2\n$3,4\n5 \xe2\x82\xac,6\n", "lacks the $ sign"),
        (b"x,y\n$5,1\n$10,2\n,3\n$7,4\n", "(line 4), column `x`: the value is missing"),
        (b"n,x,y\na,1,2\nb,2,3\nc,2,6\nMean,1.7,3.7\n", "line 5: this looks like a row of totals"),
        (b"n,x,y\na,1,2\nb,2,3\nAll,3,5\n", "line 4: this looks like a row of totals"),
        (b"n,x,y\na,1,2\nb,3,4\nTotal,4,6\nMax,3,4\n", "line 4: this looks like a row of totals"),
        (&nested, "it holds records"),
        (
            b"x,y\n1,2\n\n3,\n",
            "b.csv, row 2 (line 4), column `y`: the value is missing",
        ),
        (
            b"x,y\n1,2\ninf,3\n",
            "row 2 (line 3), column `x`: `inf` is not a finite number",
        ),
        (
            b"x,y\n1,2\n2,3\n4,oops\n",
            "row 3 (line 4), column `y`: `oops` is not a number",
        ),
        (b"x,y\n1,a\n2,b\n", "column `y`: `a` is not a number"),
        (
            b"x,y\n1,2\n3,4,5\n6,7\n",
            "b.csv, line 3: this row has 3 values",
        ),
        (b"x,z\n1,2\n", "its column `y` is not in b.csv"),
        (
            b"1,2,3\n4,5,6\n",
            "a.csv has 2 columns to use, and b.csv has 3",
        ),
        (
            b"x;y\n1,250;2\n",
            "`1,250` may have a decimal mark or a thousands separator",
        ),
        (b"x\n1,5\n2,25\n", "one column with decimal commas"),
        (
            b"name,x,y\na,1,2\nb,1,2\nTotal,2,4\n",
            "line 4: this looks like a row of totals",
        ),
        (b"x,y\n", "no rows of data"),
        (b"x,y\n1,\xff\n", "line 2: this is a binary file"),
        (&huge, "too short for its shape"),
    ];
    for (bytes, expected) in cases {
        let message = pair(CLEAN.as_bytes(), bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn normal(label: u64, rows: usize, columns: usize) -> Vec<Vec<f64>> {
    let values = random::normal(Key::new(label), [columns, rows]);
    values
        .chunks(rows)
        .map(|column| column.iter().copied().map(f64::from).collect())
        .collect()
}

fn paired(a: Vec<Vec<f64>>, b: Vec<Vec<f64>>) -> Paired {
    let table = |name, columns: Vec<_>| {
        Table::from_columns(
            name,
            columns
                .into_iter()
                .enumerate()
                .map(|(index, values)| (format!("c{index}"), values)),
        )
    };
    Paired::mixed([table("a", a), table("b", b)], &Columns::default()).unwrap()
}

fn test(paired: &Paired, metric: Metric) -> Comparison {
    compare(
        paired,
        CompareOptions {
            metric,
            permutations: 99,
            seed: 0,
        },
        &|_| {},
    )
    .unwrap()
}

#[test]
fn one_dimensional_metrics_approach_their_closed_forms() {
    let shifted = normal(2, 20_000, 1)[0].iter().map(|x| x + 1.0).collect();
    let paired = paired(normal(1, 20_000, 1), vec![shifted]);
    // Sobolev is √∫(F − G)²/μ, Fisher is √∫(p − q)²/μ, and Cramér is ∫(F − G)², by quadrature.
    for (metric, expected) in [
        (Metric::Wasserstein, 1.0),
        (Metric::Sobolev, 1.005),
        (Metric::Fisher, 0.903),
        (Metric::Cramer, 0.271),
    ] {
        let found = distance(
            &paired,
            DistanceOptions {
                metric,
                ..DistanceOptions::default()
            },
            &mut |_| {},
        );
        let value = found.unwrap().value;
        assert!((value / expected - 1.0).abs() < 0.05, "{metric}: {value}");
    }
}

#[test]
fn well_separated_samples_get_the_least_p_value_and_the_right_column() {
    let (mut a, mut b) = (normal(1, 60, 4), normal(2, 45, 4));
    b[2].iter_mut().for_each(|x| *x += 9.0);
    (a[0], b[0]) = (vec![7.0; 60], vec![7.0; 45]);
    let paired = paired(a, b);
    for metric in [
        Metric::Sobolev,
        Metric::Fisher,
        Metric::Energy,
        Metric::Mmd,
        Metric::Sinkhorn,
    ] {
        let found = test(&paired, metric);
        assert_eq!(
            (found.p_value, found.columns[0].name.as_str()),
            (0.01, "c2"),
            "{metric}"
        );
        assert_eq!(found.left_out, [("c0".to_owned(), "constant")]);
        assert!((found.columns.iter().map(|column| column.share).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn samples_of_one_law_are_rejected_about_one_time_in_twenty() {
    let p_values: Vec<_> = (0..300)
        .map(|trial| {
            test(
                &paired(normal(2 * trial, 30, 3), normal(2 * trial + 1, 20, 3)),
                Metric::Sobolev,
            )
            .p_value
        })
        .collect();
    let below = |level| p_values.iter().filter(|p| **p <= level).count();
    assert!(
        (6..=26).contains(&below(0.05)) && (125..=175).contains(&below(0.5)),
        "{} and {}",
        below(0.05),
        below(0.5)
    );
}

#[test]
fn a_table_does_not_differ_from_itself() {
    assert_eq!(
        test(&paired(normal(1, 40, 2), normal(1, 40, 2)), Metric::Sobolev).p_value,
        1.0
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_finite_points_or_names_its_file(text in "[-0-2.,;\t \"#$%ae\n\n\r]{0,40}") {
        match pair(text.as_bytes(), text.as_bytes()) {
            Ok(paired) => prop_assert!(!paired.points(0).is_empty() && paired.points(0).iter().all(|x| x.is_finite())),
            Err(error) => prop_assert!(error.to_string().starts_with("a.csv")),
        }
    }
}

#[test]
fn percentages_are_numbers_unless_they_name_columns() {
    for text in [
        "x,y\n150%,-2\n12.5%,7\n",
        "x;y\n150 %;-2\n12,5 %;7\n",
        "150%,-2\n12.5%,7\n",
        "25%,75%\n1.5,-2\n0.125,7\n",
    ] {
        let paired = pair(text.as_bytes(), text.as_bytes()).unwrap();
        assert_eq!(paired.points(0), [1.5, -2.0, 0.125, 7.0], "{text}");
    }
}

#[test]
fn a_number_that_is_a_name_in_one_file_and_a_position_in_the_other_is_refused() {
    let tables = [",0,1\n0,1.5,2.5\n1,3.5,4.5\n", "1.5,2.5\n3.5,4.5\n"]
        .map(|text| Table::parse("t".into(), text.as_bytes(), None).unwrap());
    let columns = Columns {
        only: vec!["1".to_owned()],
        weights: None,
    };
    let message = Paired::numeric(tables, &columns).unwrap_err().to_string();
    assert!(message.contains("`1` is the name of column 3"), "{message}");
}

#[test]
fn codes_and_a_lone_none_are_categories() {
    let folder = tempfile::tempdir().unwrap();
    let table = |name: &str, codes: [&str; 3], extras: [&str; 3]| {
        let rows =
            (0..60).map(|row| format!("{},{},{}\n", row * 7 % 11, codes[row % 3], extras[row % 3]));
        let path = folder.path().join(name);
        std::fs::write(
            &path,
            "x,shop_id,extra\n".to_owned() + &rows.collect::<String>(),
        )
        .unwrap();
        Table::read_with_codes(&path, None, &["Shop_ID".to_owned()]).unwrap()
    };
    let first = |tables| {
        let paired = Paired::mixed(tables, &Columns::default()).unwrap();
        let found = compare(&paired, CompareOptions::default(), &|_| {}).unwrap();
        (found.p_value < 0.01).then(|| found.columns[0].name.clone())
    };
    let (extras, plain) = (["None", "sunroof", "towbar"], ["1", "2", "3"]);
    assert_eq!(
        first([table("a", plain, extras), table("b", plain, ["None"; 3])]).unwrap(),
        "extra"
    );

    let long = ["1234567890123456789", "1234567890123456788"];
    for (a, b, differ) in [
        (["1", "", "X"], ["1.0", "NA", "X"], false),
        (["1", "2", "X"], ["1", "2", "2"], true),
        (["1.1", "1.1", "20"], ["1.10", "1.10", "2E1"], true),
        ([long[0]; 3], [long[1]; 3], true),
    ] {
        let found = first([table("a", a, extras), table("b", b, extras)]);
        assert_eq!(found.as_deref(), differ.then_some("shop_id"), "{b:?}");
    }
}

#[test]
fn percentages_beside_plain_numbers_are_refused() {
    let message = |a: &str, b: &str| pair(a.as_bytes(), b.as_bytes()).unwrap_err().to_string();
    let clean = "x\n5%\n0\n7%\n";
    assert_eq!(
        pair(clean.as_bytes(), clean.as_bytes()).unwrap().points(0),
        [0.05, 0.0, 0.07]
    );
    assert!(message(clean, "x\n5\n6\n7\n").contains("write both the same way"));
    assert!(
        message(clean, "x\n5%\n6\n7%\n")
            .contains("row 2 (line 3), column `x`: `6` lacks the % sign")
    );
    assert!(message(clean, "x\n5%\n<1%\n7%\n").contains("`<1%` is not a number"));
}

#[test]
fn energy_on_a_line_equals_the_sums_over_pairs() {
    let [x, y] = [normal(1, 300, 1), normal(2, 200, 1)];
    let energy = |x, y| {
        let options = DistanceOptions {
            metric: Metric::Energy,
            ..DistanceOptions::default()
        };
        distance(&paired(x, y), options, &mut |_| {}).unwrap().value
    };
    let widened = |x: &Vec<Vec<f64>>| vec![x[0].clone(), vec![0.0; x[0].len()]];
    let in_the_plane = energy(widened(&x), widened(&y));
    assert!((energy(x, y) / in_the_plane - 1.0).abs() < 1e-4);
}

#[test]
fn categories_match_however_they_are_saved_and_dates_are_left_out() {
    let table = |town: &str, month| {
        let rows = (0..60).map(|row| {
            format!(
                "{},{},{:02}.{month}.2026\n",
                row * 7 % 11,
                [town, "Ely"][row % 2],
                1 + row % 9
            )
        });
        Table::parse(
            "t".into(),
            ("x,town,day\n".to_owned() + &rows.collect::<String>()).as_bytes(),
            None,
        )
        .unwrap()
    };
    let tables = [
        table("Z\u{fc}rich Nord", "01"),
        table("Zu\u{308}rich  Nord", "02"),
    ];
    let found = test(
        &Paired::mixed(tables, &Columns::default()).unwrap(),
        Metric::Sobolev,
    );
    assert_eq!(
        (found.p_value, found.left_out),
        (1.0, vec![("day".to_owned(), "a date")])
    );
}

#[test]
fn rows_that_only_resemble_comments_totals_or_titles_are_data() {
    let decimals: String = (0..12)
        .map(|row| format!("{}.{}25,{row}\n", row + 10, row % 9 + 1))
        .collect();
    for (text, rows) in [
        (
            "text,x\n# Heading,1.5\nplain,2.5\n## More,3.5\n".to_owned(),
            3,
        ),
        (
            "rating,x\nGood,1\nPoor,2\nGood,3\nPoor,4\nGood,5\nAverage,9\n".to_owned(),
            6,
        ),
        ("x,y\n1,5\n0,3\n1,8\n0,2\n1,4\n3,7\n".to_owned(), 6),
        ("x,y\n1.5,\" \"\"open\"\n2.5,b\n".to_owned(), 2),
        (format!("t,n\n-999,4\n5,4\n7,4\n{decimals}"), 15),
        ("# of kids,city\none,A\ntwo,B\n".to_owned(), 2),
        ("size\nS\nM\n".to_owned() + &"38\n".repeat(20), 22),
        ("Sales in May\nprice\n".to_owned() + &"38\n".repeat(20), 20),
    ] {
        let found = Table::parse("t".into(), text.as_bytes(), None).map(|table| table.rows());
        assert_eq!(found.map_err(|error| error.to_string()), Ok(rows), "{text}");
    }
}

#[test]
fn a_row_that_may_be_a_comment_is_named() {
    let text = b"name,x\na,1.5\n# b,2.5\nc,3.5\n";
    let notes = pair(text, text).unwrap().notes;
    assert!(
        notes[0].contains("such as line 3. They are read as data"),
        "{notes:?}"
    );
    let text = b"# by Sales, in May\ncolour,size\nred,S\nblue,M\n";
    let tables = [text; 2].map(|text| Table::parse("t".into(), text, None).unwrap());
    let notes = Paired::mixed(tables, &Columns::default()).unwrap().notes;
    assert!(
        notes[0].contains("line 1, which is read as its header"),
        "{notes:?}"
    );
}

#[test]
fn dates_are_left_out_where_one_file_has_them_respelled() {
    for day in ["1 May 2026", "01.05.2026", "46143"] {
        let respelled = format!("x,Day\n1.5,{day}\n2.5,{day}\n");
        let tables = [
            respelled.as_str(),
            "day,x\n2026-05-01,3.5\n2026-05-02,4.5\n",
        ]
        .map(|text| Table::parse("t".into(), text.as_bytes(), None).unwrap());
        assert_eq!(
            Paired::mixed(tables, &Columns::default()).unwrap().names(),
            ["x"]
        );
    }
}
