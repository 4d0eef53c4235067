//! Changes to the graph and the state diagrams, made as changes to the text.

mod arguments;
mod declarations;
mod machines;
mod pipes;
mod splices;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tappet_language::survey::Depth;
use tappet_language::syntax::parse;

use self::splices::Splices;
use crate::diff::{self, TextEdit};
use crate::graph::Field;
use crate::outline::{Outline, StreamRef};
use crate::program::Program;
use crate::{Document, Refusal};

/// `studio/web/src/api/studio.ts` says what each does.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Edit {
    AddDeclarations {
        text: String,
    },
    AddInput {
        name: String,
        event: String,
        fields: Option<Vec<Field>>,
    },
    AddOutput {
        name: String,
        from: StreamRef,
    },
    AddOperator(NewOperator),
    SetArguments {
        node: String,
        arguments: BTreeMap<String, String>,
    },
    Connect {
        from: StreamRef,
        to: String,
        port: String,
    },
    Disconnect {
        to: String,
        port: String,
    },
    Remove {
        node: String,
    },
    AddMachine {
        name: String,
        parameters: String,
        state: String,
    },
    AddState {
        machine: String,
        name: String,
    },
    RemoveState {
        machine: String,
        name: String,
    },
    AddTransition {
        machine: String,
        from: Option<String>,
        #[serde(flatten)]
        text: TransitionText,
    },
    SetTransition {
        machine: String,
        index: usize,
        #[serde(flatten)]
        text: TransitionText,
    },
    RemoveTransition {
        machine: String,
        index: usize,
    },
}

#[derive(Debug, Deserialize)]
pub struct NewOperator {
    operator: String,
    from: StreamRef,
    #[serde(default)]
    streams: BTreeMap<String, StreamRef>,
    #[serde(default)]
    arguments: BTreeMap<String, String>,
    #[serde(default)]
    branch: bool,
    name: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct TransitionText {
    to: Option<String>,
    trigger: String,
    guard: Option<String>,
    action: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Edited {
    pub edits: Vec<TextEdit>,
    pub node: Option<String>,
}

type Done = Result<(), Refusal>;

/// One pass over the text.
struct Editor<'p, 'a> {
    program: &'p Program<'a>,
    outline: &'p Outline<'a>,
    splices: Splices<'a>,
    /// The names that this pass has given to steps, by their ids.
    given: Vec<(String, String)>,
}

pub fn make(document: &Document<'_>, edit: &Edit) -> Result<Edited, Refusal> {
    let (mut text, node) = match edit {
        // Each has a pass of its own, as one argument can change the place of another.
        Edit::SetArguments { node, arguments } => {
            let mut text = document.text.to_owned();
            for (name, value) in arguments {
                (text, _) =
                    pass(&Document { text: &text, ..*document }, |editor| editor.set_argument(node, name, value))?;
            }
            (text, Some(node.clone()))
        }
        _ => pass(document, |editor| editor.apply(edit))?,
    };
    // A file in the standard style stays in it, and any other is left as its author has it.
    if document.formatted().is_ok_and(|formatted| formatted.trim() == document.text.trim()) {
        text = Document { text: &text, ..*document }.formatted()?;
    }
    Ok(Edited { edits: diff::edits(document.text, &text), node })
}

/// Gives the new text, and the id of the step that `change` marked.
fn pass(
    document: &Document<'_>,
    change: impl FnOnce(&mut Editor<'_, '_>) -> Done + Send,
) -> Result<(String, Option<String>), Refusal> {
    let (text, mark) = document.read(Depth::Syntax, |program| {
        let outline = Outline::of(program);
        let splices = Splices::new(program.text, program.comments());
        let mut editor = Editor { program, outline: &outline, splices, given: Vec::new() };
        change(&mut editor)?;
        let (text, mark) = editor.splices.finish();
        let (before, after) = (parse(0, program.text).1, parse(0, &text).1);
        match after.iter().find(|new| before.iter().all(|old| old.title != new.title)).or(after.get(before.len())) {
            Some(error) => Err(format!("that would not parse: {}", error.title)),
            None => Ok((text, mark)),
        }
    })??;
    let Some(mark) = mark else { return Ok((text, None)) };
    let node = Document { text: &text, ..*document }.read(Depth::Syntax, |program| {
        Outline::of(program).steps.into_iter().find(|step| step.own.start as usize == mark).map(|step| step.id)
    })?;
    Ok((text, node))
}

impl Editor<'_, '_> {
    fn apply(&mut self, edit: &Edit) -> Done {
        match edit {
            Edit::AddDeclarations { text } => self.add_declarations(text),
            Edit::AddInput { name, event, fields } => self.add_input(name, event, fields.as_deref()),
            Edit::AddOutput { name, from } => self.add_output(name, from),
            Edit::AddOperator(new) => self.add_operator(new),
            Edit::SetArguments { .. } => unreachable!("each argument has a pass of its own"),
            Edit::Connect { from, to, port } => self.connect(from, to, port),
            Edit::Disconnect { to, port } => self.disconnect(to, port),
            Edit::Remove { node } => self.remove(node),
            Edit::AddMachine { name, parameters, state } => self.add_machine(name, parameters, state),
            Edit::AddState { machine, name } => self.add_state(machine, name),
            Edit::RemoveState { machine, name } => self.remove_state(machine, name),
            Edit::AddTransition { machine, from, text } => self.add_transition(machine, from.as_deref(), text),
            Edit::SetTransition { machine, index, text } => self.set_transition(machine, *index, text),
            Edit::RemoveTransition { machine, index } => self.remove_transition(machine, *index),
        }
    }
}

/// Text that is given and not blank.
fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
