//! The API as it was released. This must go on compiling, so add to it and change nothing.

// Nothing here is run, and each signature is written out on purpose.
#![allow(dead_code, clippy::type_complexity)]

use std::error::Error;
use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;
use tappet::trust::{
    self, Alert, Consumer, Group, GroupOptions, Misbehaviour, Notice, Producer, Replica, Rule, Verified,
};
use tappet::{
    CompileError, Compiler, Function, Output, Program, Reject, RejectKind, Results, Run, RunError, RunOptions,
    TestOutcome,
};

type Ran<T> = Result<T, RunError>;
type Trusted<T> = Result<T, trust::Error>;

fn is_value<T: Clone + Debug + Send + Sync + 'static>() {}
fn is_handle<T: Debug + Send + 'static>() {}
fn is_error<T: Error + Clone + Send + Sync + 'static>() {}
fn is_shown<T: Display>() {}
fn is_compared<T: Eq>() {}
fn is_default<T: Default>() {}
fn is_function<Signature>(_: impl Function<Signature>) {}

const TRAITS: &[fn()] = &[
    is_value::<(Compiler, Program, RunOptions, Results, Output, Reject, RejectKind, TestOutcome)>,
    is_value::<(Group, GroupOptions, Rule, Alert, Misbehaviour, Notice, Verified)>,
    is_handle::<(Run, Producer, Consumer, Replica)>,
    is_error::<CompileError>,
    is_error::<RunError>,
    is_error::<trust::Error>,
    is_shown::<Output>,
    is_shown::<Reject>,
    is_shown::<Alert>,
    is_shown::<Misbehaviour>,
    is_compared::<(Reject, RejectKind, RunError, TestOutcome, trust::Error)>,
    is_default::<(Compiler, RunOptions, GroupOptions)>,
];

fn compiling() {
    let _: fn() -> Compiler = Compiler::new;
    let _: fn(Compiler, &str, f64) -> Compiler = Compiler::set;
    let _: fn(Compiler, &str, fn(i64) -> bool) -> Compiler = Compiler::function;
    let _: fn(Compiler, u64) -> Compiler = Compiler::step_budget;
    let _: fn(&Compiler, PathBuf) -> Result<Program, CompileError> = Compiler::compile_file;
    let _: fn(&Compiler, &str, &str) -> Result<Program, CompileError> = Compiler::compile_text;
    is_function(|_: i64, _: f64, _: bool, _: &str, _: String, _: SystemTime, _: Duration, _: Option<&str>| 0.0);
    is_function(|it: Vec<Option<i64>>| Ok::<_, String>(it));
    is_function(SystemTime::now);

    let _: fn(&Program) -> Option<String> = Program::warnings;
    let _: fn(&Program) -> Vec<&str> = |program| program.inputs().chain(program.outputs()).collect();
    let _: fn(&Program) -> Vec<TestOutcome> = Program::test;
    let _: fn(TestOutcome) -> (String, Option<String>) = |outcome| (outcome.name, outcome.failure);
}

fn running() {
    let _: fn() -> RunOptions = RunOptions::new;
    let _: fn(RunOptions, NonZeroUsize) -> RunOptions = RunOptions::workers;
    let _: [fn(RunOptions, u64) -> RunOptions; 3] =
        [RunOptions::max_state, RunOptions::max_reorder, RunOptions::max_results];
    let _: fn(&Program) -> Ran<Run> = Program::start;
    let _: fn(&Program, &RunOptions) -> Ran<Run> = Program::start_with;
    let _: fn(&mut Run, &str, &Json) -> Ran<()> = Run::send;
    let _: fn(&mut Run, SystemTime) -> Ran<()> = Run::advance;
    let _: [fn(&mut Run) -> Ran<Results>; 2] = [Run::poll, Run::wait];
    let _: fn(Run) -> Ran<Results> = Run::finish;
    let _: fn(&RunError) -> bool = RunError::is_fatal;

    let _: fn(Results) -> (Vec<Output>, Vec<Reject>) = |results| (results.outputs, results.rejects);
    let _: fn(&Results) -> Ran<Vec<Json>> = |results| results.events("name");
    let _: fn(&Output) -> &str = Output::name;
    let _: fn(&Output) -> Ran<&str> = |output| output.deserialize();
    let _: fn(&Reject) -> RejectKind = Reject::kind;
    let _: fn(&Reject) -> &str = Reject::cause;
    let _: fn(&Reject) -> Option<u64> = Reject::event_number;
    let _: fn(&Reject) -> Option<&str> = Reject::record;
    let _ = [RejectKind::Late, RejectKind::Early, RejectKind::Fault];
}

