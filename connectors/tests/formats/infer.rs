use tappet_connectors::{ReadOptions, infer};

use crate::support::*;

fn inferred(name: &str, sample: &str) -> String {
    infer(file(name, sample), &ReadOptions::default()).unwrap_or_else(|error| error.0)
}

#[track_caller]
fn check(name: &str, sample: &str, parts: &[&str]) {
    let text = inferred(name, sample);
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_spreadsheet_gives_names_types_and_the_order_of_its_dates() {
    let sample = "Sales report;;;;;;;\n\nOrder ID;Created At;Price (€);if;2nd;Zip;Paid;Note {x}\n\
                  1;03/04/2024 10:00;1.234,5;a;n/a;01234;yes;\n2;13/04/2024 09:00;2;b;7;99999;no;\n";
    let expected = r#"event SalesOrder {
  time: time from "Created At" as "%d/%m/%Y %H:%M",
  order_id: int from "Order ID",
  price: float from "Price (€)",
  field_if: text from "if",
  field_2nd: int? from "2nd",
  zip: text from "Zip",
  paid: bool from "Paid",
  note_x: text? from "Note \{x\}",  # the sample has no value for it
}

# The times have no offset, so they are UTC unless you add `zone "Area/City"`.
input sales_orders: SalesOrder
"#;
    assert_eq!(inferred("exports/Sales Orders.csv", sample), expected);
}

#[test]
fn a_document_is_flattened_and_sorted_if_it_is_newest_first() {
    let sample = r#"{"meta":{"n":2},"features":[
{"p":{"time":1704067260000,"id":"b","felt":null,"odd":1},"at":[1,2.5],"id":2,"items":[{"sku":"x","n":1},{"sku":"y"}]},
{"p":{"time":1704067200000,"id":"a","felt":3,"odd":[1]},"at":[],"id":1,"a.b":true}]}"#;
    let expected = r#"event Quake {
  time: time from "p.time",
  p_id: text from "p.id",
  felt: int? from "p.felt",
  at: list<float>,
  id: int,
  items: list<{ sku: text, n: int? }>?,
  a_b: bool? from "a.b",
  # "p.odd" is left out: its values have no one type.
}

input quakes: Quake late any
"#;
    assert_eq!(inferred("quakes.json", sample), expected);
}

#[test]
fn late_covers_the_samples_disorder() {
    let sample: String = [0, 60, 40, 61, 62].map(|second| format!("{{\"ts\":{}}}\n", 1_704_067_200 + second)).concat();
    check("stdin", &sample, &["time: time from \"ts\",", "input events: Event late 30s\n"]);
}

#[test]
fn what_had_to_be_assumed_is_said() {
    check(
        "x.csv",
        "day,n\n01/03/2024,1\n02/03/2024,2\n",
        &["as \"%d/%m/%Y\",  # AMBIGUOUS: the sample also fits `as \"%m/%d/%Y\"`"],
    );
    check("x.csv", "time,n\n0.5,1\n1.5,2\n", &["time: time as unix_s,  # ASSUMED"]);
    check("x.csv", "at,time\n2024-01-01 10:00,0.5\n", &["time: time from \"at\",", "time_2: float from \"time\","]);
    check("x.csv", "Date,Lap\n2024-01-01,1:30\n", &["# ASSUMED: `time` is only the date", "`from \"Date + Lap\"`"]);
    check("x.csv", "date,n\n20240101,1\n20240102,2\n", &["time: time from \"date\" as \"%Y%m%d\","]);
    check("x.csv", "when,n\nJan  5 10:00:00,1\n", &["# ASSUMED: the times have no year", " year 2"]);
    check("x.csv", "id,phone\n1704067200,+4712345678\n", &["id: int,", "phone: text,", "# No field holds a time"]);
    check(
        "x.csv",
        "time,n\n2024-01-01,1\n2024-01-02,2\nTotal,3.0\n",
        &["n: int,", "# One record is rejected", "x.csv:4"],
    );
}

