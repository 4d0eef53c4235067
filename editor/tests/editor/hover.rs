use crate::{HEAD, SHARED, at_cursor};

#[track_caller]
fn shows(text: &str, code: &str, doc: &str) {
    let hover = at_cursor(&format!("{HEAD}{text}"), |document, at| document.hover(at).unwrap()).expect(text);
    assert!(hover.code.starts_with(code) && hover.doc.starts_with(doc), "{text}\n{hover:?}");
}

/// The line that the definition is on.
#[track_caller]
fn leads_to(text: &str) -> String {
    let text = format!("{HEAD}{text}");
    let found = at_cursor(&text, |document, at| document.definition(at).unwrap()).unwrap();
    let file = found.library_text.unwrap_or(if found.location.file.is_some() { SHARED.into() } else { text });
    file.lines().nth(found.location.line as usize - 1).unwrap().trim().to_owned()
}

#[test]
fn names_show_their_types_and_docs() {
    shows("output o = trades | filter(.symbol != \"😀\" and .pri§ce > 0)", "price: int", "");
    shows("output o = tra§des", "input trades: stream of { time: time, symbol: text,", "");
    shows(
        "# Counts.\noutput o§ = trades | by .symbol | running(count())",
        "output o: stream of { time: time, symbol: text, count: int } by { symbol: text }",
        "Counts.",
    );
    shows(
        "output o = trades | slid§ing(1s, count())",
        "machine sliding(event: stream, span: duration, summary: summary)\n-> stream of",
        "At each event",
    );
    shows("output o = trades | running(ma§x(.price))", "summary max(x: fn)", "The least or");
    shows("let a = ma§x(1, 2.5)", "max(a, b, …)\n-> float", "The greatest");
    shows("let a = rou§nd(1.5, 2)", "fn round(x: float, digits: int) -> float", "The nearest");
    shows("param li§mit = 2 * 3", "param limit: int = 2 * 3", "");
    shows(
        "machine M(t: Trade) {\n  # The most so far.\n  var peak = 0.0\n  on t { pe§ak = 1.0 }\n}",
        "var peak: float",
        "The most so far.",
    );
    shows("machine M(t: Trade) {\n  on t { for t§ag in t.tags { emit { tag } } }\n}", "tag: text", "");
    shows("machine M(t: Trade) {\n  af§ter 1s -> done\n}", "after", "Applies once");
    shows("let wrong = nope\noutput o = trades | map({ ha§lf: .price / 2 })", "half: float", "");
}

#[test]
fn prose_shows_nothing() {
    for text in ["let a = \"no§t\"", "fn f() {\n  # i§f\n}", "test \"a§t\" {}", "§"] {
        assert!(at_cursor(text, |document, at| document.hover(at).unwrap()).is_none(), "{text}");
    }
}

#[test]
fn names_lead_to_their_declarations() {
    assert_eq!(leads_to("output o = trad§es"), "input trades: Trade");
    assert!(leads_to("output o = trades | filter(.pr§ice > 0)").starts_with("event Trade"));
    assert!(leads_to("use \"shared.flow\"\noutput o = trades | lar§ge()").starts_with("operator large"));
    assert_eq!(leads_to("use \"sha§red.flow\""), "# Passes large trades.");
    assert!(leads_to("output o = trades | ded§upe(1s)").starts_with("machine dedupe"));
    assert_eq!(leads_to("machine M(t: Trade) {\n  state A { on t -> B§ }\n  state B {}\n}"), "state B {}");
    assert_eq!(leads_to("let a = 1\nfn f() {\n  let a = 2\n  let a = a§ + 1\n  a\n}"), "let a = 2");
}
