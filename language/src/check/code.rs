//! What the checker knows about the node whose code it is writing.

use tappet_events::Type;

use super::summary::SummaryUse;
use super::{Checked, Checker};
use crate::ir::{Expr, LabelId, Local, LocalId};

/// The kind of code, which decides what it may read and do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Site {
    /// Worked out when the program is compiled.
    #[default]
    Constant,
    /// A guard, a timer, a key or an initial value, which changes nothing.
    Query,
    Action,
    SharedGuard,
    SharedAction,
    /// Only checked, never run, so it may do anything: inside `type(…)`, or a function that is not used.
    Unrun,
}

#[derive(Default)]
pub struct NodeCode<'a> {
    pub site: Site,
    pub locals: Vec<Local>,
    /// For each local, whether it can change.
    pub changeable: Vec<bool>,
    pub labels: LabelId,
    /// None where no use has settled the key.
    pub key: Option<Type>,
    /// Each port's event, as the machine declares it.
    pub events: Vec<Expr>,
    /// The port whose event is at hand.
    pub current_port: Option<usize>,
    pub outputs: Vec<OutputSlot<'a>>,
    pub summaries: Vec<SummaryUse<'a>>,
    /// For each summary, in the order that they are made, whether to assume that events are dropped from it.
    pub drops: Vec<bool>,
    /// What to assume of the rest.
    pub drops_by_default: bool,
    pub flow: Flow,
}

pub struct OutputSlot<'a> {
    pub name: Option<&'a str>,
    /// None until the first `emit`, if it is not declared.
    pub event: Option<Type>,
    pub declared: bool,
    /// Whether an `emit` widened the type, so that the earlier ones must be written again.
    pub widened: bool,
}

/// What is in force only within one function's body.
#[derive(Default)]
pub struct Flow {
    pub exit: Option<Exit>,
    pub loops: Vec<LoopExits>,
    /// Set inside a function that was passed as an argument.
    pub forbids_emit: bool,
    /// Where a summary can be made: the type of the events that it will be given.
    pub summary_event: Option<Type>,
}

/// Where `return` goes.
pub struct Exit {
    pub result: Option<Type>,
    /// Made by the first `return`: the label, and the local that takes a result.
    pub target: Option<(LabelId, Option<LocalId>)>,
}

/// The labels of `break` and `continue`, each made when first used.
#[derive(Default)]
pub struct LoopExits {
    pub after: Option<LabelId>,
    pub next: Option<LabelId>,
}

impl<'a> NodeCode<'a> {
    pub fn local(&mut self, name: &str, ty: Type, changeable: bool) -> LocalId {
        self.locals.push(Local { name: name.to_owned(), ty });
        self.changeable.push(changeable);
        self.locals.len() - 1
    }

    pub fn label(&mut self) -> LabelId {
        self.labels += 1;
        self.labels - 1
    }
}

impl<'a> Checker<'a> {
    /// Checks the code of another node, and gives back what is known of it.
    pub(super) fn in_node<T>(&mut self, code: NodeCode<'a>, check: impl FnOnce(&mut Self) -> T) -> (T, NodeCode<'a>) {
        let outer = std::mem::replace(&mut self.code, code);
        let result = check(self);
        (result, std::mem::replace(&mut self.code, outer))
    }

    pub(super) fn at_site<T>(&mut self, site: Site, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.code.site, site);
        let result = check(self);
        self.code.site = outer;
        result
    }

    pub(super) fn in_flow<T>(&mut self, flow: Flow, check: impl FnOnce(&mut Self) -> T) -> (T, Flow) {
        let outer = std::mem::replace(&mut self.code.flow, flow);
        let result = check(self);
        (result, std::mem::replace(&mut self.code.flow, outer))
    }

    /// The type of some code, which is then thrown away.
    pub(super) fn type_of(&mut self, check: impl FnOnce(&mut Self) -> Checked<Expr>) -> Checked<Type> {
        let (locals, externs, nodes) = (self.code.locals.len(), self.program.externs.len(), self.program.nodes.len());
        let flow = Flow { summary_event: self.code.flow.summary_event.clone(), ..Flow::default() };
        let (result, _) = self.in_flow(flow, |checker| checker.at_site(Site::Unrun, check));
        self.code.locals.truncate(locals);
        self.code.changeable.truncate(locals);
        // Naming a stream can make nodes, which keep their calls.
        if self.program.nodes.len() == nodes {
            self.program.externs.truncate(externs);
        }
        result.map(|value| value.ty)
    }
}
