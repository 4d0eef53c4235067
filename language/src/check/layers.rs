//! Builds the `let`s and tests for null that go around an operation.
//!
//! An operation opens each operand, works on the plain values, and closes the layers around its
//! result. Opening looks through the layers of an operand, so a chain of operations on an optional
//! tests it once and makes no optionals in between.

use tappet_events::Value;

use super::{Checker, build, inspect};
use crate::ir::{Expr, LocalId, Op, Root, Stmt};

/// The most layers that are taken over from operands. Both operands' add up, so depth could double at each step.
const PEELED_LAYERS_MAX: usize = 16;

enum Layer {
    Statements(Vec<Stmt>),
    IfSome(Expr, LocalId),
    /// An operand that is known to be null.
    Null,
}

/// Outermost first.
#[derive(Default)]
pub struct Layers {
    layers: Vec<Layer>,
    /// Whether an operand's type is optional.
    optional: bool,
}

impl Layers {
    pub fn push(&mut self, statement: Stmt) {
        self.extend(vec![statement]);
    }

    pub fn extend(&mut self, statements: Vec<Stmt>) {
        match self.layers.last_mut() {
            Some(Layer::Statements(earlier)) => earlier.extend(statements),
            _ => self.layers.push(Layer::Statements(statements)),
        }
    }

    pub fn perform(&mut self, value: Expr) {
        let mut statements = Vec::new();
        build::perform(value, &mut statements);
        self.extend(statements);
    }

    /// Moves out the statements that `value` starts with.
    pub fn hoist(&mut self, value: Expr) -> Expr {
        let Op::Block(statements, value) = value.op else { return value };
        self.extend(statements);
        *value
    }

    /// The layers as statements, with nothing inside.
    pub fn into_statements(self) -> Vec<Stmt> {
        let mut statements = Vec::new();
        build::perform(self.close_or(build::unit(), build::unit()), &mut statements);
        statements
    }

    /// Gives `result`, or null if an operand is.
    pub fn close(self, result: Expr) -> Expr {
        let result = if self.optional { build::some(result) } else { result };
        let null = build::null(&result.ty);
        self.close_or(result, null)
    }

    /// Gives `result`, or `otherwise` if an operand is null. `otherwise` is repeated for each test.
    pub fn close_or(self, result: Expr, otherwise: Expr) -> Expr {
        let mut tests = self.layers.iter().filter(|layer| !matches!(layer, Layer::Statements(_))).count();
        let mut otherwise = Some(otherwise);
        let mut next_otherwise = || {
            tests -= 1;
            if tests == 0 { otherwise.take() } else { otherwise.clone() }.expect("one for each test")
        };
        self.layers.into_iter().rev().fold(result, |inner, layer| match layer {
            Layer::Statements(statements) => build::block(statements, inner),
            Layer::IfSome(value, local) => build::if_some(value, local, inner, next_otherwise()),
            Layer::Null => next_otherwise(),
        })
    }
}

