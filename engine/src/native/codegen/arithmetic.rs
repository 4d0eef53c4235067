//! Arithmetic, conversions and comparisons.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use tappet_events::{Type, Value as Constant, key};
use tappet_language::ir::{BinaryOp, Comparison, Expr, Op, PlaceId};

use super::builder::Builder;
use crate::native::layout::Cause;
use crate::native::runtime::helpers;

impl<'a> Builder<'a> {
    fn float(&mut self, word: Value) -> Value {
        self.code.ins().bitcast(F64, MemFlagsData::new(), word)
    }

    fn bits(&mut self, float: Value) -> Value {
        self.code.ins().bitcast(I64, MemFlagsData::new(), float)
    }

    pub fn negate(&mut self, operand: &'a Expr, place: PlaceId) -> Value {
        let word = self.value(operand)[0];
        if operand.ty == Type::Float {
            return self.code.ins().bxor_imm_s(word, i64::MIN);
        }
        let least = self.code.ins().icmp_imm_s(IntCC::Equal, word, i64::MIN);
        self.fault_if(least, Cause::Overflow, place);
        self.code.ins().ineg(word)
    }

    pub fn binary(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, place: PlaceId) -> Vec<Value> {
        let (a, b) = (self.value(left), self.value(right));
        match left.ty {
            Type::Float => vec![self.float_binary(op, a[0], b[0], place)],
            Type::Wide => {
                let (a, b) = (self.code.ins().iconcat(a[0], a[1]), self.code.ins().iconcat(b[0], b[1]));
                let result = if op == BinaryOp::Add { self.code.ins().iadd(a, b) } else { self.code.ins().isub(a, b) };
                let (low, high) = self.code.ins().isplit(result);
                vec![low, high]
            }
            _ => {
                let (result, overflow) = match op {
                    BinaryOp::Add => self.code.ins().sadd_overflow(a[0], b[0]),
                    BinaryOp::Subtract => self.code.ins().ssub_overflow(a[0], b[0]),
                    BinaryOp::Multiply => self.code.ins().smul_overflow(a[0], b[0]),
                    _ => return vec![self.divide(op, a[0], b[0], is_positive(right), place)],
                };
                self.fault_if(overflow, Cause::Overflow, place);
                vec![result]
            }
        }
    }

    fn divide(&mut self, op: BinaryOp, a: Value, b: Value, is_positive: bool, place: PlaceId) -> Value {
        if !is_positive {
            let zero = self.code.ins().icmp_imm_s(IntCC::Equal, b, 0);
            self.fault_if(zero, Cause::DivisionByZero, place);
            if op == BinaryOp::FloorDivide {
                let least = self.code.ins().icmp_imm_s(IntCC::Equal, a, i64::MIN);
                let minus_one = self.code.ins().icmp_imm_s(IntCC::Equal, b, -1);
                let both = self.code.ins().band(least, minus_one);
                self.fault_if(both, Cause::Overflow, place);
            }
        }
        let quotient = (op == BinaryOp::FloorDivide).then(|| self.code.ins().sdiv(a, b));
        let remainder = match quotient {
            Some(quotient) => {
                let whole = self.code.ins().imul(quotient, b);
                self.code.ins().isub(a, whole)
            }
            None => self.code.ins().srem(a, b),
        };
        // All ones if the processor rounded up: there is a remainder, and its sign is not the divisor's.
        let signs = self.code.ins().bxor(remainder, b);
        let differ = self.code.ins().sshr_imm_s(signs, 63);
        let rounded_up = if is_positive { differ } else { self.code.ins().select(remainder, differ, remainder) };
        match quotient {
            Some(quotient) => self.code.ins().iadd(quotient, rounded_up),
            None => {
                let correction = self.code.ins().band(b, rounded_up);
                self.code.ins().iadd(remainder, correction)
            }
        }
    }

    fn float_binary(&mut self, op: BinaryOp, left: Value, right: Value, place: PlaceId) -> Value {
        if matches!(op, BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Modulo) {
            let magnitude = self.code.ins().ishl_imm_s(right, 1);
            let zero = self.code.ins().icmp_imm_s(IntCC::Equal, magnitude, 0);
            self.fault_if(zero, Cause::DivisionByZero, place);
        }
        let (a, b) = (self.float(left), self.float(right));
        let result = match op {
            BinaryOp::Add => self.code.ins().fadd(a, b),
            BinaryOp::Subtract => self.code.ins().fsub(a, b),
            BinaryOp::Multiply => self.code.ins().fmul(a, b),
            BinaryOp::Divide => self.code.ins().fdiv(a, b),
            BinaryOp::FloorDivide => return self.call(helpers::float_floor_divide as _, &[left, right]),
            BinaryOp::Modulo => return self.call(helpers::float_modulo as _, &[left, right]),
        };
        self.bits(result)
    }

