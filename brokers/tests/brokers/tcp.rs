use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread::JoinHandle;

use tappet_brokers::Kind;
use tappet_brokers::testing::{Certificates, free_port};

use crate::*;

fn listen(options: &str) -> Inlet {
    Inlet::open(&format!("tcp://:0?{options}").parse().unwrap(), None).unwrap()
}

fn connect(inlet: &Inlet, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(inlet.local_address().unwrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

fn rest_of(mut socket: impl Read) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn many_senders_lines_stay_whole_and_in_order_past_the_limit_on_connections() {
    let mut inlet = listen("connections=3");
    let port = inlet.local_address().unwrap();
    let line = |sender: usize, number: usize| format!("{sender} {number} {}", "x".repeat(number % 50));
    let texts = std::thread::scope(|threads| {
        for sender in 0..8 {
            threads.spawn(move || {
                let (mut socket, text) =
                    (TcpStream::connect(port).unwrap(), (0..10_000).map(|n| line(sender, n) + "\r\n"));
                text.collect::<String>()
                    .as_bytes()
                    .chunks(997 * (sender + 1))
                    .for_each(|part| socket.write_all(part).unwrap());
            });
        }
        take(&mut inlet, 80_000)
    });
    for sender in 0..8 {
        let own = texts.iter().filter(|text| text.starts_with(&sender.to_string())).cloned();
        assert!(own.eq((0..10_000).map(|number| line(sender, number))));
    }
}

#[test]
fn an_overlong_line_is_marked_and_the_rest_are_kept() {
    for length in [1_001, 300_000] {
        let mut inlet = listen("line-bytes=1000&until=end");
        // A port check is not a sender.
        drop(connect(&inlet, ""));
        let mut socket = connect(&inlet, "");
        let writer =
            std::thread::spawn(move || write!(socket, "{}\n{}\n\nlast", "a".repeat(1_000), "b".repeat(length)));
        let mut seen = Vec::new();
        receive_until(&mut inlet, |batch, _| {
            seen.extend(
                batch.partitions[0]
                    .messages
                    .iter()
                    .map(|message| (message.offset, message.kind, message.payload.len())),
            );
            batch.ended
        });
        writer.join().unwrap().unwrap();
        assert_eq!(seen, [(1, Kind::Data, 1_000), (2, Kind::TooLong, 256), (3, Kind::Data, 0), (4, Kind::Data, 4)]);
    }
}

#[test]
fn a_sender_hears_only_of_what_was_acknowledged() {
    let mut inlet = listen("");
    let mut socket = connect(&inlet, "{\"tappet\": {\"ack\": true}}\na\nb\n");
    assert_eq!(take(&mut inlet, 2), ["a", "b"]);
    let stored = inlet.position().clone();
    socket.write_all(b"c\ncut sho").unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(take(&mut inlet, 1), ["c"]);
    inlet.acknowledge(&stored).unwrap();
    assert!(inlet.receive(WAIT).unwrap().is_empty());
    drop(inlet);
    assert_eq!(rest_of(socket), "{\"acknowledged\":0}\n{\"acknowledged\":2}\n");
}

#[test]
fn strangers_are_told_why_they_are_turned_away() {
    let (mut keyed, mut open) = (listen("key=hunter2"), listen(""));
    log();
    for first_line in ["{\"n\":1}", "{\"tappet\":{\"key\":\"hunter3\"}}", "{\"tappet\":{}}", &"x".repeat(10_000)] {
        assert!(rest_of(connect(&keyed, &format!("{first_line}\nstranger\n"))).contains("with the right key"));
    }
    assert!(rest_of(connect(&open, "{\"tappet\":{\"ack\":\"hunter4\"}}\n")).contains("a greeting can have"));
    assert!(rest_of(connect(&open, "POST / HTTP/1.1\r\nHost: x\r\n\r\nstranger\n")).contains("not HTTP"));
    for inlet in [&mut keyed, &mut open] {
        let _socket = connect(inlet, "{\"tappet\":{\"key\":\"hunter2\"}}\nfriend\n");
        assert_eq!(take(inlet, 1), ["friend"]);
    }
    until(|| log().contains("is closed: this port takes plain lines"));
    assert!(!log().contains("hunter"));
}

#[test]
fn an_outlet_resends_over_tls_what_a_listener_did_not_acknowledge() {
    let (tls, stranger, port) = (Certificates::generate(), Certificates::generate(), free_port());
    let address = |options: String| format!("tcp://localhost:{port}?{options}").parse::<Address>().unwrap();
    let right = address(format!("key=hunter2&{}", tls.options()));
    let mut inlet = Inlet::open(&right, None).unwrap();
    assert_fails(outlet(&address(format!("key=hunter3&{}", tls.options())), None).connect(), "the right key");
    assert_fails(outlet(&address(format!("key=hunter2&{}", stranger.options())), None).connect(), "certificate");
    assert_fails(outlet(&address(format!("key=hunter2&ca={}", tls.ca)), None).connect(), "");

    let mut outlet = outlet(&right, None);
    let sender = std::thread::spawn(move || [0..100, 100..200].map(|numbers| send(&mut outlet, numbers)));
    assert_eq!(take(&mut inlet, 100), events(0..100));
    acknowledge(&mut inlet);
    let stored = inlet.position().clone();
    take(&mut inlet, 100);
    drop(inlet);
    let mut inlet = Inlet::open(&right, Some(&stored)).unwrap();
    assert_eq!(take(&mut inlet, 100), events(100..200));
    acknowledge(&mut inlet);
    sender.join().unwrap();
}

#[test]
fn a_plain_receiver_gets_lines_with_ids_and_is_reconnected_to() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut outlet = outlet(&format!("tcp://{}?id-field=id", listener.local_addr().unwrap()).parse().unwrap(), None);
    outlet.send(7, b"{ }").unwrap();
    assert_fails(outlet.send(7, b"{}"), "was sent after");
    assert_fails(outlet.send(8, b"a,b"), "needs JSON objects");
    outlet.flush().unwrap();
    assert_eq!(BufReader::new(listener.accept().unwrap().0).lines().next().unwrap().unwrap(), r#"{ "id":"w-7"}"#);

    let mut number = 8;
    until(|| {
        number += 1;
        send(&mut outlet, number..number + 1);
        outlet.health().outages() == 1
    });
    let receiver = std::thread::spawn(move || rest_of(listener.accept().unwrap().0));
    outlet.close().unwrap();
    assert_eq!(receiver.join().unwrap(), format!("{{\"n\":{number},\"id\":\"w-{number}\"}}\n"));
}

/// More than the sockets' buffers hold.
const FLOOD_BYTES: usize = 16 << 20;

/// An outlet, and a thread that takes its connection.
fn received_by<T: Send + 'static>(options: &str, receive: fn(TcpStream) -> T) -> (Outlet, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let outlet = outlet(&format!("tcp://{}?{options}", listener.local_addr().unwrap()).parse().unwrap(), None);
    let receiver = std::thread::spawn(move || {
        let socket = listener.accept().unwrap().0;
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        receive(socket)
    });
    (outlet, receiver)
}

#[test]
fn a_receiver_that_answers_each_line_gets_them_all() {
    for (options, greetings) in [("", 0), ("ack=true", 1)] {
        let (mut outlet, receiver) = received_by(options, |socket| {
            let answer = |(count, line): (usize, std::io::Result<String>)| {
                let reply = format!("{{\"acknowledged\":{count}}}{}\n", " ".repeat(2 * line.unwrap().len()));
                (&socket).write_all(reply.as_bytes()).unwrap();
            };
            BufReader::new(&socket).lines().enumerate().map(answer).fold(0, |count, ()| count + 1)
        });
        let lines = vec!["x".repeat(1 << 10); FLOOD_BYTES >> 10].join("\n");
        outlet.send(0, lines.as_bytes()).unwrap();
        outlet.close().unwrap();
        assert_eq!(receiver.join().unwrap(), (FLOOD_BYTES >> 10) + greetings);
    }
}

#[test]
fn a_plain_receiver_is_heard_out_while_there_is_nothing_to_send() {
    let (mut outlet, receiver) = received_by("", |mut socket| {
        socket.write_all(&vec![b'x'; FLOOD_BYTES]).unwrap();
        BufReader::new(socket).lines().next().unwrap().unwrap()
    });
    send(&mut outlet, 0..1);
    assert_eq!([receiver.join().unwrap()], *events(0..1));
}

#[test]
fn a_plain_receiver_that_leaves_the_last_lines_unread_is_warned_of() {
    let (mut outlet, receiver) = received_by("", |socket| {
        socket.peek(&mut [0]).unwrap();
        socket
    });
    log();
    send(&mut outlet, 0..1);
    let address = receiver.join().unwrap().local_addr().unwrap();
    outlet.close().unwrap();
    assert!(log().contains(&format!("{address}: the receiver did not close in turn")));
}

#[test]
fn a_first_line_that_is_an_array_is_no_greeting() {
    let mut inlet = listen("");
    for line in ["[{}]", r#"[{"n":1}]"#] {
        let _socket = connect(&inlet, &format!("{line}\n"));
        assert_eq!(take(&mut inlet, 1), [line]);
    }
}

#[test]
fn the_end_waits_for_a_sender_that_has_only_connected() {
    let mut inlet = listen("until=end");
    let mut slow = connect(&inlet, "");
    drop(connect(&inlet, "first\n"));
    assert_eq!(take(&mut inlet, 1), ["first"]);
    assert!(!inlet.receive(Duration::from_millis(200)).unwrap().ended);
    slow.write_all(b"second\n").unwrap();
    drop(slow);
    assert_eq!(receive_until(&mut inlet, |batch, _| batch.ended), ["second"]);
}
