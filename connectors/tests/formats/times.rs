use tappet_connectors::ReadOptions;
use tappet_events::{InputSpec, TimeSpelling, time};

use crate::support::*;

#[track_caller]
fn times(texts: &[&str], change: impl FnOnce(&mut InputSpec)) -> Read {
    let mut spec = spec("time:time");
    change(&mut spec);
    let lines: String = texts.iter().map(|text| format!("{{\"time\":\"{text}\"}}\n")).collect();
    read_with("x.jsonl", lines, &[spec], &ReadOptions::default())
}

fn pattern(pattern: &str) -> impl FnOnce(&mut InputSpec) {
    move |spec| spec.fields[0].spelling = Some(TimeSpelling::Pattern(pattern.to_owned()))
}

#[test]
fn the_usual_spellings_are_one_instant() {
    let texts = [
        "2024-01-31T15:04:05Z",
        "2024-01-31 15:04:05",
        "2024-01-31t15:04:05z",
        "2024-01-31T20:34:05+05:30",
        "2024-01-31T10:04:05-0500",
        "2024-01-31 16:04:05+01",
        "2024-01-31 15:04:05,000",
        "2024-01-31T15:04:05.0000000004Z",
        "2024-01-31 15:04:05 UTC",
        "2024-01-31 16:04:05 +0100 CET",
        "2024-01-31T16:04:05+01:00[Europe/Berlin]",
        "2024-01-31 16:04:05 Europe/Berlin",
        "20240131T150405Z",
        "2024/1/31 15:04:05",
        "31.01.2024 15:04:05",
        "31/01/2024 15:04:05",
        "1/31/2024, 3:04:05\u{202f}PM",
        "31 Jan 2024 15:04:05",
        "31/Jan/2024:08:04:05 -0700",
        "Wed, 31 Jan 2024 15:04:05 GMT",
        "Wed Jan 31 15:04:05 2024",
        "Wed Jan 31 15:04:05 UTC 2024",
        "Wed Jan 31 2024 16:04:05 GMT+0100 (Central European Standard Time)",
        "January 31st, 2024 at 3:04:05 pm",
        "1706713445",
        "1706713445000",
        "1706713445000000",
        "1706713445000000000",
        "1.706713445e9",
    ];
    times(&texts, |_| {}).is(&["2024-01-31T15:04:05Z"; 29]);
    times(&["2024-01-01", "2023-12-31 24:00", "1 January 2024 12:00 AM", "01/01/2024"], |_| {}).is(&[T; 4]);
    times(&["1704067200.123456789", "1704067200,5", "2016-12-31T23:59:60Z"], |_| {}).is(&[
        "2024-01-01T00:00:00.123456789Z",
        "2024-01-01T00:00:00.500Z",
        "2016-12-31T23:59:59Z",
    ]);
}

#[test]
fn seeded_times_read_back_as_they_were_written() {
    let mut random = Random(4);
    let mut instant = 0i64;
    let texts: Vec<_> = (0..5000)
        .map(|_| {
            instant = if random.below(4) == 0 { random.word() as i64 } else { instant ^ random.below(1_i64 << 33) };
            time::time_text(instant - instant % random.pick(&[1, 1_000, 1_000_000, time::SECOND]))
        })
        .collect();
    let read = read_once(file("x.csv", format!("time\n{}", texts.join("\n"))), &[spec("time:time")], &options(|_| {}));
    assert_eq!(read.items, texts);
}

#[test]
fn what_has_two_readings_names_the_as_that_settles_it() {
    times(&["03/04/2024 10:00", "3/4/24", "5", "20240101", "45292.5", "Jan 5 10:00:00", "2024-01-01 10:00 CST"], |_| {}).is(&[
        "! 1 invalid time: \"03/04/2024 10:00\" is ambiguous: declare it `as \"%d/%m/%Y %H:%M\"` if the day comes first, or `as \"%m/%d/%Y %H:%M\"`",
        "! 2 invalid time: \"3/4/24\" is ambiguous: declare it `as \"%d/%m/%y\"`",
        "! 3 invalid time: the unit of \"5\" is not clear, as none puts it between 1973 and 2262; declare it `as unix_s`",
        "! 4 invalid time: the unit",
        "! 5 invalid time: the unit",
        "! 6 invalid time: \"Jan 5 10:00:00\" has no year; give the input the year",
        "! 7 invalid time: \"2024-01-01 10:00 CST\" is in CST",
    ]);
    times(&["03/04/2024 10:00", T], pattern("%d/%m/%Y %H:%M")).is(&[
        "2024-04-03T10:00:00Z",
        "! 2 invalid time: \"2024-01-01T00:00:00Z\" does not fit `as \"%d/%m/%Y %H:%M\"`",
    ]);
    times(&["3/4/24 1:05 PM"], pattern("%m/%d/%y %I:%M %p")).is(&["2024-03-04T13:05:00Z"]);
    times(&["1704067200"], pattern("%s")).is(&[T]);
    let milliseconds = Some(TimeSpelling::Unix { unit_ns: time::MILLISECOND });
    times(&["5", "-1.5", "1e30"], |spec| spec.fields[0].spelling = milliseconds).is(&[
        "1970-01-01T00:00:00.005Z",
        "1969-12-31T23:59:59.998500Z",
        "! 3 invalid",
    ]);
}

