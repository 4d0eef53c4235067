//! Backlogs, outages and idle partitions, as a service's clock sees them.

use std::ops::Range;
use std::time::SystemTime;

use crate::support::Scratch;
use crate::*;

const PROGRAM: &str = "
event Ping { time: time as unix_ms, key: int, n: int }
input pings: Ping
output seen = pings
output quiet = pings | by .key | silence(500ms)
";

fn ping(time: u64, n: u64) -> String {
    format!(r#"{{"time":{time},"key":{},"n":{n}}}"#, n % 5)
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn is_timeout(line: &str) -> bool {
    field(line, "stream") == "quiet"
}

/// The lines must be these pings in order, and then one timeout for each key.
#[track_caller]
fn assert_undisturbed(service: &Service, lines: &[String], pings: Range<u64>) {
    let (seen, timeouts) = lines.split_at(pings.clone().count());
    assert_eq!(seen.iter().zip(pings).find(|(line, n)| field(line, "n") != *n), None);
    assert!(timeouts.len() == 5 && timeouts.iter().all(|line| is_timeout(line)), "{timeouts:?}");
    assert_eq!(watched(service, "--rejects"), [""; 0]);
}

#[test]
fn a_backlog_in_several_partitions_is_merged_by_time_and_an_empty_one_holds_nothing_back() {
    let Some(kafka) = broker(Scheme::Kafka, 4) else { return };
    let (scratch, mut observer) = (Scratch::new(PROGRAM), Observer::new(&kafka.url("out")));
    // Each partition has several batches' worth, and they differ in density.
    let partition_of = |n: u64| [0, 0, 0, 0, 1, 1, 2][n as usize % 7];
    for partition in 0..3 {
        let pings = (0..60_000).filter(|n| partition_of(*n) == partition).map(|n| ping(1_700_000_000_000 + n, n));
        kafka.publish("in", partition, pings);
    }
    // The mock keeps too little for all the outputs, so only the timeouts go there.
    let mut service =
        scratch.serve(&format!("--input pings={} --output p:quiet={}", kafka.url("in"), kafka.url("out")));
    deploy(&service);
    observer.until(&mut service, |lines| lines.len() >= 5);
    assert_undisturbed(&service, &watched(&service, ""), 0..60_000);
}

#[test]
fn a_partition_that_falls_idle_holds_back_neither_events_nor_timeouts() {
    let Some(kafka) = broker(Scheme::Kafka, 2) else { return };
    let (scratch, mut observer) = (Scratch::new(PROGRAM), Observer::new(&kafka.url("out")));
    let mut service = scratch.serve(&format!("--input pings={} --output p={}", kafka.url("in"), kafka.url("out")));
    deploy(&service);
    for (n, partition) in (0..).zip([1, 0, 0]) {
        kafka.publish("in", partition, [ping(now_ms(), n)]);
        observer.until(&mut service, |lines| lines.len() as u64 >= 2 * (n + 1));
    }
    assert_eq!(observer.lines.iter().map(|line| is_timeout(line)).collect::<Vec<_>>(), [false, true].repeat(3));
}

/// The pings are 1 ms apart, and the second half waits in the broker while the service cannot read it.
fn an_outage_is_not_silence(scheme: Scheme) {
    let (Some(input), Some(output)) = (broker(scheme, 1), broker(Scheme::Kafka, 1)) else { return };
    let program = PROGRAM.replace("500ms", "4s");
    let (scratch, mut observer) = (Scratch::new(&program), Observer::new(&output.url("out")));
    let mut service =
        scratch.serve(&format!("--input pings={} --output p={}?settle=200ms", input.url("in"), output.url("out")));
    deploy(&service);
    service.process.until(|process| process.err().contains("connected"));
    let start = now_ms();
    input.publish("in", 0, (0..100).map(|n| ping(start + n, n)));
    observer.until(&mut service, |lines| lines.len() >= 100);
    service.stop().exits(0);
    input.publish("in", 0, (100..200).map(|n| ping(start + n, n)));
    input.stop();
    service.restart();
    // On a slow machine, the first half may have timed out before the stop.
    let before = watched(&service, "").len();
    // Longer than the timeout and its grace.
    std::thread::sleep(Duration::from_secs(6));
    input.resume();
    observer.until(&mut service, |lines| lines.len() >= before + 105);
    assert_undisturbed(&service, &observer.lines[before..], 100..200);
}

#[test]
fn an_outage_of_kafka_is_not_silence() {
    an_outage_is_not_silence(Scheme::Kafka);
}

#[test]
fn an_outage_of_jetstream_is_not_silence() {
    an_outage_is_not_silence(Scheme::Nats);
}

#[test]
fn an_outage_of_mqtt_is_not_silence() {
    an_outage_is_not_silence(Scheme::Mqtt);
}
