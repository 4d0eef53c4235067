use tappet_connectors::{DecimalMark, ReadOptions};
use tappet_events::InputSpec;

use crate::support::*;

#[test]
fn quotes_keep_delimiters_line_breaks_and_spaces() {
    let read = read(
        "x.csv",
        "a,b\r\n\"x,\"\"y\"\"\",1\r\n\"two\r\nlines\" , \"2\"\r\n\" s \",3\r\n5\" disk,4",
        "a:text b:int",
    );
    read.is(&["x,\"y\" 1", "two\nlines 2", " s  3", "5\" disk 4"]);
    assert_eq!(read.origins.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [2, 3, 5, 6]);
}

#[test]
fn a_second_header_with_moved_columns_ends_the_file() {
    let moved = "x.csv:3: this is a second header, with the columns in other places";
    read("x.csv", "a,b\n1,2\nB,A\n4,3\n", "a:int b:int").has(&["1 2"]).fails(moved);
    read("x.csv", "a,b\nx,y\nc,a,b\n0,x,y\n", "a:text b:text").has(&["x y"]).fails(moved);
    read("x.csv", "time,a,b\n2024-01-01,1,2\ntime,b,a\n2024-01-02,4,3\n", "time:time a:int b:int").fails(moved);
    read("x.csv", "a,b\n1,2\na,b\n3,4\n", "a:int b:int").is(&["1 2", "3 4"]);
}

#[test]
fn a_stray_quote_costs_only_its_line() {
    let broken = "malformed: a cell starts with a quote";
    read("x.csv", "a,b\n\"open,1\nx,2\n\"y\",3\n\"z\"z,4\n\"last,5\nw,6\n", "a:text b:int").is(&[
        &format!("! 2 {broken}"),
        "x 2",
        "y 3",
        &format!("! 5 {broken}"),
        &format!("! 6 {broken}"),
        "w 6",
    ]);
    read("x.tsv", "a\tb\n\"Hi\" he said\t1\n\"x\ty\"\t2\n", "a:text b:int").is(&["\"Hi\" he said 1", "x\ty 2"]);
}

#[test]
fn a_row_of_another_width_is_rejected() {
    read("x.csv", "a,b,\n1,2\n1\n1,2,,,\n1,2,,3\n", "a:int b:int?").is(&[
        "1 2",
        "! 3 malformed: the header has 2 cells, and this row 1",
        "1 2",
        "! 5 malformed: the header has 2 cells, and this row 4",
    ]);
}

#[test]
fn empty_cells_are_null_or_empty_text_or_rejected() {
    read("x.csv", "a,b,c,d\n,,NA,1\nNA,NA,,2\nx,y,3,\n", "a:text b:text? c:int? d:int").is(&[
        " null null 1",
        "NA NA null 2",
        "! 4 invalid d: it is empty; declare the field `int?`",
    ]);
}

#[test]
fn a_missing_column_is_one_error_with_a_suggestion() {
    let read = read("x.csv", "Report\n\ntimestamp,prise,id\n1,2,3\n4,5,6\n", "time:time price:int id:int");
    read.has(&[]).fails(
        "x.csv:3: there is no column `time` for the input `events` (did you mean `time: time from \"timestamp\"`?)",
    );
    read.fails("`price: int from \"prise\"`?); the header has \"timestamp\", \"prise\", \"id\"");
    crate::support::read("x.csv", "1,2\n3,4\n", "a:int").fails("the header has \"1\", \"2\"");
    crate::support::read("x.csv", "ID,Id\n1,2\n", "id:int").fails("columns 1 and 2 could both be `id`");
    crate::support::read("x.csv", "ID,id\n1,2\n", "id:int").is(&["2"]);

    let optional = crate::support::read("x.csv", "id,citty\n1,Oslo\n", "id:int city:text?");
    assert!(optional.is(&["1 null"]).notices[0].ends_with("from \"citty\"`?), so `city` is always null"));
}

