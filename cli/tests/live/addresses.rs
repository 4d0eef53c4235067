//! Each kind of address, and time on live inputs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::support::service::free_port;
use crate::support::until;
use crate::*;

const TCP: &str = "tcp://127.0.0.1:0";

const TWO_INPUTS: &str = "
event Ping { time: time as unix_ms, key: int, n: int }
input pings: Ping
input idle: Ping
output seen = merge(pings, idle)
output quiet = pings | by .key | silence(300ms)
";

#[test]
fn a_timeout_fires_on_a_quiet_stream_beside_an_idle_one_and_what_it_passed_is_not_late() {
    let scratch = Scratch::new(TWO_INPUTS);
    let mut run = scratch.start(&format!("run p.flow -i pings={TCP} -i idle={TCP}"));
    let (mut stream, time) = (connect(&mut run, 0), now_ms());
    send(&mut stream, &[ping(time, 1)]);
    run.until(|run| run.out().contains("\"quiet\""));
    send(&mut stream, &[ping(time + 1, 2), ping(time, 3)]);
    run.until(|run| run.err().contains("is late by 1ms"));
    run.signal(libc::SIGTERM);
    let ran = run.end().exits(3).says("1 event came after the clock had moved on").says("tcp://127.0.0.1:0:3: ");
    assert_eq!(numbers(ran.out.lines().filter(|line| line.contains("\"seen\""))), [1, 2]);
}

#[test]
fn files_merge_with_an_address_and_a_table_is_read_first() {
    let program = "
event Ping { time: time as unix_ms, key: int, n: int }
event Name { key: int, name: text }
input pings: Ping
input names: Name
output named = lookup(pings, names, .key, .key)
";
    let Some(nats) = broker(Scheme::Nats, &[("in", 1)]) else { return };
    let names: String = (0..7).map(|key| format!("{key},name {key}\n")).collect();
    let scratch = Scratch::new(program).with("names.csv", &format!("key,name\n{names}"));
    let all = pings(0..3000);
    scratch.write("all.jsonl", text(&all));
    scratch.write("odd.jsonl", text(&Vec::from_iter(all.iter().skip(1).step_by(2).cloned())));
    nats.publish("in", 0, all.iter().step_by(2));
    let expected = scratch.tappet("run p.flow names=names.csv pings=all.jsonl").exits(0).out;
    let line = format!("run p.flow pings={}?until=end pings=odd.jsonl names=names.csv", nats.url("in"));
    scratch.tappet(&line).exits(0).prints(&expected);
    scratch.tappet(&format!("{line} --state state")).exits(0).prints(&expected);
    scratch
        .tappet(&format!("{line} --state state"))
        .exits(0)
        .says("already finished")
        .says("read 3,007 events")
        .prints("");
}

#[test]
fn a_backlog_in_partitions_merges_by_time_and_one_that_is_empty_holds_nothing_back() {
    let Some(kafka) = broker(Scheme::Kafka, &[("in", 4)]) else { return };
    let (scratch, all) = (Scratch::new(TOTALS), pings(0..9000));
    (0..3).for_each(|partition| kafka.publish("in", partition, all.iter().skip(partition).step_by(3)));
    let expected = from_file(&scratch, &all);
    let mut run = scratch.start(&format!("run p.flow {}", kafka.url("in")));
    run.until(|run| run.out().len() >= expected.len());
    run.signal(libc::SIGINT);
    run.end().exits(0).prints(&expected);
}

#[test]
fn a_partition_that_waits_for_a_pipe_is_paused_and_loses_nothing() {
    let Some(kafka) = broker(Scheme::Kafka, &[("in", 2)]) else { return };
    let program = "event Beat { time: time from \"t\" as unix_s }\ninput beats: Beat\n";
    let scratch = Scratch::new(&format!("{program}output counted = beats | tumbling(1d, {{ count: count() }})\n"));
    kafka.publish("in", 0, std::iter::repeat_n("{\"t\":9}", 200_000));
    let mut run =
        scratch.start(&format!("run p.flow - {}?until=end --state state --checkpoint-every 1h", kafka.url("in")));
    let length = |name: &String| scratch.path(&format!("state/{name}")).metadata().unwrap().len();
    let stored = || state_files(&scratch, "journal-").iter().map(length).sum::<u64>() / 32;
    run.until(|_| stored() > 1 << 17);
    run.feed("{\"t\":1}\n");
    let ran = run.end().exits(0);
    assert!(ran.out.ends_with("\"count\":200001}\n") && !ran.err.contains("after the clock"), "{ran:#?}");
}

