//! Works out a machine's initial values and timers outside any run.

use tappet_events::Value;
use tappet_language::ir::{Expr, Machine};

use super::datum::Datum;
use super::evaluate::{Context, Frame, Stop};
use crate::Executable;

/// What one expression may build, and how many turns its loops may take.
const BYTES_MAX: u64 = 64 << 20;
const TURNS_MAX: u64 = 1_000_000;

pub struct Evaluator<'a> {
    context: Context<'a>,
    machine: &'a Machine,
    shared: Vec<Datum>,
    variables: Vec<Datum>,
}

impl<'a> Evaluator<'a> {
    pub fn new(executable: &'a Executable, machine: &'a Machine, shared: &[Value], now: i64) -> Evaluator<'a> {
        Evaluator {
            context: Context { turns_max: TURNS_MAX, ..Context::new(executable, BYTES_MAX, now) },
            machine,
            shared: shared.iter().map(Datum::of).collect(),
            variables: vec![Datum::NULL; machine.variables.len()],
        }
    }

    /// Every variable that an expression reads must be set first.
    pub fn set(&mut self, variable: usize, value: &Value) {
        self.variables[variable] = Datum::of(value);
    }

    pub fn evaluate(&mut self, key: &Value, expr: &Expr) -> Result<Value, String> {
        let mut frame = Frame::of_machine(self.context, self.machine, &mut self.shared);
        (frame.key, frame.variables) = (Some(key), std::mem::take(&mut self.variables));
        let result = frame.evaluate(expr);
        self.variables = frame.variables;
        result.map(|datum| datum.to_value(&expr.ty)).map_err(|stop| match stop {
            Stop::Fault(fault, _) => fault.to_string(),
            Stop::TooLarge | Stop::Break(_) => format!("it needs more than {BYTES_MAX} bytes"),
        })
    }
}
