//! Posts in, and feeds, states and figures out.

use std::thread;

use tappet::internal::connectors::{DecimalMark, InputFormat};
use tappet_service::{Deployment, Error, Feed, Post, Start, block_on};

use crate::support::*;

#[test]
fn programs_on_one_stream_write_what_a_run_of_the_file_does() {
    let (served, both) = (Served::new(), format!("{TOTALS}\n{RECENT}"));
    let (client, programs) = (served.client(), [("all", ALL), ("totals", TOTALS), ("both", &both)]);
    programs.iter().for_each(|(name, body)| _ = client.put(name, body));
    [0..1, 1..3, 3..400, 400..20_000].into_iter().for_each(|range| _ = client.send(&trades(range)));
    for (name, body) in programs {
        assert!(client.outputs(name) == run_file(body, &trades(0..20_000)), "{name}");
    }
    let recent = client.lines("both", Feed::Outputs, Some("recent"), Start::After(39_990));
    assert_eq!(Vec::from_iter(recent.iter().map(|(id, _)| *id)), [39_992, 39_994, 39_996, 39_998, 40_000]);
    assert!(run_file(RECENT, &trades(0..20_000)).lines().skip(19_995).eq(recent.iter().map(|(_, line)| line)));
}

#[test]
fn each_program_reads_a_stream_by_its_own_declaration() {
    let served = Served::new();
    let client = served.client();
    client.put("all", ALL);
    let source = "event Tick { time: time, price: text }\ninput trades: Tick\noutput prices = trades".to_owned();
    client.deploy("texts", &Deployment { source, ..Deployment::default() }).unwrap();
    let position = client.send("time,symbol,price\n2024-01-01T00:00:00Z,A,7\n2024-01-01T00:00:01Z,A,dear\n");
    assert_eq!(client.outputs("all"), trade(0, "A", 7));
    assert_says(client.outputs("texts"), r#""price":"dear""#);
    let place = format!(r#"{{"file":"trades@{position}","line":3,"kind":"invalid","stream":"trades","field":"price""#);
    assert!(client.text("all", Feed::Rejects).starts_with(&place));
    assert_eq!(client.text("texts", Feed::Rejects), "");
}

#[test]
fn a_post_is_read_in_the_format_that_it_states_also_by_a_replay() {
    let mut served = Served::new();
    let source = "event Sale { time: time, price: float }\ninput sales: Sale\noutput all = sales".to_owned();
    served.client().deploy("all", &Deployment { source, ..Deployment::default() }).unwrap();
    let posts = [
        (InputFormat::Json, None, r#"[{"time":"2024-01-01T00:00:00Z","price":1.5}]"#),
        (InputFormat::Tsv, Some(DecimalMark::Comma), "time\tprice\n2024-01-01T00:00:01Z\t1.500\n"),
    ];
    for (format, decimal, text) in posts {
        let post =
            Post { stream: "sales".into(), format: Some(format), decimal, bytes: text.into(), ..Post::default() };
        block_on(served.client().post(post).unwrap().durable()).unwrap();
    }
    let expected =
        "{\"time\":\"2024-01-01T00:00:00Z\",\"price\":1.5}\n{\"time\":\"2024-01-01T00:00:01Z\",\"price\":1500.0}\n";
    assert_eq!([served.client().outputs("all"), served.crash().outputs("all")], [expected; 2]);
}

#[test]
fn a_post_that_cannot_be_read_at_all_is_one_reject() {
    let served = Served::new();
    let client = served.client();
    client.put("all", ALL);
    let posts: [(&'static [u8], &str); 3] = [
        (b"\x1f\x8b\x08\x00", r#"read: it is compressed"#),
        (b"PK\x03\x04", "read: it is a zip archive"),
        (b"title\ntime,symbol\n2024-01-01T00:00:00Z,A\n", r#""line":2,"kind":"malformed""#),
    ];
    for (index, (bytes, words)) in posts.into_iter().enumerate() {
        let post = Post { stream: "trades".into(), bytes: bytes.into(), ..Post::default() };
        block_on(client.post(post).unwrap().durable()).unwrap();
        let rejects = client.lines("all", Feed::Rejects, None, Start::After(index as u64));
        assert_eq!(rejects.len(), 1);
        assert_says(&rejects[0].1, words);
    }
    client.send("");
    client.send(&trades(0..2));
    assert_eq!(client.outputs("all"), trades(0..2));
}

#[test]
fn a_stream_that_no_program_reads_takes_nothing() {
    let served = Served::new();
    let client = served.client();
    assert!(matches!(refusal(client.offer("trades", "", None)), Error::NotFound(_)));
    client.put("all", ALL);
    client.offer("trades", &trades(0..1), Some("first")).unwrap();
    client.remove("all").unwrap();
    assert_says(refusal(client.offer("trades", "", None)), "no program reads a stream `trades`");
    assert!(client.offer("trades", &trades(0..1), Some("first")).unwrap().duplicate);
}

#[test]
fn a_key_counts_once_across_threads_crashes_and_restarts() {
    let mut served = Served::new();
    let (client, text) = (served.client(), trades(0..3));
    client.put("all", ALL);
    let receipts = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| client.offer("trades", &text, Some("one")).unwrap()))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(receipts.iter().filter(|receipt| !receipt.duplicate).count(), 1);
    for next in [Served::crash, Served::restart] {
        let client = next(&mut served);
        let again = client.offer("trades", &text, Some("one")).unwrap();
        assert_eq!((again.duplicate, again.position), (true, receipts[0].position));
        assert!(matches!(refusal(client.offer("trades", &trades(3..4), Some("one"))), Error::Conflict(_)));
        assert_eq!((client.outputs("all"), client.text("all", Feed::Rejects)), (text.clone(), String::new()));
    }
}

#[test]
fn a_follower_waits_for_lines_and_hears_why_there_are_no_more() {
    let mut served = Served::new();
    let client = served.client();
    client.put("all", ALL);
    client.put("other", ALL);
    client.send(&trades(0..2));
    client.settle();
    let [mut removed, mut stopped] =
        ["all", "other"].map(|it| client.follow(it, Feed::Outputs, None, Start::Next).unwrap());
    assert!(matches!(refusal(client.follow("all", Feed::Outputs, None, Start::After(3))), Error::Invalid(_)));
    assert_says(
        refusal(client.follow("all", Feed::Outputs, Some("some"), Start::Next)),
        "no output `some`; it has all",
    );
    thread::scope(|scope| {
        let waiting = scope.spawn(|| block_on(stopped.next()).unwrap());
        client.send(&trades(2..3));
        assert_eq!(waiting.join().unwrap().text(), trades(2..3).as_bytes());
    });

    client.remove("all").unwrap();
    client.put("all", ALL);
    client.send(&trades(3..4));
    assert_eq!(client.lines("all", Feed::Outputs, None, Start::Oldest), [(4, trades(3..4).trim_end().to_owned())]);
    assert_eq!(block_on(removed.next()).unwrap().text(), trades(2..3).as_bytes());
    assert_says(refusal(block_on(removed.next())), "the program has been removed");

    served.stop();
    assert_eq!(block_on(stopped.next()).unwrap().text(), trades(3..4).as_bytes());
    assert!(matches!(refusal(block_on(stopped.next())), Error::Stopped));
    assert!(matches!(refusal(client.offer("trades", "", None)), Error::Stopped));
    assert!(matches!(refusal(client.key_state("all", "", None)), Error::Stopped));
    assert!(matches!(refusal(client.deploy("all", &program(ALL))), Error::Stopped));
}

#[test]
fn one_output_can_be_followed_while_others_come_and_go() {
    let served = Served::new();
    let client = served.client();
    let versions =
        [ALL.to_owned(), format!("output all_but = trades\n{ALL}"), "output some = trades".to_owned(), ALL.to_owned()];
    for (at, body) in (0..).zip(&versions) {
        client.put("job", body);
        client.send(&trades(at..at + 1));
    }
    let expected = [(1, 0), (3, 1), (5, 3)].map(|(id, at)| (id, trades(at..at + 1).trim_end().to_owned()));
    assert_eq!(client.lines("job", Feed::Outputs, Some("all"), Start::Oldest), expected);
}

#[test]
fn a_key_shows_its_state_variables_and_timers() {
    let served = Served::new();
    let client = served.client();
    let body = "machine Watch(trade: Trade) {
  var peak = 0
  state Calm { on trade -> Hot { peak = trade.price } }
  state Hot { after 1d -> done { emit { peak } } }
}
output single = trades | by .symbol | Watch()
output pairs = trades | by { .symbol, .price } | Watch()";
    client.put("job", body);
    client.send(&trade(0, "12", 7));
    let look = |key, machine| client.key_state("job", key, machine).map(|found| serde_json::to_value(found).unwrap());
    let found = look("12", None).unwrap();
    assert_eq!((found.as_array().unwrap().len(), &found[0]["state"]), (1, &"Hot".into()));
    let shown = ["key", "vars", "timers"].map(|field| found[0][field].to_string());
    assert_eq!(shown, [r#"{"symbol":"12"}"#, r#"{"peak":7}"#, r#"["2024-01-02T00:00:00Z"]"#]);
    for key in [r#""12""#, r#"{"symbol":"12"}"#] {
        assert_eq!(look(key, found[0]["machine"].as_str()).unwrap(), found);
    }
    assert_eq!(look(r#"{"price":7,"symbol":"12"}"#, None).unwrap()[0]["key"]["price"], 7);
    assert_eq!(look("13", None).unwrap().to_string(), "[]");
    assert_says(refusal(look(r#"{"ticker":"12"}"#, None)), "the key fits no machine");
    assert!(matches!(refusal(look("12", Some("nothing"))), Error::NotFound(_)));
}

#[test]
fn the_status_counts_events_rejects_and_keys() {
    let served = Served::new();
    let client = served.client();
    client.put("totals", TOTALS);
    let text = format!("{}junk\n{}{}", trades(1..100), trade(0, "S0", 1), trade(100, "hot", 1).repeat(20_000));
    client.send(&text);
    client.settle();
    assert_eq!(client.status_of("totals").now.as_deref(), Some("2024-01-01T00:00:00.100Z"));
    until(|| client.status_of("totals").stages.get(1).is_some_and(|stage| stage.events == 20_099));
    let (status, program) = (client.status(), client.status_of("totals"));
    assert_eq!((status.streams[0].posts, status.streams[0].bytes, status.lag_bytes), (1, text.len() as u64, 0));
    assert_eq!((program.events, program.outputs, program.keys), (20_099, 20_099, 8));
    assert_eq!(Vec::from_iter(program.rejects), [("late".to_owned(), 1), ("malformed".to_owned(), 1)]);
    assert!(program.state_bytes > 0 && program.latency.is_some() && program.stages[1].latency.is_some());
    assert_eq!(program.stages[1].hot_keys[0].key, r#"{"symbol":"hot"}"#);
    until(|| client.status_of("totals").events_per_second == 0.0);
}