#[test]
fn a_message_is_one_object_or_several_lines_and_a_bad_one_is_named_by_its_offset() {
    let Some(kafka) = broker(Scheme::Kafka, &[("in", 1)]) else { return };
    let scratch = Scratch::new(TOTALS);
    let pretty = ping(OLD, 1).replace(',', ",\n  ");
    kafka.publish("in", 0, [pretty, "{\"time\":".to_owned(), text(&pings(2..4)), String::new(), ping(OLD, 4)]);
    let ran = scratch.tappet(&format!("run p.flow {}?until=end", kafka.url("in"))).exits(3);
    assert_eq!(numbers(ran.says("/in[0]:1: ").says("/in[0]:4: field `time`").out.lines()), [1, 2, 3]);
}

#[test]
fn mqtt_is_read_and_written() {
    let Some(mqtt) = broker(Scheme::Mqtt, &[("out", 1)]) else { return };
    let (scratch, all) = (Scratch::new(TOTALS), pings(0..500));
    let line = format!("run p.flow {} -o {} -o out.jsonl --state state", mqtt.url("in"), mqtt.url("out"));
    let mut run = scratch.start(&line);
    // The session is made before the first checkpoint, and keeps what comes while no run is there.
    run.until(|_| !state_files(&scratch, "checkpoint-").is_empty());
    run.kill();
    mqtt.publish("in", 0, &all);
    let (expected, _run) = (from_file(&scratch, &all), scratch.start(&line));
    // Sinks are flushed in order, so the broker then has it all too.
    until(|| scratch.read("out.jsonl") == expected);
    assert_eq!(text(&mqtt.read("out")), expected);
}

#[test]
fn a_file_goes_to_a_socket_and_to_a_webhook_that_fails_at_first() {
    let (scratch, all) = (Scratch::new(TOTALS), pings(0..5));
    let expected = from_file(&scratch, &all);
    let [socket, hook] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [socket_at, hook_at] = [&socket, &hook].map(|listener| listener.local_addr().unwrap());
    let mut run = scratch.start(&format!("run p.flow whole.jsonl -o tcp://{socket_at} -o http://{hook_at}/sesame"));
    let reading = std::thread::spawn(move || std::io::read_to_string(socket.accept().unwrap().0).unwrap());
    let mut bodies = Vec::new();
    while bodies.len() <= all.len() {
        let mut request = BufReader::new(hook.accept().unwrap().0);
        let head: Vec<_> = request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let Some(length) = length else { continue };
        bodies.push(std::io::read_to_string(request.by_ref().take(length)).unwrap().trim_end().to_owned());
        let status = if bodies.len() == 1 { "503 Busy" } else { "200 OK" };
        write!(request.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
    }
    assert!(!run.end().exits(0).says("warning: http://").err.contains("sesame"));
    assert_eq!((text(&bodies[1..]), reading.join().unwrap()), (expected.clone(), expected));
}

#[test]
fn a_wrong_address_fails_before_an_output_is_replaced_and_shows_no_secret() {
    let (scratch, port) = (Scratch::new(TOTALS).with("out.jsonl", "kept").with("in.jsonl", ""), free_port());
    let nats = format!("nats://me:sesame@127.0.0.1:{port}");
    for (flags, status, words) in [
        (format!("-i {nats}/in"), 1, "/in: "),
        (format!("in.jsonl -o {nats}/out"), 1, "/out: "),
        (format!("-i {nats}/in?nonsense=sesame"), 2, "option"),
        (format!("-i wrong={nats}/in"), 2, "no input `wrong`"),
        (format!("-i http://127.0.0.1:{port}/sesame"), 2, "can only be an output"),
        (format!("-i {TCP} --rate 5"), 2, "`--rate` replays files"),
        (format!("-i {TCP} --input-format csv"), 2, "`--input-format` is for files"),
        (format!("-i {TCP} -o {nats}/out?writer=w"), 2, "read one `nats://` input"),
        (format!("in.jsonl --record {nats}/out"), 2, "not supported here"),
    ] {
        let ran = scratch.tappet(&format!("run p.flow -o out.jsonl {flags}")).exits(status).says(words);
        assert!(!ran.err.contains("sesame") && scratch.read("out.jsonl") == "kept", "{ran:#?}");
    }
    scratch.write("p.flow", TOTALS.replace(": Ping\n", ": Ping late any\n"));
    scratch.tappet(&format!("run p.flow {TCP}")).exits(2).says("cannot be live");
}
