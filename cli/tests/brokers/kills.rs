//! The service is killed again and again while events flow, and its broker is restarted too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, mpsc};

use tappet_brokers::{Outlet, Stop, Writer};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::Scratch;
use crate::support::service::free_port;
use crate::*;

const KILLS: u64 = 20;
const EVENTS_PER_LIFE: u64 = 900;
/// The last life is not cut short.
const EVENTS: u64 = (KILLS + 1) * EVENTS_PER_LIFE;
const USERS: u64 = 30;

/// A count shows an event that was lost or doubled on the way in, and arrival stamps a replay that differs.
const PROGRAM: &str = "
event Order { user: int, n: int }
input orders: Order

machine Count(order: Order) {
  var seen = 0
  state Counting {
    on order {
      seen += 1
      emit { user: order.user, n: order.n, seen: seen }
    }
  }
}

output counted = orders | by .user | Count()
";

/// A life's events for a third of the users.
fn orders(life: u64, third: u64) -> impl Iterator<Item = String> {
    let numbers = life * EVENTS_PER_LIFE..(life + 1) * EVENTS_PER_LIFE;
    numbers.filter(move |n| n % 3 == third).map(|n| format!(r#"{{"user":{},"n":{n}}}"#, n % USERS))
}

struct Outcome {
    /// What reached the output, in the order of arrival.
    arrived: Vec<String>,
    /// What the service says it has made.
    made: Vec<String>,
}

/// `publish` sends a third of a life's events, and returns when they are acknowledged.
fn survive(
    input: &str,
    output: &str,
    observed: &str,
    broker: Option<&Broker>,
    mut publish: impl FnMut(u64, u64) + Send,
) -> Outcome {
    let (scratch, mut observer) = (Scratch::new(PROGRAM), Observer::new(observed));
    let mut service = scratch.serve(&format!("--input orders={input} --output p={output} --checkpoint-every 300ms"));
    deploy(&service);
    service.process.until(|process| !input.starts_with("mqtt") || process.err().contains("connected"));
    let (mut seen, mut counted) = (BTreeSet::new(), 0);
    let mut distinct = |lines: &[String]| {
        seen.extend(lines[std::mem::replace(&mut counted, lines.len())..].iter().map(|line| number(line, "n")));
        seen.len() as u64
    };
    // The test's own publisher is not what is tested, so the broker stays up for it.
    let broker_is_up = &Mutex::new(());
    std::thread::scope(|threads| {
        let (begin, lives) = mpsc::channel();
        threads.spawn(move || {
            for (life, third) in lives.into_iter().flat_map(|life| (0..3).map(move |third| (life, third))) {
                let _up = broker_is_up.lock().unwrap();
                publish(life, third);
            }
        });
        begin.send(0).unwrap();
        for life in 0..KILLS {
            let chance = xxh3_64(&life.to_le_bytes());
            observer
                .until(&mut service, |lines| distinct(lines) > life * EVENTS_PER_LIFE + chance % (EVENTS_PER_LIFE / 2));
            begin.send(life + 1).unwrap();
            if let Some(broker) = broker.filter(|_| life % 7 == 3) {
                let _down = broker_is_up.lock().unwrap();
                broker.restart();
            }
            std::thread::sleep(Duration::from_millis(chance % 40));
            service.restart();
        }
        observer.until(&mut service, |lines| distinct(lines) == EVENTS);
    });
    let made = watched(&service, "");
    assert_eq!(watched(&service, "--rejects"), [""; 0]);
    let last = number(made.last().unwrap(), "n");
    observer.until(&mut service, |lines| lines.iter().any(|line| number(line, "n") == last));
    service.stop().exits(0);
    Outcome { arrived: observer.lines, made }
}

fn through_broker(broker: &Broker, partitions: u64, output_options: &str) -> Outcome {
    let publish = |life, third| broker.publish("in", (third % partitions) as usize, orders(life, third));
    let output = broker.url("out");
    survive(&broker.url("in"), &format!("{output}?{output_options}"), &output, Some(broker), publish)
}

fn assert_exactly_once(mut stored: Vec<String>, mut made: Vec<String>) {
    // The sort is stable, so each user's outputs stay in the order in which they were stored.
    for lines in [&mut stored, &mut made] {
        lines.sort_by_cached_key(|line| number(line, "user"));
    }
    let counts: Vec<_> = stored.iter().map(|line| (number(line, "n"), number(line, "seen"))).collect();
    let expected = (0..USERS).flat_map(|user| (0..EVENTS / USERS).map(move |count| (count * USERS + user, count + 1)));
    assert_eq!(counts.len() as u64, EVENTS);
    assert_eq!(counts.into_iter().zip(expected).find(|(count, expected)| count != expected), None);
    assert!(stored == made);
}

/// Every event is there, since `survive` waits for that. Dropping repeated ids must leave just what the service made.
fn assert_at_least_once(Outcome { arrived, made }: Outcome) {
    let mut by_id = BTreeMap::new();
    for line in &arrived {
        let id: usize = field(line, "id").as_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
        assert!(by_id.insert(id, line).is_none_or(|earlier| earlier == line), "{line} changed");
    }
    assert!(by_id.keys().copied().eq(1..=by_id.len()) && by_id.len() as u64 >= EVENTS);
    for (line, made) in by_id.values().zip(&made) {
        assert_eq!(line.split_once(r#","id":"#).unwrap().0, made.trim_end_matches('}'));
    }
}

#[test]
fn kafka_loses_and_repeats_nothing() {
    let Some(kafka) = broker(Scheme::Kafka, 3) else { return };
    let outcome = through_broker(&kafka, 3, "key-field=user&settle=200ms");
    assert_exactly_once(kafka.read("out"), outcome.made);
}

#[test]
fn jetstream_loses_and_repeats_nothing() {
    let Some(nats) = broker(Scheme::Nats, 1) else { return };
    let (outcome, stored) = (through_broker(&nats, 1, ""), nats.read("out"));
    assert!(stored == outcome.made);
    assert_exactly_once(stored, outcome.made);
}

#[test]
fn mqtt_loses_nothing() {
    let Some(mqtt) = broker(Scheme::Mqtt, 1) else { return };
    assert_at_least_once(through_broker(&mqtt, 1, "id-field=id"));
}

#[test]
fn tcp_with_acknowledgements_loses_nothing() {
    let [input, output] = [(); 2].map(|()| format!("tcp://127.0.0.1:{}", free_port()));
    let (writer, stop) = (Writer { id: "test".to_owned(), memo: None, shared: false }, Stop::default());
    let mut sender = Outlet::open(&format!("{input}?ack=true").parse().unwrap(), writer, &stop).unwrap();
    // A failure must not leave the sender waiting for ever.
    std::thread::spawn(move || (std::thread::sleep(3 * support::PATIENCE), stop.stop()));
    let mut numbers = 0..;
    let publish = |life, third| {
        orders(life, third).for_each(|line| sender.send(numbers.next().unwrap(), line.as_bytes()).unwrap());
        sender.flush().unwrap();
    };
    assert_at_least_once(survive(&input, &format!("{output}?ack=true&id-field=id"), &output, None, publish));
}