#[test]
fn a_number_with_two_readings_is_settled_by_its_file_or_rejected() {
    let column = |rows: &str| read("x.csv", format!("k;v\n{rows}"), "v:float");
    column("a;1.234\nb;2,5\nc;1.234.567,8\nd;1\u{a0}234,5\n").is(&["1234.0", "2.5", "1234567.8", "1234.5"]);
    column("a;1.234\nb;2.5\nc;1,234\n").is(&["1.234", "2.5", "1234.0"]);
    column("a;1,234\nb;1.234\nc;7\n").is(&[
        "1.234",
        "! 3 invalid v: \"1.234\" is ambiguous: it is 1.234 with `--decimal point`, and 1234 with `--decimal comma`",
        "7.0",
    ]);
    read("x.csv", "v,n\n\"1,234\",\"1,234\"\n1.234,1\n", "n:int v:float")
        .is(&["! 2 invalid v: \"1,234\" is ambiguous", "1 1.234"]);
    let stated = options(|it| it.decimal = Some(DecimalMark::Comma));
    read_with("x.csv", "k;v\na;1.234\n", &[spec("v:int")], &stated).is(&["1234"]);
    read_once(file("x.tsv", "k\tv\na\t1.234\nb\t2,5\n"), &[spec("v:float")], &ReadOptions::default())
        .is(&["1234.0", "2.5"]);
}

#[test]
fn points_that_may_group_thousands_are_not_taken_for_decimals() {
    let text = "level\tcount\n1.250\t1\n1,125\t2\n3\t12.000\n";
    read_once(file("x.tsv", text), &[spec("level:float count:int")], &ReadOptions::default()).is(&[
        "! 2 invalid level: \"1.250\" is ambiguous",
        "! 3 invalid level",
        "! 4 invalid count",
    ]);
    read("x.tsv", "level\tcount\n1.250\t1\n3\t12.000\n", "level:float count:int")
        .is(&["1.25 1", "! 3 invalid count: \"12.000\" is ambiguous"]);
}

#[test]
fn a_row_of_totals_is_rejected_for_its_time_or_else_noticed() {
    read("x.csv", "time,n\n2024-01-01,1\nTotal,1\n", "time:time n:int").is(&[&format!("{T} 1"), "! 3 invalid time"]);
    let table = read("x.csv", "region,n\nNorth,1\nTotal,1\n", "region:text n:int");
    assert!(table.is(&["North 1", "Total 1"]).notices[0].starts_with("x.csv:3: this looks like a row of totals"));
}

#[test]
fn signs_and_groups_are_read_as_accountants_write_them() {
    let cells = ["\u{2212}1.5", "(1.5)", "1.5-", "\"-1,234.5\"", "1'234.5", "\"12,34,567\"", "3.844E-5", "+.5"];
    read("x.csv", format!("v\n{}", cells.join("\n")), "v:float").is(&[
        "-1.5",
        "-1.5",
        "-1.5",
        "-1234.5",
        "1234.5",
        "1234567.0",
        "0.00003844",
        "0.5",
    ]);
    for cell in ["$5", "5%", "1 2", "\"1,2,3\"", "1.2.3", "#DIV/0!", "--1", "(-1)", "１２", "1e", "."] {
        read("x.csv", format!("v\n{cell}"), "v:float").is(&["! 2 invalid v: expected a number"]);
    }
}

#[test]
fn random_bytes_give_one_result_however_they_are_cut() {
    let mut random = Random(3);
    let pieces: [&[u8]; 14] =
        [b"\"", b"\"", b"\"\"", b",", b";", b"\t", b"\n", b"\n", b"\r\n", b"a", b"1", b" ", b"\xe9", b"a long cell"];
    for round in 0..150 {
        let mut bytes = ["a,b\n", "a;b\n", "a\tb\n"][round % 3].as_bytes().to_vec();
        (0..120).for_each(|_| bytes.extend(random.pick(&pieces)));
        let options = options(|it| it.record_bytes_max = random.pick(&[12, 30, 1000]));
        assert_eq!(read_with("x.csv", bytes, &[spec("a:text b:text?")], &options).error, None);
    }
}

