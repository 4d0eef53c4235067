//! The style, and that every file survives being laid out.

use tappet::internal::language::syntax::lexer::{TokenKind, tokenize};
use tappet::internal::language::{self, syntax};

use super::{flow_files, formatted, repository, source};
use crate::generate;
use crate::generated::chosen_seeds;
use crate::random::Random;

#[track_caller]
fn check(before: &str, after: &str) {
    assert_eq!(formatted(before), after);
    assert_eq!(formatted(after), after, "the result is stable");
}

/// The syntax tree, without its positions.
fn tree(text: &str) -> Option<String> {
    let (file, errors) = syntax::parse(0, text);
    let debug = format!("{:?}", file.items);
    let parts = debug.split("Span {").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
    errors.is_empty().then(|| parts.collect())
}

fn comments(text: &str) -> Vec<&str> {
    tokenize(0, text, 0..text.len()).1.into_iter().map(|comment| text[comment.range()].trim_end()).collect()
}

#[track_caller]
fn survives(text: &str) -> String {
    let once = formatted(text);
    assert!(tree(&once) == tree(text) && comments(&once) == comments(text), "{text}\nbecame\n{once}");
    assert_eq!(formatted(&once), once, "from\n{text}");
    once
}

/// `text` with the space between each two tokens replaced.
fn respaced(text: &str, mut replace: impl FnMut(&str) -> String) -> String {
    let (mut changed, mut at) = (String::new(), 0);
    for token in tokenize(0, text, 0..text.len()).0.iter().filter(|token| token.kind != TokenKind::End) {
        changed += &replace(&text[at..token.span.range().start]);
        changed += &text[token.span.range()];
        at = token.span.range().end;
    }
    changed + &text[at..]
}

#[test]
fn spaces_follow_from_what_each_token_is() {
    check(
        "event  E{a:int ? ,b :map < text,list<int> >= [ ] ,c:time as unix_ms from\"x\"}",
        "event E { a: int?, b: map<text, list<int>> = [], c: time as unix_ms from \"x\" }\n",
    );
    check(
        "let a=s|filter ( .x>=- 1 and not( . in y )or- .z [ 0 ] . w ( )<2-1)|by{ }|map({ .. . , a:\"{ 1+1 }\" })",
        "let a = s | filter(.x >= -1 and not (. in y) or -.z[0].w() < 2 - 1) | by {} | map({ ..., a: \"{ 1+1 }\" })\n",
    );
    check(
        "pattern P (e:E)within 5s strict{a:e { 2 , };b:e + if 1+1==2;c:e ?;d:e{ 1,n };not e;emit{ a }}",
        "pattern P(e: E) within 5s strict { a: e{2,}; b: e+ if 1 + 1 == 2; c: e?; d: e{1, n}; not e; emit { a } }\n",
    );
    check(
        "fn f(var q:queue<type (x)>)->int{for k,v in q{q[k]+=(a)};1}",
        "fn f(var q: queue<type(x)>) -> int { for k, v in q { q[k] += (a) }; 1 }\n",
    );
}

#[test]
fn stray_breaks_go_and_fair_ones_stay() {
    check(
        "\n\nmachine\nM(e: E)\n{\n\n\non e { a = 1;\nb = 2; }\n\n\n\non e if a\nand b\n-> done {\nif a\n{\nb()\n}\nelse { c() }\n\n}}",
        "machine M(e: E) {\n  on e {\n    a = 1\n    b = 2\n  }\n\n  on e if a\n      and b\n      -> done {\n    \
         if a {\n      b()\n    } else { c() }\n  }\n}\n",
    );
    check("let a = s |\nby .x | f()\n      | g()", "let a = s\n  | by .x | f()\n  | g()\n");
    check("event E {\na: int\n, b: int\nc: int }", "event E {\n  a: int,\n  b: int,\n  c: int,\n}\n");
    check("let a = f(1,\n2,)", "let a = f(1,\n  2)\n");
}

#[test]
fn long_lines_break_at_their_outermost_joints() {
    let long = "x".repeat(50);
    check(
        &format!("let a = s | by .k | tumbling(1m, {{ a: sum(.{long}), b: sum(.{long}) }})"),
        &format!("let a = s\n  | by .k\n  | tumbling(1m, {{\n    a: sum(.{long}),\n    b: sum(.{long}),\n  }})\n"),
    );
    check(
        &format!("machine M(e: E) {{ on e if {long} or {long} or {long} {{ a(); b() }} }}"),
        &format!("machine M(e: E) {{\n  on e if {long} or {long}\n      or {long} {{\n    a()\n    b()\n  }}\n}}\n"),
    );
    let exactly = format!("let a = [{}, 1]\n", "x".repeat(107));
    check(&exactly, &exactly);
    assert_eq!(formatted(&exactly.replace('1', "12")).lines().count(), 4);
}