#[test]
fn records_that_name_their_stream_give_an_input_each() {
    let sample =
        format!("{{\"stream\":\"orders\",\"time\":\"{T}\",\"id\":1}}\n{{\"stream\":\"replies\",\"time\":\"{T}\"}}\n");
    check("x.jsonl", &sample, &["event Order {\n  time: time,\n  id: int,\n}", "input replies: Reply\n"]);
}

#[test]
fn a_sample_without_fields_is_an_error() {
    check("x.log", "host sshd: up\nhost cron: ran\n", &["x.log: it has no header", "matching"]);
    check("x.csv", "2024-01-01,1,2\n2024-01-02,3,4\n", &["it has no header", "`--columns`"]);
    check("x.csv", "", &["x.csv: it is empty"]);
    check("x.json", "[]", &["no records"]);
}

#[test]
fn a_date_and_a_time_of_day_are_joined() {
    let text = inferred("x.csv", "Date,n,Time\n03/04/2024,1,10:00:05\n13/04/2024,2,09:00:00\n");
    let expected = "event X {\n  time: time from \"Date + Time\" as \"%d/%m/%Y %H:%M:%S\",\n  n: int,\n}\n";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_table_without_a_header_takes_the_given_names() {
    let named = options(|it| it.columns = Some(vec!["at".into(), "price".into()]));
    let text = infer(file("x.csv", "2024-01-01T00:00:00Z;1,5\n2024-01-02T00:00:00Z;2\n"), &named).unwrap();
    assert!(text.contains("`--columns`.\n\nevent X {\n  time: time from \"at\",\n  price: float,\n}"), "{text}");
}

#[test]
fn the_usual_logs_get_a_matching() {
    let has = |sample: &str, fields: &str, parts: &[&str]| {
        let event = format!("event X {{\n  {},\n}}", fields.replace(", ", ",\n  "));
        check("x.log", sample, &[&[&event[..], "\n  matching '^"], parts].concat());
        assert!(!inferred("x.log", sample).contains("rejected"), "{sample}");
    };
    has(
        "Mar  7 13:06:56 gate sshd[7]: up, at last\r\nMar  7 13:06:57 gate cron: ran\r\n",
        "time: time, host: text, process: text, pid: int?, message: text",
        &[" year 2"],
    );
    has(
        "2024-01-31 15:04:05,250 ERROR main: failed\nexpected a, got b\n2024-01-31 15:04:06,000 [INFO] main: done\n",
        "time: time, level: text, message: text",
        &["skipped: 1 of"],
    );
    has(
        "192.0.2.1 - ann [31/Jan/2024:15:04:05 -0700] \"GET / HTTP/1.1\" 200 17\n\
         192.0.2.2 - - [31/Jan/2024:15:04:06 -0700] \"GET /a HTTP/1.1\" 304 - \"-\" \"curl\"\n",
        "time: time, address: text, request: text, status: int, bytes: int?",
        &[],
    );
    has("[Wed Jan 31 15:04:05 2024] started\n", "time: time, message: text", &[]);
    has("2024-01-31 15:04:05 +0100 started\n", "time: time, message: text", &["|UTC))"]);
}

#[test]
fn a_name_that_the_language_would_refuse_for_its_length_is_cut() {
    let (long, cut) = ("é".repeat(300), "é".repeat(100));
    let (first, second) = (format!("  {cut}: int from \"{long}a\","), format!("  {cut}_2: int from \"{long}b\","));
    check("x.jsonl", &format!("{{\"{long}a\":1,\"{long}b\":2}}\n"), &[&first, &second]);
}

#[test]
fn an_object_under_a_long_path_is_not_flattened() {
    let sample = format!("{{\"n\":1,\"{}\":{{\"a\":1,\"b\":2}}}}\n", "x".repeat(600));
    check("x.jsonl", &sample, &["n: int,\n  # \"xxx", "is left out: its path is too long."]);
}
