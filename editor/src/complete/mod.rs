//! What can be typed at a place, also while the text does not compile.

mod repair;
mod site;

use serde::Serialize;
use tappet_events::Type;
use tappet_language::survey::{Depth, Kind, Meaning, makes_stream, signature};
use tappet_language::syntax::ast::{Expr, ExprKind, Item, ItemKind, ParameterKind, TypeKind};
use tappet_language::syntax::node::Node;

use self::repair::{PROBE, repaired};
use self::site::Site;
use crate::outline::takes_stream;
use crate::position::{Positions, word_around};
use crate::program::{Program, shortened};
use crate::{Document, Refusal, graph, hover, machines, palette, reference, scope};

/// The most variables that are offered, the innermost first. Finding the type of each can take a search.
const LOCALS_MAX: usize = 256;

#[derive(Debug, Serialize)]
pub struct Completions {
    pub from: u32,
    pub items: Vec<Completion>,
}

#[derive(Debug, Serialize)]
pub struct Completion {
    pub label: String,
    pub kind: CompletionKind,
    pub detail: String,
    pub doc: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CompletionKind {
    Keyword,
    Type,
    Stream,
    Operator,
    Function,
    Field,
    State,
    Variable,
}

pub fn at(document: &Document<'_>, cursor: usize) -> Result<Completions, Refusal> {
    let word = word_around(document.text, cursor);
    let site = site::site(document.text, word.start);
    let mut items = match &site {
        Site::Nowhere => Vec::new(),
        site => offered(document, word.clone(), site)?,
    };
    // A call that lacks arguments is not checked at all, but its dot is the same as after `by`.
    if let Site::Field { step: Some(step) } = site
        && items.is_empty()
        && !document.text[..word.start - 1].ends_with(|it: char| it.is_alphanumeric() || "_)]".contains(it))
    {
        let text = format!("{} by .{}", &document.text[..step], &document.text[word.end..]);
        items = offered(&Document { text: &text, ..*document }, step + 5..step + 5, &site)?;
    }
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| item.label != PROBE && seen.insert(item.label.clone()));
    Ok(Completions { from: Positions::of(document.text).units(word.start), items })
}

fn offered(document: &Document<'_>, word: std::ops::Range<usize>, site: &Site) -> Result<Vec<Completion>, Refusal> {
    let at = word.start;
    // Parsing needs the deep stack too.
    let text = Document { text: "", ..*document }.read(Depth::Syntax, |_| repaired(document.text, word))?;
    Document { text: text.as_deref().unwrap_or(document.text), ..*document }.read(Depth::Types, |program| {
        let mut offer = Offer { program, item: program.item_at(at), at, items: Vec::new() };
        offer.fill(site);
        offer.items
    })
}

struct Offer<'p, 'a> {
    program: &'p Program<'a>,
    item: Option<&'a Item>,
    at: usize,
    items: Vec<Completion>,
}