#[test]
fn what_is_no_time_is_rejected() {
    for text in [
        "2023-02-29T00:00:00Z",
        "2024-13-01",
        "2024-01-01T25:00:00Z",
        "2024-01-01T00:61:00Z",
        "2024-01-01T00:00:00.Z",
        "2024-01-01T00:00:00+25:00",
        "2024-01-01 13:00 PM",
        "2024-01-01T00:00:00Z!",
        "9999-12-31",
        "0001-01-01T00:00:00Z",
        "2262-04-11T23:47:16.854775807Z",
        "9223372036854775807",
        "13/13/2024",
        "10:00:00",
        "Total",
    ] {
        times(&[text], |_| {}).is(&["! 1 invalid time"]);
    }
}

#[test]
fn an_events_time_is_never_said_to_be_optional() {
    read("x", "{\"a\":1}\n{\"time\":null}", "time:time").is(&[
        "! 1 invalid time: it is missing; every event needs one",
        "! 2 invalid time: it is null; every event needs",
    ]);
}

#[test]
fn a_zone_places_local_times_through_both_changes_of_the_clocks() {
    let berlin = |spec: &mut InputSpec| spec.zone = Some("Europe/Berlin".to_owned());
    times(&["2024-07-01 02:00:00", "2024-01-01 01:00", T, "2024-03-31 02:30", "2024-10-27 02:30 CET"], berlin).is(&[
        "2024-07-01T00:00:00Z",
        T,
        T,
        "! 4 invalid time: \"2024-03-31 02:30\" does not exist in Europe/Berlin",
        "2024-10-27T01:30:00Z",
    ]);
    let local = ["02:00", "02:30", "02:00", "02:30", "03:00"].map(|clock| format!("2024-10-27 {clock}"));
    let utc = ["00:00", "00:30", "01:00", "01:30", "02:00"].map(|clock| format!("2024-10-27T{clock}:00Z"));
    let read = times(&local.each_ref().map(String::as_str), berlin);
    assert!(read.is(&utc.each_ref().map(String::as_str)).notices[0].contains("come twice"));
    times(&[], |spec| spec.zone = Some("Mars/Olympus".to_owned())).fails("no zone `Mars/Olympus`");
}

#[test]
fn each_time_without_a_year_takes_the_one_nearest_to_the_time_before() {
    let texts = ["Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58", "Feb 29 00:00:00", "Jul  1 00:00:00"];
    let more = ["Nov  1 00:00:00", "Feb 29 00:00:00", "Mar  1 00:00:00"];
    times(&[&texts[..], &more].concat(), |spec| spec.year = Some(2023)).is(&[
        "2023-12-31T23:59:59Z",
        "2024-01-01T00:00:01Z",
        "2023-12-31T23:59:58Z",
        "2024-02-29T00:00:00Z",
        "2024-07-01T00:00:00Z",
        "2024-11-01T00:00:00Z",
        "! 7 invalid time: \"Feb 29 00:00:00\" is not a date in 2025",
        "2025-03-01T00:00:00Z",
    ]);

    let instants: Vec<_> = (0..2000).map(|step| time::parse_time(T).unwrap() + step * 200 * time::HOUR).collect();
    let texts: Vec<_> = instants.iter().map(|instant| time::time_text(*instant)).collect();
    let mut spec = InputSpec { year: Some(2024), ..spec("time:time") };
    pattern("%m-%dT%H:%M:%SZ")(&mut spec);
    let file_text = texts.iter().fold("time\n".to_owned(), |all, text| all + &text[5..] + "\n");
    let options = options(|it| (it.chunk_bytes, it.threads) = (300.try_into().unwrap(), 4.try_into().unwrap()));
    assert_eq!(read_once(file("x.csv", file_text), &[spec], &options).items, texts);
}
