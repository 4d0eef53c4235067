//! The JSON reader accepts what serde_json does, and reads the same values.

use serde_json::{Value, json};
use tappet_connectors::{InputFormat, JsonDecoder};
use tappet_events::Rows;

use crate::support::*;

const FIELDS: &str = "id:int name:text ratio:float? ok:bool? city:text?:place.city second:int?:list[1]";

fn noise(random: &mut Random, depth: usize) -> Value {
    match random.below(if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => json!(random.below(2) == 0),
        2 => json!(some_int(random)),
        3 => json!(some_int(random) as f64 / 1e7),
        4 => json!(some_text(random)),
        5 => (0..random.below(4)).map(|_| noise(random, depth - 1)).collect(),
        _ => (0..random.below(4)).map(|_| (some_text(random), noise(random, depth - 1))).collect(),
    }
}

/// A line, and the item that it should give.
fn record(random: &mut Random) -> (String, String) {
    let (id, name) = (some_int(random), some_text(random));
    let mut members = vec![("id".to_owned(), json!(id)), ("name".to_owned(), json!(name))];
    let mut item = format!("{id} {name}");
    let (ratio, city, second) =
        (some_int(random) as f64 * 10f64.powi(random.below(80) - 40), some_text(random), some_int(random));
    let ratio_text = tappet_events::json::value_text(&ty("float"), &tappet_events::Value::Float(ratio));
    for (key, value, shown) in [
        ("ratio", json!(ratio), ratio_text),
        ("ok", json!(false), "false".to_owned()),
        ("place", json!({ "at": noise(random, 2), "city": city }), city),
        ("list", json!([noise(random, 1), second, 3]), second.to_string()),
    ] {
        let choice = random.below(6);
        members.extend((choice > 0).then(|| (key.to_owned(), if choice == 1 { Value::Null } else { value })));
        item += &format!(" {}", if choice < 2 { "null" } else { &shown });
    }
    (0..random.below(3)).for_each(|index| members.push((format!("{index}{}", some_text(random)), noise(random, 3))));
    if random.below(3) == 0 {
        (1..members.len()).for_each(|index| members.swap(index, random.below(index + 1)));
    }
    let gap = random.pick(&["", "", "", " ", "\t "]);
    let members: Vec<_> = members.iter().map(|(key, value)| format!("{}{gap}:{gap}{value}", json!(key))).collect();
    let line = format!("{gap}{{{gap}{}{gap}}}{gap}", members.join(&format!("{gap},{gap}")));
    let escaped = line.replace('é', "\\u00e9").replace('😀', "\\ud83d\\uDE00").replace("\"id\"", "\"\\u0069d\"");
    (if random.below(4) == 0 { escaped } else { line }, item)
}

#[test]
fn seeded_records_give_their_values_as_lines_and_as_an_array() {
    let mut random = Random(1);
    let (lines, items): (Vec<_>, Vec<_>) = (0..3000).map(|_| record(&mut random)).unzip();
    let options = options(|it| (it.chunk_bytes, it.threads) = (997.try_into().unwrap(), 3.try_into().unwrap()));
    for text in [lines.join("\n"), format!("[{}]", lines.join(",\n")), format!("{{\"rows\":[{}]}}", lines.join(",\n"))]
    {
        let read = read_once(file("x", text), &[spec(FIELDS)], &options);
        assert_eq!((&read.items, read.error), (&items, None));
        assert!(read.origins.iter().zip(1..).all(|((line, _), number)| *line == number));
    }
}

#[test]
fn a_mutated_line_is_malformed_exactly_when_serde_json_says_so() {
    let mut random = Random(2);
    let mut lines = Vec::new();
    while lines.len() < 20_000 {
        let mut line: Vec<char> = record(&mut random).0.chars().collect();
        for _ in 0..random.below(3) {
            let (at, other) = (random.below(line.len()), random.pick(b"{}[]\",:\\0-.eE+ tnu\x01/9"));
            match random.below(7) {
                0 | 1 => _ = line.remove(at),
                2 | 3 => line.insert(at, other.into()),
                4 | 5 => line[at] = other.into(),
                _ => line.truncate(at + 2),
            }
        }
        lines.extend(Some(String::from_iter(line)).filter(|line| !line.trim().is_empty()));
    }
    let options = options(|it| it.format = Some(InputFormat::JsonLines));
    let read = read_once(file("x", lines.join("\n")), &[spec(FIELDS)], &options);
    assert_eq!(read.items.len(), lines.len());
    let mut counts = [0; 2];
    for (line, item) in lines.iter().zip(&read.items) {
        let malformed = item.starts_with("! ") && item.split(' ').nth(2) == Some("malformed:");
        match serde_json::from_str::<Value>(line) {
            Ok(value @ Value::Object(_)) => {
                assert!(!malformed, "{line}\n{item}");
                if let (Some(id), Some(name), false) =
                    (value["id"].as_i64(), value["name"].as_str(), item.starts_with("! "))
                {
                    assert!(item.starts_with(&format!("{id} {name} ")), "{line}\n{item}");
                }
            }
            // A huge number or half a surrogate pair is sound syntax, and matters only where it is used.
            Err(_) if serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok() => {}
            _ => assert!(malformed, "{line}\n{item}"),
        }
        counts[usize::from(malformed)] += 1;
    }
    assert!(counts.iter().all(|count| *count > 5000), "{counts:?}");
}

#[test]
fn one_object_at_a_time_reads_the_same() {
    let spec = spec("time:time id:int");
    let (mut decoder, mut rows) = (JsonDecoder::new(&spec).unwrap(), Rows::new(2));
    decoder.decode(br#"{"id":7,"time":1704067200}"#, &mut rows).unwrap();
    let error = decoder.decode(br#"{"time":1704067200,"id":"x"}"#, &mut rows).unwrap_err();
    assert_eq!(error, r#"field `id`: expected an int, found "x""#);
    assert_eq!(rows.words, [1_704_067_200_000_000_000, 7]);
}