    pub fn convert(&mut self, operand: &'a Expr, expr: &Expr) -> Vec<Value> {
        let words = self.value(operand);
        match (&operand.ty, &expr.ty) {
            (from, to) if from == to => words,
            (Type::Wide, Type::Float) => vec![self.call(helpers::wide_to_float as _, &words)],
            (Type::Wide, _) => {
                let sign = self.code.ins().sshr_imm_s(words[0], 63);
                let too_large = self.code.ins().icmp(IntCC::NotEqual, sign, words[1]);
                self.fault_if(too_large, Cause::Overflow, expr.place);
                vec![words[0]]
            }
            (Type::Float, _) => {
                let float = self.float(words[0]);
                for (outside, bound) in
                    [(FloatCC::UnorderedOrLessThan, i64::MIN as f64), (FloatCC::GreaterThanOrEqual, -(i64::MIN as f64))]
                {
                    let bound = self.code.ins().f64const(bound);
                    let too_large = self.code.ins().fcmp(outside, float, bound);
                    self.fault_if(too_large, Cause::Overflow, expr.place);
                }
                vec![self.code.ins().fcvt_to_sint_sat(I64, float)]
            }
            (_, Type::Float) => {
                let float = self.code.ins().fcvt_from_sint(F64, words[0]);
                vec![self.bits(float)]
            }
            (_, Type::Wide) => vec![words[0], self.code.ins().sshr_imm_s(words[0], 63)],
            _ => words,
        }
    }

    /// Gives a key its one spelling.
    pub fn canonical(&mut self, mut words: Vec<Value>, ty: &Type) -> Vec<Value> {
        for &at in &self.statics.shape(ty).floats {
            let magnitude = self.code.ins().band_imm_s(words[at], i64::MAX);
            let unsigned_zero = self.code.ins().select(magnitude, words[at], magnitude);
            let is_nan =
                self.code.ins().icmp_imm_s(IntCC::SignedGreaterThan, magnitude, f64::INFINITY.to_bits() as i64);
            let nan = self.int(key::NAN_BITS);
            words[at] = self.code.ins().select(is_nan, nan, unsigned_zero);
        }
        words
    }

    /// Gives a byte.
    pub fn compare(&mut self, comparison: Comparison, left: &'a Expr, right: &'a Expr) -> Value {
        let operands = self.values(&[left, right]);
        let (a, b, ty) = (&operands[0], &operands[1], &left.ty);
        let (of_ints, of_floats) = match comparison {
            Comparison::Equal => (IntCC::Equal, FloatCC::Equal),
            Comparison::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
            Comparison::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Comparison::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Comparison::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            Comparison::GreaterOrEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        };
        let is_null = |expr: &Expr| matches!(expr.op, Op::Constant(Constant::Null));
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let difference = match ty {
            Type::Float => {
                let (a, b) = (self.float(a[0]), self.float(b[0]));
                return self.code.ins().fcmp(of_floats, a, b);
            }
            Type::Int | Type::Time | Type::Duration | Type::Bool => return self.code.ins().icmp(of_ints, a[0], b[0]),
            _ if is_null(left) || is_null(right) => return self.code.ins().icmp(of_ints, a[0], b[0]),
            _ if ty.words() == 0 => self.int(0),
            _ if is_equality => self.difference(a, b, ty),
            _ => self.ask(helpers::order as _, a, b, ty),
        };
        let truth = self.code.ins().icmp_imm_s(of_ints, difference, 0);
        debug_assert_eq!(self.code.func.dfg.value_type(truth), I8);
        truth
    }

    /// Zero if the values are equal.
    fn difference(&mut self, a: &[Value], b: &[Value], ty: &Type) -> Value {
        let shape = self.statics.shape(ty);
        if !shape.floats.is_empty() || !shape.collections.is_empty() {
            return self.ask(helpers::differ as _, a, b, ty);
        }
        let changes: Vec<Value> = a.iter().zip(b).map(|(&a, &b)| self.code.ins().bxor(a, b)).collect();
        let difference = self.any(changes).expect("the type has words");
        // Short texts are equal exactly when their words are, and are never equal to long ones.
        match self.points(a, ty) {
            Some(long) => self.rarely(long, &[difference], |this| vec![this.ask(helpers::differ as _, a, b, ty)])[0],
            None => difference,
        }
    }

    fn ask(&mut self, helper: *const (), a: &[Value], b: &[Value], ty: &Type) -> Value {
        let arguments = [self.shape(ty), self.spill(&[a, b].concat())];
        self.call(helper, &arguments)
    }
}

fn is_positive(expr: &Expr) -> bool {
    matches!(&expr.op, Op::Constant(constant) if constant.to_word() as i64 > 0)
}