impl<'a> Offer<'_, 'a> {
    fn add(&mut self, label: &str, kind: CompletionKind, detail: impl Into<String>, doc: impl Into<String>) {
        self.items.push(Completion { label: label.into(), kind, detail: detail.into(), doc: doc.into() });
    }

    fn fill(&mut self, site: &Site) {
        match site {
            Site::Nowhere => {}
            Site::Keywords(sections) => self.keywords(sections),
            Site::Field { .. } => drop(self.members()),
            Site::Step => self.steps(),
            Site::Target => {
                if let Some(Item { kind: ItemKind::Machine(machine), .. }) = self.item {
                    for (state, span) in machines::states(machine) {
                        self.add(&state.name.text, CompletionKind::State, "state", self.program.comment_above(span));
                    }
                }
                self.keyword("done");
            }
            Site::Trigger => self.own_streams(),
            Site::Type { of_parameter } => {
                for (name, item) in self.program.visible(Kind::Type) {
                    self.add(name, CompletionKind::Type, self.program.head(item), self.program.doc(item));
                }
                reference::section("type").for_each(|it| self.add(it.name, CompletionKind::Type, it.signature, it.doc));
                ["stream", "summary", "fn"].into_iter().filter(|_| *of_parameter).for_each(|word| self.keyword(word));
            }
            Site::TestStream(word) => {
                self.globals(|item| {
                    if *word == "input" {
                        matches!(item.kind, ItemKind::Input(_))
                    } else {
                        matches!(item.kind, ItemKind::Output(_))
                    }
                });
                if *word == "output" {
                    self.keyword("nothing");
                }
            }
            Site::TestField(stream) => drop(self.fields_of_stream(stream)),
            Site::Statement => {
                self.values();
                self.keywords(&["statement"]);
            }
            Site::Value => self.values(),
        }
    }

    fn keywords(&mut self, sections: &[&str]) {
        for entry in sections.iter().flat_map(|name| reference::section(name)) {
            self.add(entry.name, CompletionKind::Keyword, "", entry.doc);
        }
    }

    fn keyword(&mut self, word: &str) {
        let doc = reference::find(&reference::KEYWORDS, word).map_or("", |entry| entry.doc);
        self.add(word, CompletionKind::Keyword, "", doc);
    }

    fn steps(&mut self) {
        for entry in palette::entries(self.program) {
            self.add(&entry.name, CompletionKind::Operator, entry.signature, entry.doc);
        }
    }

    fn own_streams(&mut self) {
        let Some(item) = self.item else { return };
        for parameter in signature(item).iter().flat_map(|it| &it.parameters).filter(|it| takes_stream(item, it)) {
            self.add(
                &parameter.name.text,
                CompletionKind::Stream,
                palette::parameter_type(self.program, parameter),
                "",
            );
        }
        if matches!(item.kind, ItemKind::Machine(_)) {
            self.keyword("end");
        }
    }

    fn globals(&mut self, is_wanted: impl Fn(&Item) -> bool) {
        let own = self.item.map(|item| item.span);
        for (name, item) in self.program.visible(Kind::Value) {
            let ty = hover::declared_type(self.program, item).unwrap_or_default();
            let is_stream = matches!(item.kind, ItemKind::Input(_) | ItemKind::Output(_)) || ty.contains("stream of ");
            let kind = if is_stream { CompletionKind::Stream } else { CompletionKind::Variable };
            if is_wanted(item) && Some(item.span) != own && (!is_stream || self.can_name_streams()) {
                self.add(name, kind, ty, self.program.doc(item));
            }
        }
    }

    fn can_name_streams(&self) -> bool {
        self.item
            .is_none_or(|it| !matches!(it.kind, ItemKind::Machine(_) | ItemKind::Pattern(_) | ItemKind::Function(_)))
    }

    fn values(&mut self) {
        let program = self.program;
        if let Some(item) = self.item {
            for local in scope::locals(item, self.at).into_iter().rev().take(LOCALS_MAX) {
                let ty = hover::local_type(program, item, local).unwrap_or_default();
                self.add(&local.name.text, CompletionKind::Variable, ty, "");
            }
        }
        self.globals(|_| true);
        let callables = program.visible(Kind::Callable);
        // In a machine `min` is most often the function, and in a pipe the summary.
        let is_summary = |item: &Item| matches!(item.kind, ItemKind::Summary(_));
        for (name, item) in
            callables.iter().filter(|(_, item)| is_summary(item) && self.can_name_streams()).collect::<Vec<_>>()
        {
            self.add(name, CompletionKind::Function, program.head(item), program.doc(item));
        }
        reference::section("function").for_each(|it| self.add(it.name, CompletionKind::Function, it.signature, it.doc));
        if self.can_name_streams() {
            self.steps();
            self.items.retain(|item| item.label != "by");
        }
        for (name, item) in callables.iter().filter(|(_, item)| !makes_stream(item)) {
            self.add(name, CompletionKind::Function, program.head(item), program.doc(item));
        }
        self.keywords(&["constant", "expression"]);
    }

    /// What follows a dot: fields, methods, and the functions that take such a value first.
    fn members(&mut self) -> Option<()> {
        let base = scope::path(self.item?, self.at).into_iter().rev().find_map(|node| match node {
            Node::Expr(Expr { kind: ExprKind::Field(base, name), .. }) if name.text == PROBE => Some(base),
            Node::Expr(Expr { kind: ExprKind::Method(base, call), .. }) if call.name.text == PROBE => Some(base),
            _ => None,
        })?;
        match self.program.meaning(base.span)? {
            Meaning::Summary => self.methods("summary"),
            Meaning::Streams(outputs) => {
                for (name, stream) in outputs.iter().filter_map(|(name, stream)| Some((name.as_ref()?, *stream))) {
                    self.add(name, CompletionKind::Stream, hover::stream_type(self.program, stream)?, "");
                }
            }
            Meaning::Value(ty) => {
                let ty = ty.required();
                self.fields(ty);
                let written = ty.to_string();
                self.methods(written.split('<').next().unwrap_or_default());
                for (name, item) in self.program.visible(Kind::Callable) {
                    let is_for_it = match &signature(item)?.parameters.first().map(|first| &first.kind) {
                        Some(ParameterKind::Typed(first)) => {
                            matches!(&first.kind, TypeKind::Named(..)) && self.program.source(first.span) == written
                        }
                        _ => false,
                    };
                    if is_for_it && matches!(item.kind, ItemKind::Function(_) | ItemKind::Extern(_)) {
                        self.add(name, CompletionKind::Function, self.program.head(item), self.program.doc(item));
                    }
                }
            }
        }
        Some(())
    }

    fn methods(&mut self, receiver: &str) {
        for entry in reference::section("method").filter(|it| it.qualifier.split(' ').any(|each| each == receiver)) {
            self.add(entry.name, CompletionKind::Function, entry.signature, entry.doc);
        }
    }

    fn fields(&mut self, record: &Type) {
        for field in record.fields() {
            self.add(&field.name, CompletionKind::Field, shortened(field.ty.to_string()), "");
        }
    }

    fn fields_of_stream(&mut self, name: &str) -> Option<()> {
        let compiled = self.program.survey.program.as_ref()?;
        let output = compiled.outputs.iter().find(|output| output.name == name).map(|output| output.stream);
        self.fields(&compiled.streams[output.or_else(|| graph::input_stream(self.program, name))?].event);
        Some(())
    }
}
