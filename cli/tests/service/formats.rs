//! `send` reads as `run` does, and `watch` writes as it does.

use crate::support::Scratch;
use crate::{assert_same, hour};

const PRICES: &str = "\
event Price { time: time, name: text, price: float }
input prices: Price
output all = prices | filter(true)
";

#[test]
fn a_file_gives_the_same_events_in_batches_as_whole() {
    let rows = |row: &dyn Fn(String, usize) -> String| (0..60).map(|n| row(hour(n), n)).collect::<String>();
    let object = |time, n| format!("{{\n \"time\": \"{time}\",\n \"name\": \"é {n}\",\n \"price\": {n}.5\n}}");
    let array = (0..60).map(|n| object(hour(n), n)).collect::<Vec<_>>().join(",");
    let tsv = format!("\u{feff}time\tname\tprice\r\n{}", rows(&|time, n| format!("{time}\té\t{n}\r\n")));
    // Only the last row proves the decimal point, which a file with semicolons does not usually have.
    let points = rows(&|time, n| format!("{time};a;{}\n", if n == 59 { "1.5" } else { "1.250" }));
    let files: [(&str, Vec<u8>); 5] = [
        (
            "quoted.csv",
            format!("A title\n\ntime,name,price\n{}", rows(&|t, n| format!("{t},\"a,\n\"\"{n}\",{n}\n"))).into(),
        ),
        ("points.csv", format!("time;name;price\n{points}").into()),
        ("wide.tsv", tsv.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("array.json", format!("[{array}]").into()),
        ("wrapped.json", format!("{{\"count\": 60, \"data\": {{\"rows\": [{array}]}}}}").into()),
    ];
    let scratch = Scratch::new(PRICES);
    files.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
    scratch.tappet("run p.flow array.json -o packed.csv.gz").exits(0);
    let service = scratch.serve("");
    for name in files.iter().map(|(name, _)| *name).chain(["packed.csv.gz"]) {
        service.tappet("deploy p.flow").exits(0);
        service.tappet(&format!("send {name} --to prices --batch-bytes 400")).exits(0).says("sent 60 records");
        assert_same(&service.outputs("p"), &scratch.expected(name));
        service.tappet("program remove p").exits(0);
    }
}

#[test]
fn log_lines_are_read_by_the_input_s_pattern() {
    let program =
        PRICES.replace("prices: Price", r#"prices: Price matching "(?<time>[^ ]+) (?<name>[a-z]+) (?<price>[0-9]+)""#);
    let log: String = (0..40).map(|n| format!("{} tea {n}\n", hour(n))).collect();
    let scratch = Scratch::new(&program).with("in.log", &log);
    let service = scratch.deployed("");
    service.tappet("send in.log --to prices --batch-bytes 300").exits(0);
    assert_eq!(service.outputs("p"), scratch.expected("in.log"));
}

#[test]
fn watch_writes_each_format_as_run_does() {
    let program = "\
        event Part { size: float, wait: duration }\n\
        event Thing { time: time, name: text, stream: int?, part: Part?, tags: list<text>, counts: map<text, int> }\n\
        input things: Thing\n\
        output all = things | filter(true)\n\
        output names = things | map({ name: .name, less: -1 })\n";
    let things = format!(
        "{{\"time\":\"{}\",\"name\":\"=a,\\n\\\"b\",\"stream\":7,\"part\":{{\"size\":0.30000000000000004,\"wait\":\"90s\"}},\
         \"tags\":[\"x\"],\"counts\":{{\"k\":1}}}}\n{{\"time\":\"{}\",\"name\":\"\",\"tags\":[],\"counts\":{{}}}}\n",
        hour(0),
        hour(1)
    );
    let scratch = Scratch::new(program).with("in.jsonl", &things);
    let service = scratch.deployed("");
    service.tappet("send in.jsonl --to things").exits(0);
    for format in ["jsonl", "json", "csv", "tsv", "lines", "table"] {
        let (all, one) = (format!("--output-format {format}"), format!("--output-format {format} --output all"));
        service
            .tappet(&format!("watch p --from-start --limit 4 {all}"))
            .prints(&scratch.expected(&format!("in.jsonl {all}")));
        let alone = scratch.expected(&format!("in.jsonl {one}=-"));
        let alone = if format == "jsonl" { alone.replace("\"stream\"", "\"stream_\"") } else { alone };
        service.tappet(&format!("watch p --no-follow {one}")).prints(&alone);
    }
}

#[test]
fn watch_begins_a_new_table_when_a_replacement_changes_the_fields() {
    let scratch = Scratch::new(PRICES).with("next.flow", &PRICES.replace("filter(true)", "map({ what: .name })"));
    let service = scratch.deployed("");
    let mut watcher = service.start("watch p --from-start --limit 2 --output-format csv");
    let send = |n| service.piped("send --to prices", &format!("time,name,price\n{},tea,2\n", hour(n))).exits(0);
    send(0);
    watcher.until(|watcher| watcher.out().contains("tea"));
    service.tappet("deploy next.flow --name p").exits(0);
    send(1);
    watcher.end().exits(0).prints(&format!("time,name,price\n{},tea,2.0\ntime,what\n{},tea\n", hour(0), hour(1)));
    service.tappet("watch p --no-follow --output-format csv").exits(1).says("another version");
}