impl Checker<'_> {
    /// Whether it is cheap, and gives the same wherever it is repeated.
    pub(super) fn is_stable(&self, expr: &Expr) -> bool {
        match &expr.op {
            Op::Constant(_) | Op::Now | Op::Key | Op::Event(_) => true,
            Op::Read(Root::Local(local)) => !self.code.changeable[*local],
            Op::Field(whole, _) | Op::Some(whole) => inspect::is_simple(whole) && self.is_stable(whole),
            Op::Record(fields) => fields.iter().all(|field| inspect::is_simple(field) && self.is_stable(field)),
            _ => false,
        }
    }

    /// Works the value out now, and gives code that reads it.
    pub(super) fn keep_as(&mut self, name: &str, value: Expr, layers: &mut Layers) -> Expr {
        let value = layers.hoist(value);
        if self.is_stable(&value) {
            return value;
        }
        let local = self.code.local(name, value.ty.clone(), false);
        let read = build::read(local, &value.ty);
        layers.push(Stmt::Let(local, value));
        read
    }

    pub(super) fn keep(&mut self, value: Expr, layers: &mut Layers) -> Expr {
        self.keep_as("", value, layers)
    }

    /// Like [`Self::keep`], for a value that is used up before anything changes, and so needs no copy.
    pub(super) fn share(&mut self, value: Expr, layers: &mut Layers) -> Expr {
        let value = layers.hoist(value);
        if inspect::is_view(&value) { value } else { self.keep(value, layers) }
    }

    /// Gives a copy of a view locals of its own, so that it can stand inside another copy.
    pub(super) fn refresh(&mut self, view: &mut Expr, renamed: Option<(LocalId, LocalId)>) {
        match &mut view.op {
            Op::Read(Root::Local(local)) => {
                *local = renamed.filter(|(old, _)| old == local).map_or(*local, |(_, new)| new)
            }
            Op::Field(whole, _) | Op::Some(whole) | Op::Get(whole, _) => self.refresh(whole, renamed),
            Op::IfSome { value, local, then, .. } => {
                self.refresh(value, renamed);
                let fresh = self.code.local("", value.ty.required().clone(), false);
                self.refresh(then, Some((std::mem::replace(local, fresh), fresh)));
            }
            _ => {}
        }
    }

    /// The value without its `?`, by at most one test.
    pub(super) fn open_once(&mut self, name: &str, value: Expr, layers: &mut Layers) -> Expr {
        if !value.ty.is_optional() {
            return value;
        }
        layers.optional = true;
        let value = layers.hoist(value);
        let ty = value.ty.required().clone();
        match value.op {
            Op::Some(present) => *present,
            Op::Constant(present) if !matches!(present, Value::Null) => build::constant(present, ty),
            _ => {
                let local = self.code.local(name, ty.clone(), false);
                let is_null = matches!(value.op, Op::Constant(_));
                layers.layers.push(if is_null { Layer::Null } else { Layer::IfSome(value, local) });
                build::read(local, &ty)
            }
        }
    }

    /// The value without its `?`.
    pub(super) fn open(&mut self, mut value: Expr, layers: &mut Layers) -> Expr {
        while value.ty.is_optional() && layers.layers.len() < PEELED_LAYERS_MAX {
            value = layers.hoist(value);
            match value.op {
                Op::IfSome { value: tested, local, then, otherwise }
                    if matches!(otherwise.op, Op::Constant(Value::Null)) =>
                {
                    layers.optional = true;
                    layers.layers.push(Layer::IfSome(*tested, local));
                    value = *then;
                }
                _ => break,
            }
        }
        self.open_once("", value, layers)
    }

    /// Makes operands safe to work out in any order, or not at all, by keeping them if any has effects.
    pub(super) fn settle_order(&mut self, operands: Vec<Expr>, layers: &mut Layers) -> Vec<Expr> {
        if operands.len() < 2 {
            return operands;
        }
        self.work += operands.iter().map(inspect::size).sum::<usize>() / 2;
        match operands.iter().any(inspect::has_effects) {
            true => operands.into_iter().map(|operand| self.keep(operand, layers)).collect(),
            false => operands,
        }
    }

    /// Both values without their `?`.
    pub(super) fn open_pair(&mut self, left: Expr, right: Expr, layers: &mut Layers) -> (Expr, Expr) {
        if !left.ty.is_optional() && !right.ty.is_optional() {
            return (left, right);
        }
        let (left, right) = self.settle_pair(left, right, layers);
        (self.open(left, layers), self.open(right, layers))
    }

    pub(super) fn settle_pair(&mut self, left: Expr, right: Expr, layers: &mut Layers) -> (Expr, Expr) {
        let [left, right] = self.settle_order(vec![left, right], layers).try_into().expect("two operands");
        (left, right)
    }

    /// `value ?? otherwise`, where `otherwise` has the result's type.
    pub(super) fn or_else(&mut self, value: Expr, otherwise: Expr) -> Expr {
        let mut layers = Layers::default();
        let present = match inspect::is_simple(&otherwise) && inspect::size(&otherwise) < 32 {
            true => self.open(value, &mut layers),
            false => self.open_once("", value, &mut layers),
        };
        layers.close_or(self.convert(present, &otherwise.ty), otherwise)
    }

    pub(super) fn or_zero(&mut self, value: Expr) -> Expr {
        let zero = build::zero(value.ty.required());
        self.or_else(value, zero)
    }

    pub(super) fn is_present(&mut self, value: Expr) -> Expr {
        let mut layers = Layers::default();
        let present = self.open(value, &mut layers);
        layers.perform(present);
        layers.close_or(build::boolean(true), build::boolean(false))
    }
}