fn trusting() {
    let _: fn() -> GroupOptions = GroupOptions::new;
    let _: fn(GroupOptions, usize) -> GroupOptions = GroupOptions::faults;
    let _: [fn(GroupOptions, &str) -> GroupOptions; 3] =
        [GroupOptions::replica, GroupOptions::producer, GroupOptions::consumer];
    let _: fn(GroupOptions, &str, u64) -> GroupOptions = GroupOptions::setting;
    let _: fn(PathBuf, &GroupOptions) -> Trusted<Group> = Group::create;
    let _: fn(PathBuf) -> Trusted<Group> = Group::open;
    let _: fn(&Group) -> Vec<&str> = |group| group.replicas().collect();
    let _: fn(&Group) -> SystemTime = Group::soonest_change;
    let _: fn(&Group, &str) -> Trusted<Replica> = Group::start_replica;
    let _: fn(&Group, &str, &Rule) -> Trusted<Producer> = Group::producer;
    let _: fn(&Group, &str) -> Trusted<Consumer> = Group::consumer;
    let _: fn(&Group, &[u8]) -> Trusted<Verified> = Group::verify;
    let _: fn(Replica) -> Trusted<()> = Replica::wait;

    let _: fn(&Compiler, PathBuf) -> Trusted<Rule> = Rule::compile_file;
    let _: fn(&Compiler, &str, &str) -> Trusted<Rule> = Rule::compile_text;
    let _: fn(&mut Rule, &str, &Json) -> Trusted<()> = Rule::add_state;
    let _: fn(&mut Rule) = Rule::clear_state;
    let _: fn(&mut Producer, &str, &Json) -> Trusted<()> = Producer::send;
    let _: fn(&mut Producer, SystemTime) -> Trusted<()> = Producer::mark;
    let _: fn(&mut Producer, Option<&Rule>, SystemTime) -> Trusted<()> = Producer::set_filter;
    let _: fn(&mut Producer) -> Trusted<()> = Producer::flush;
    let _: [fn(&mut Consumer, &str, &Rule, SystemTime) -> Trusted<()>; 2] = [Consumer::deploy, Consumer::set_state];
    let _: fn(&mut Consumer, &str, SystemTime) -> Trusted<()> = Consumer::remove;
    let _: fn(&mut Consumer, &str) -> Trusted<()> = Consumer::watch;
    let _: fn(&mut Consumer, Duration) -> Trusted<Option<Notice>> = Consumer::receive;

    let _: fn(Alert) -> (Notice, Verified) = |it| (Notice::Alert(it.clone()), Verified::Alert(it));
    let _: fn(Misbehaviour) -> (Notice, Verified) = |it| (Notice::Misbehaviour(it.clone()), Verified::Misbehaviour(it));
    let _: fn(String) -> Notice = Notice::Unconfirmed;
    let _: fn(&Alert) -> &str = Alert::rule;
    let _: fn(&Alert) -> Range<SystemTime> = Alert::span;
    let _: fn(&Alert, &str) -> Trusted<Vec<Json>> = Alert::events;
    let _: fn(&Alert) -> Vec<&str> = |alert| alert.rejects().collect();
    let _: fn(&Alert) -> Vec<u8> = Alert::certificate;
    let _: fn(&Misbehaviour) -> &str = Misbehaviour::culprit;
    let _: fn(&Misbehaviour) -> &[u8] = Misbehaviour::proof;
}
