//! What a faulty member can send: messages within a running group, evidence, rules, events' bodies and results.
//!
//! The first byte chooses among them.

#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use tappet_engine::checkpoint::Recipe;
use tappet_events::{InputSpec, Type, Value};
use tappet_fuzz::{formats, seeds, watchdog};
use tappet_group::body::{self, Codec};
use tappet_group::evidence;
use tappet_group::file::GroupFile;
use tappet_group::rule::{Source, read_lines};
use tappet_trust::{Certificate, forgery};

const RUN: u8 = 0;
const MESSAGE: u8 = 1;
const EVIDENCE: u8 = 2;
const BODY: u8 = 3;
const RULE: u8 = 4;

const FIXTURES: &str = "cli/tests/trust/version-1";

static GROUP: LazyLock<GroupFile> =
    LazyLock::new(|| GroupFile::read(&seeds::path(FIXTURES).join("group.toml")).unwrap());
static SPEC: LazyLock<InputSpec> = LazyLock::new(|| {
    let groups = Type::Map(Arc::new(Type::Float), Arc::new(Type::List(Arc::new(Type::Text.optional()))));
    formats::spec_of(vec![("n", Type::Float), ("ok", Type::Bool.optional()), ("name", Type::Text), ("groups", groups)])
});

fuzz_target!(init: seeds::plant("byzantine", first_inputs()), |data: &[u8]| {
    watchdog::reset();
    match data {
        [RUN, bytes @ ..] => forgery::run(bytes),
        [MESSAGE, bytes @ ..] => forgery::deliver(bytes),
        [EVIDENCE, bytes @ ..] => check_evidence(bytes),
        [BODY, bytes @ ..] => _ = check_body(bytes),
        [RULE, bytes @ ..] => _ = check_rule(bytes),
        _ => {}
    }
});

fn first_inputs() -> Vec<Vec<u8>> {
    let list = Value::List([Value::Null, Value::text("a")].into());
    let groups = Value::Map([(Value::Float(0.5), list)].into());
    let event = Value::Record(vec![Value::Time(0), Value::Float(1.5), Value::Bool(true), Value::text("é"), groups]);
    let mut recipe = Recipe::default();
    recipe.files.push(("p.flow".to_owned(), "input a: { n: int }".to_owned()));

    let mut inputs =
        vec![seeds::tagged(&[BODY], encode(&event)), seeds::tagged(&[RULE], Source::new(recipe).to_bytes())];
    let evidence = ["certificate", "proof"].into_iter().flat_map(|extension| seeds::files(&[FIXTURES], extension));
    inputs.extend(evidence.map(|bytes| seeds::tagged(&[EVIDENCE], bytes)));
    inputs.extend(forgery::sample_runs().map(|bytes| seeds::tagged(&[RUN], bytes)));
    inputs.extend(forgery::sample_messages().into_iter().map(|bytes| seeds::tagged(&[MESSAGE], bytes)));
    inputs
}

/// The fuzzer has no key, so a certificate that passes says what a real one does.
fn check_evidence(bytes: &[u8]) {
    static REAL: LazyLock<Certificate> =
        LazyLock::new(|| Certificate::from_bytes(&seeds::files(&[FIXTURES], "certificate")[0]).unwrap());
    let is_sound = evidence::verify(&GROUP, bytes).is_ok();
    if let Ok(found) = Certificate::from_bytes(bytes) {
        let said = |it: &Certificate| (it.rule.clone(), it.context.clone(), it.claim, it.result.clone());
        assert!(!is_sound || said(&found) == said(&REAL), "a forged certificate passes");
        _ = (read_lines(&found.result), evidence::context_title(&GROUP, &found.rule, &found.context));
    }
}

fn encode(event: &Value) -> Vec<u8> {
    let (codec, mut bytes) = (Codec::new(&SPEC).unwrap(), Vec::new());
    let mut rows = codec.rows();
    rows.push_value(&SPEC.event, event);
    codec.encode(rows.row(0), &mut bytes);
    bytes
}

fn decode(bytes: &[u8]) -> Option<Value> {
    let codec = Codec::new(&SPEC).unwrap();
    let mut rows = codec.rows();
    let outcome = codec.decode(0, "", body::split(bytes)?.1, &mut rows);
    assert_eq!(rows.len(), usize::from(outcome.is_ok()));
    outcome.ok().map(|()| rows.row(0).to_value(&SPEC.event))
}

fn check_body(bytes: &[u8]) -> Option<()> {
    let event = decode(bytes)?;
    assert!(event.fits(&SPEC.event));
    assert_eq!(decode(&encode(&event)), Some(event));
    Some(())
}

fn check_rule(bytes: &[u8]) -> Option<()> {
    let again = Source::from_bytes(bytes).ok()?.to_bytes();
    assert_eq!(Source::from_bytes(&again).unwrap().to_bytes(), again);
    Some(())
}
