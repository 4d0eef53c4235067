use crate::{HEAD, at_cursor};

fn offered(text: &str) -> Vec<String> {
    let completions = at_cursor(&format!("{HEAD}{text}"), |document, at| document.complete(at).unwrap());
    completions.items.into_iter().map(|item| item.label).collect()
}

#[track_caller]
fn offers(text: &str, wanted: &str, unwanted: &str) {
    let labels = offered(text);
    let has = |word: &str| labels.iter().any(|label| label == word);
    assert!(wanted.split_whitespace().all(has) && !unwanted.split_whitespace().any(has), "{text}\n{labels:?}");
}

#[test]
fn fields_follow_a_dot_in_text_that_does_not_compile() {
    for text in [
        "output o = trades | filter(.§)",
        "output o = trades | filter(.pr§ice > 0)",
        "output o = trades | filter(.symbol == \"😀\" and .pr§",
        "output o = trades\n  | filter(.§\n  | by .symbol\n\noutput p = trades",
        "output o = trades | by .§",
        "output o = trades | by { .symbol, .§",
        "output o = trades | sliding(1s, { total: sum(.§",
        "output o = trades | top(3, .§",
        "output o = trades | map({ note: \"at {.§",
        "output o = trades | filter((t) => t.§",
        "machine M(t: Trade) {\n  on t if t.§\n}",
        "machine M(t: Trade) {\n  state A {\n    on t { if t.§ }\n  }\n}\noutput o = trades | M()",
        "machine M(t: Trade) {\n  on t {\n    if t.§\n  }\n}",
        "machine M(t: Trade) {\n  var = \n  on t { emit { t.§",
        "machine M(t: Trade) {\n  var last: Trade?\n  on t { let x = last.§ }\n}",
        "pattern P(t: Trade) within 1m {\n  a: t\n  b: t if a.§\n  emit { a.price }\n}",
        "fn f(t: Trade) -> int { t.§ }",
        "test \"t\" {\n  send trades { §",
    ] {
        assert_eq!(offered(text)[..], ["time", "symbol", "price", "tags"], "{text}");
    }
    assert_eq!(
        offered("output o = trades | by .symbol | running({ n: count() }) | filter(.§"),
        ["time", "symbol", "n"]
    );
}

#[test]
fn methods_suit_their_receiver() {
    offers("output o = trades | filter(.tags.§", "len any first", "keys upper price");
    offers("output o = trades | filter(.symbol.§", "upper starts_with", "push sqrt");
    offers("machine M(t: Trade) {\n  var seen: map<text, int>\n  on t { seen.§ }\n}", "keys insert", "push");
    let split = "machine S(t: Trade) -> (high: Trade, low: Trade) {}\nlet s = trades | S()\noutput o = s.§";
    assert_eq!(offered(split), ["high", "low"]);
}

#[test]
fn each_place_has_its_own_words() {
    offers("§", "event machine output test", "filter emit trades");
    offers("output o = tr§", "trades merge", "event o");
    offers("use \"shared.flow\"\noutput o = trades\n  | §", "by filter sliding merge large", "sqrt trades");
    offers("output o = trades | sliding(1s, §", "count mean sqrt", "on");
    offers("input more: §", "Trade int", "filter stream");
    offers("input more: Trade §", "late live", "Trade");
    offers("machine M(a: §", "Trade stream summary", "trades");
    offers("machine M(t: Trade) {\n  §\n}", "state var on after", "emit event");
    offers("machine M(t: Trade) {\n  state A {\n    §\n  }\n}", "on always", "state var");
    offers("machine M(t: Trade, n: int) {\n  on §\n}", "t end", "n trades");
    offers("machine M(t: Trade) {\n  state A {\n    on t -> §\n  }\n  state B {}\n}", "A B done", "t Trade");
    offers(
        "machine M(t: Trade) {\n  var n = 0\n  on t {\n    let a = 1\n    §\n    let b = 2\n  }\n}",
        "a n t now emit abs",
        "b trades sliding",
    );
    offers("output o = trades\ntest \"t\" {\n  expect §", "o nothing", "trades");
    offers("test \"t\" {\n  send §", "trades", "nothing");
}

#[test]
fn comments_text_and_new_names_get_nothing() {
    for text in ["# trades.§", "let a = \"x.§\"", "let §", "machine §", "let a = 1.5§", "event E { §"] {
        assert_eq!(offered(text), [""; 0], "{text}");
    }
}

#[test]
fn the_word_to_replace_starts_in_utf16() {
    assert_eq!(at_cursor("let é = \"😀\" + ét§", |document, at| at - document.complete(at).unwrap().from), 2);
}
