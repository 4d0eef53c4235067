//! The debugger's answers, on programs whose every step can be worked out by hand.

mod causes;
mod stepping;
mod tables;

use tappet::internal::connectors::{self, Location, ReadOptions};
use tappet::internal::{self, Source};
use tappet::{Compiler, Program};
use tappet_debugger::{Sample, Session, Trace};

const EVENT: &str = "event E { time: time, k: text, n: int }\ninput es: E\n";

/// Its guard is on line 6, and its timer on line 8.
const THREE: &str = "machine Three(e: E) {
  var seen = 0
  state Counting {
    on e if seen >= 2 -> done { emit { total: seen + 1 } }
    on e -> Counting { seen += 1 }
    after 10s -> done
  }
}
output alerts = es | filter(.n > 0) | by .k | Three()";

fn compile(text: &str) -> Result<Program, String> {
    Compiler::new().compile_text("rule.flow", &format!("{EVENT}{text}")).map_err(|error| error.to_string())
}

/// `events` is a list such as `0 a 1, 5 b 2`: seconds, `k`, `n` and perhaps the input.
fn lines(events: &str) -> String {
    let line = |event: &str| {
        let words: Vec<&str> = event.split_whitespace().collect();
        let (time, stream) = (1_704_067_200 + words[0].parse::<i64>().unwrap(), words.get(3).unwrap_or(&"es"));
        format!("{{\"stream\":\"{stream}\",\"time\":{time},\"k\":\"{}\",\"n\":{}}}\n", words[1], words[2])
    };
    events.split(',').map(line).collect()
}

fn start(text: &str, lines: String, bytes_max: u64) -> Session {
    let program = compile(text).unwrap_or_else(|error| panic!("{error}"));
    let specs: Vec<_> = internal::executable(&program).program().inputs.iter().map(|it| &it.spec).enumerate().collect();
    let location = Location::Bytes { name: "sample.jsonl".to_owned(), bytes: lines.into_bytes() };
    let source: Box<dyn Source> = Box::new(connectors::open(location, &specs, &ReadOptions::default()).unwrap());
    let mut session = Session::start(program, Sample { sources: vec![source], until: None, bytes_max }).unwrap();
    session.wait();
    session
}

fn debug(text: &str, events: &str) -> Session {
    start(text, lines(events), 1 << 30)
}

fn stream(trace: &Trace, name: &str) -> usize {
    trace.overview().streams.iter().position(|stream| stream.name == name).unwrap()
}

fn node(trace: &Trace, name: &str) -> usize {
    trace.overview().nodes.iter().position(|node| node.name == name).unwrap()
}
