//! Runs a program of one input and one output over values, in both engines.

use tappet::internal::events::{Reject, Rows, Type, Value, json};
use tappet::internal::{Options, Report, executable};
use tappet::{Compiler, Program};
use tappet_tests::{Ran, run_rows};

pub const ENGINES: [Engine; 2] = [Engine::Interpreted, Engine::Compiled];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Interpreted,
    Compiled,
}

pub struct Outcome {
    pub ty: Type,
    /// The fields of each event.
    pub rows: Vec<Vec<Value>>,
    pub rejects: Vec<Reject>,
    pub report: Report,
}

impl Outcome {
    pub fn json(&self) -> Vec<String> {
        self.rows.iter().map(|row| json::value_text(&self.ty, &Value::Record(row.clone()))).collect()
    }
}

pub fn compile(text: &str) -> Program {
    let program = Compiler::new().compile_text("case.flow", text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(program.warnings(), None, "using the library gives no warning");
    program
}

pub fn run(program: &Program, engine: Engine, events: &[Value], configure: impl FnOnce(&mut Options)) -> Outcome {
    let input = &executable(program).program().inputs[0].spec.event;
    let mut rows = Rows::new(input.words());
    events.iter().for_each(|event| rows.push_value(input, event));
    let ran = run_rows(program, rows, |options| {
        options.interpret = engine == Engine::Interpreted;
        configure(options);
    });
    let Ran { ty, rows, rejects, report, .. } = ran.unwrap_or_else(|error| panic!("{engine:?}: {error}"));
    Outcome { ty, rows, rejects, report }
}
