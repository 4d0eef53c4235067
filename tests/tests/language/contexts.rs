//! `context by KEY per PERIOD`, in both engines.

use serde_json::json;

use crate::{compile, passes};

const INPUT: &str = "input es: { time: time, id: int }\ncontext by .id per 1m\n";

#[test]
fn a_later_timer_never_fires_but_one_at_the_end_does() {
    passes(&format!(
        "{INPUT}
         machine Wait(e: stream) {{
           state Idle {{ on e -> Busy }}
           state Busy {{ after 30s -> done {{ emit {{ ..key }} }} }}
         }}
         output late = es | Wait() | running(count())
         test \"t\" {{
           wait 30s  send es {{ id: 1 }}  wait 1s  send es {{ id: 2 }}  wait 29s
           expect late {{ id: 1, count: 1 }}
           send es {{ id: 1 }}  wait 5m
           expect late {{ id: 1, count: 1 }}
           expect nothing
         }}"
    ));
}

#[test]
fn a_table_lasts() {
    passes(&format!(
        "{INPUT}
         input names: {{ time: time, number: int, name: text }}
         output named = lookup(es, names | running({{ number: last(.number), n: count() }}), .id, .number)
           | map({{ n: .found.n }})
         test \"t\" {{
           send names {{ number: 1, name: \"a\" }}  wait 2m  send names {{ number: 1, name: \"b\" }}  wait 2m
           send es {{ id: 1 }}
           expect named {{ n: 2 }}
         }}"
    ));
}

#[test]
fn native_code_ends_each_period_even_after_a_fault() {
    let program = compile(&format!(
        "{INPUT}
         machine Count(e: stream) {{
           var n = 0
           on e {{ n += 1 }}
           on end {{ emit {{ n, share: 6 // (n - 2) }} }}
         }}
         output counts = es | Count()
         output windows = es | hopping(2m, 2m, count()) | map({{ .count }})"
    ));
    let mut run = program.start().unwrap();
    for time in ["00:10", "00:59", "01:00", "02:00", "02:01", "02:02"] {
        run.send("es", &json!({ "time": format!("2024-01-01T00:{time}Z"), "id": 7 })).unwrap();
    }
    let results = run.finish().unwrap();
    let lines: Vec<_> = results.outputs.iter().map(|output| output.to_string().replace("2024-01-01T00:", "")).collect();
    let expected = [
        r#"{"time":"00:00Z","count":2}"#,
        r#"{"time":"02:00Z","n":1,"share":-6}"#,
        r#"{"time":"00:00Z","count":1}"#,
        r#"{"time":"02:02Z","n":3,"share":6}"#,
        r#"{"time":"02:00Z","count":3}"#,
    ];
    assert_eq!(lines, expected);
    assert_eq!(results.rejects.len(), 1);
}