#[test]
fn comments_stay_where_they_are() {
    check(
        "  # a  \nlet x = f( # b\n# c\n1 # d\n, 2\n\n# e\n) #f\n\n\n#g",
        "# a\nlet x = f(  # b\n  # c\n  1,  # d\n  2,\n\n  # e\n)  #f\n\n#g\n",
    );
    check("machine M(e: E) {\n# nothing yet\n}", "machine M(e: E) {\n  # nothing yet\n}\n");
    check("# only this", "# only this\n");
    check(" \n;\n", "");
}

#[test]
fn line_endings_are_kept_and_a_byte_order_mark_is_not() {
    check("\u{feff}let a=1 # b\r\n\r\n\r\nlet b=2\n", "let a = 1  # b\r\n\r\nlet b = 2\r\n");
    check("let a=1\rlet b=2\r", "let a = 1\nlet b = 2\n");
}

#[test]
fn a_syntax_error_is_reported_at_its_place() {
    let errors = language::format(&source("let a = 1\nlet b = (2")).unwrap_err().render(false);
    assert!(errors.contains("case.flow:2") && errors.contains("expected `)`"), "{errors}");
}

#[test]
fn huge_and_deep_lines_are_laid_out() {
    let numbers: Vec<_> = (0..30_000).map(|number| number.to_string()).collect();
    let filled = formatted(&format!("let a = [\n{}]", numbers.join(",")));
    assert!(filled.lines().all(|line| line.len() <= 120) && filled.lines().count() < 2_000);
    let deep = formatted(&format!("let a = {}1{}", "[".repeat(200), "]".repeat(200)));
    assert_eq!(formatted(&deep), deep);
}

#[test]
fn a_file_that_indentation_would_make_too_long_is_refused() {
    for line in ["1,\n", "#\n"] {
        let text = format!("let a = {}{}{}", "[\n".repeat(200), line.repeat(25_000), "]".repeat(200));
        let errors = language::format(&source(&text)).unwrap_err().render(false);
        assert!(errors.contains("`case.flow` would be too long once laid out"), "{errors}");
    }
}

#[test]
fn the_sample_programs_are_in_the_style() {
    let folders = ["examples", "operators/library", "bench-debs2011", "../shared/programs"];
    for file in folders.iter().flat_map(|folder| flow_files(&repository().join(folder))) {
        assert!(formatted(&file.text) == file.text, "run `tappet fmt {}`", file.name);
    }
}

#[test]
fn spaces_and_indentation_make_no_difference() {
    for (seed, file) in flow_files(&repository()).iter().enumerate().filter(|(_, file)| tree(&file.text).is_some()) {
        let (tidy, random) = (survives(&file.text), Random::new(seed as u64, "spaces"));
        let blanks = || random.pick(&[" ", "\t", "   ", " \t "]);
        let untidy = respaced(&tidy, |gap| match gap {
            "" => String::new(),
            _ => gap.replace('\n', &format!("{}\n{}", blanks(), blanks())) + blanks(),
        });
        assert_eq!(formatted(&untidy), tidy, "{}", file.name);
    }
}

#[test]
fn breaks_and_comments_anywhere_are_survived() {
    let files = flow_files(&repository());
    let mut parsed = 0;
    let seeds = chosen_seeds().unwrap_or(0..600);
    for seed in seeds.clone() {
        let random = Random::new(seed, "breaks");
        let text = &files[random.below(files.len())].text;
        let items = syntax::parse(0, text).0.items;
        let Some(item) = random.find(&items, |item| item.span.range().len() < 2_000) else { continue };
        let changed = respaced(&text[item.span.range()], |gap| match random.chance(6) {
            true => random.pick(&["\n ", "\n\n ", " # a\n ", "\n # b\n ", "\n\n# c\n\n ", " ", "", ";\n "]).to_owned(),
            false => gap.to_owned(),
        });
        if tree(&changed).is_some() {
            survives(&changed);
            parsed += 1;
        }
    }
    assert!(parsed >= (seeds.end - seeds.start) / 3, "only {parsed} changed programs could be parsed");
}

#[test]
fn random_programs_survive() {
    for seed in chosen_seeds().unwrap_or(0..15) {
        survives(&generate::program(seed));
    }
}
