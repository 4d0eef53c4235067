//! Notes the transitions that a turn tries, and what their code compares, for a debugger.

use tappet_events::{Type, json};
use tappet_language::ir::{Code, Comparison, Machine, PlaceId, Trigger};

use super::datum::Datum;

const TRIED_MAX: usize = 100;
const COMPARED_MAX: usize = 8;
const OPERAND_CHARS_MAX: usize = 80;

#[derive(Clone, Debug)]
pub struct Tried {
    pub transition: usize,
    /// The state that the instance was in.
    pub state: usize,
    /// None if the guard faulted.
    pub holds: Option<bool>,
    pub compared: Vec<Compared>,
}

#[derive(Clone, Debug)]
pub struct Compared {
    pub place: PlaceId,
    /// Such as `3 >= 5`.
    pub text: String,
    pub holds: bool,
}

pub struct Watch {
    scaffold: Option<PlaceId>,
    pub tried: Vec<Tried>,
    is_listening: bool,
}

/// The place of a pattern's own code, which surrounds the user's guards and means nothing to them.
pub fn scaffold(machine: &Machine) -> Option<PlaceId> {
    let (first, others) = machine.transitions.split_first()?;
    let mut is_generated = machine.transitions.iter().any(|each| matches!(each.trigger, Trigger::Immediate));
    let is_quoted = |code| matches!(code, Code::Expr(expr) if ![0, first.place].contains(&expr.place));
    for action in machine.transitions.iter().flat_map(|transition| &transition.action) {
        Code::Stmt(action).visit(&mut |code| is_generated |= is_quoted(code));
    }
    (is_generated && !others.is_empty() && others.iter().all(|other| other.place == first.place)).then_some(first.place)
}

impl Watch {
    pub fn new(scaffold: Option<PlaceId>) -> Watch {
        Watch { scaffold, tried: Vec::new(), is_listening: false }
    }

    pub fn begin_guard(&mut self, transition: usize, state: usize) {
        self.is_listening = self.tried.len() < TRIED_MAX;
        self.tried.extend(self.is_listening.then(|| Tried { transition, state, holds: None, compared: Vec::new() }));
    }

    /// A pattern tests its steps within an action, so there it listens on.
    pub fn end_guard(&mut self, holds: Option<bool>) {
        if let Some(tried) = self.tried.last_mut().filter(|_| self.is_listening) {
            tried.holds = holds;
        }
        self.is_listening &= self.scaffold.is_some() && holds == Some(true);
    }

    pub fn compare(&mut self, place: PlaceId, comparison: Comparison, ty: &Type, operands: &[Datum], holds: bool) {
        let is_written = place != 0 && self.scaffold != Some(place);
        let Some(tried) = self.tried.last_mut().filter(|_| self.is_listening && is_written) else { return };
        let text = comparison_text(comparison, ty, operands);
        if tried.compared.len() < COMPARED_MAX && !tried.compared.iter().any(|it| it.place == place && it.text == text)
        {
            tried.compared.push(Compared { place, text, holds });
        }
    }
}

fn comparison_text(comparison: Comparison, ty: &Type, operands: &[Datum]) -> String {
    let sign = comparison.sign();
    let [left, right] = [0, 1].map(|side| {
        let text = json::value_text(ty, &operands[side].to_value(ty));
        text.char_indices().nth(OPERAND_CHARS_MAX).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
    });
    format!("{left} {sign} {right}")
}