#[test]
fn log_lines_go_to_each_input_that_matches_and_the_rest_are_counted() {
    let matching = |name: &str, fields, expression: &str| InputSpec {
        name: name.to_owned(),
        matching: Some(expression.to_owned()),
        ..spec(fields)
    };
    let specs = [
        matching("fails", "user:text port:int?", r"failed (?<user>\S+)(?: port (?<port>\S+))?$"),
        matching("roots", "what:text:verb", r"(?<verb>\w+) root"),
    ];
    let log = b"{started}\nfailed ann port 22\r\n\nfailed root\n\xff\xfe\xfd\xfc\nfailed bo port x\n";
    let read = read_with("x.log", log, &specs, &ReadOptions::default());
    read.is(&["fails ann 22", "fails root null", "roots failed", "! 6 invalid port: expected an int"]);
    assert_eq!(read.skipped, 3);
    read_with("x", "", &[matching("a", "user:text", "(?<name>.)")], &ReadOptions::default())
        .fails("no group `(?<user>…)`");
    let lines = options(|it| it.format = "lines".parse().ok());
    read_with("x", "a,b\n{}\n", &[spec("line:text")], &lines).is(&["a,b", "{}"]);
    read_with("x", "a\n", &[spec("whole:text:Line#")], &lines).is(&["a"]);
    read_with("x", "", &[spec("n:int")], &lines).fails("needs `matching`");
}

#[test]
fn a_row_too_short_for_a_nameless_column_that_is_read_is_rejected() {
    read("x.csv", "a,\n1,2\n3\n", "a:int b:int?:")
        .is(&["1 2", "! 3 malformed: the header has 2 cells, and this row 1"]);
}

#[test]
fn columns_are_named_for_a_table_without_a_header() {
    let named = options(|it| it.columns = Some(["time", "", "Unit;Price"].map(str::to_owned).into()));
    let read_named = |name, text: &str| read_with(name, text, &[spec("time:time unit_price:float")], &named);
    let (first, second) = (format!("{T} 1.5"), format!("{T} 2.0"));
    let commas = read_named("x.csv", "\n2024-01-01,a,1.5\n2024-01-01,b\n2024-01-01,c,2");
    commas.is(&[&first, "! 3 malformed", &second]);
    assert_eq!(commas.origins[0].0, 2);
    read_named("x", "2024-01-01;a;1,5\n").is(&[&first]);
    read_named("x", "").is(&[]);
    // The same run may read these too.
    read_named("x.csv", "unit_price,time\n2,2024-01-01\n").is(&[&second]);
    read_named("x", "{\"unit_price\":2,\"time\":\"2024-01-01\"}\n").is(&[&second]);

    read_with("x.csv", "1,2,3\n", &[spec("n:int")], &named).fails("as given by `--columns`");
    read("x.csv", "1,2,3\n", "n:int").fails("name its columns with `--columns`");
    read_with("x.csv", "1\n", &[spec("n:int")], &options(|it| it.columns = Some(vec![" ".into()])))
        .fails("needs a name");
}

#[test]
fn a_time_is_joined_from_two_columns() {
    let mut joined = spec("time:time n:int");
    joined.fields[0].from = Some("date + Hour".to_owned());
    let read_joined = |text: &str| read_with("x.csv", text, &[joined.clone()], &ReadOptions::default());
    read_joined("hour,n,Date\n\"3:04 PM\",1,2024-01-31\n,2,2024-01-31\n,3,\n").is(&[
        "2024-01-31T15:04:00Z 1",
        "! 3 invalid time: \"2024-01-31\" has no time of day",
        "! 4 invalid time: it is empty",
    ]);
    read_joined("date + Hour,n\n2024-01-01,1\n").is(&[&format!("{T} 1")]);
    read_joined("date,n\n2024-01-01,1\n").fails("there is no column `Hour`");
    read_joined("date,hour,HOUR,n\n").fails("columns 2 and 3 could both be `Hour`");
    read("x.csv", "date,time\n2024-01-01,10:00\n", "time:time").is(&["! 2 invalid time: \"10:00\" has no date"]);
}
