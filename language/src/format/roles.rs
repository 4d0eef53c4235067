//! What each token is for, as the syntax tree tells it.

use super::pieces::{Bracket, Holds, Joint, Piece};
use crate::source::Span;
use crate::syntax::ast::*;
use crate::syntax::node::Node;

/// Fills in all but the layout, and gives the first and last piece of each part of the tree.
pub fn assign(pieces: &mut [Piece<'_>], file: &File) -> Vec<(usize, usize)> {
    let mut roles = Roles { pieces, outline: Vec::new() };
    roles.pair_brackets();
    file.items.iter().for_each(|item| roles.node(Node::Item(item)));
    roles.nest();
    roles.outline
}

struct Roles<'r, 'a> {
    pieces: &'r mut [Piece<'a>],
    outline: Vec<(usize, usize)>,
}

impl Roles<'_, '_> {
    fn first(&self, span: Span) -> usize {
        self.pieces.partition_point(|piece| piece.offset < span.start)
    }

    fn last(&self, span: Span) -> usize {
        self.pieces.partition_point(|piece| piece.offset < span.end) - 1
    }

    /// Takes every pair for a list, until the tree says otherwise.
    fn pair_brackets(&mut self) {
        let mut unclosed = Vec::new();
        for at in 0..self.pieces.len() {
            match self.pieces[at].text {
                "(" | "[" | "{" => unclosed.push(at),
                ")" | "]" | "}" => unclosed.pop().into_iter().for_each(|open| self.pair(open, at, Holds::Elements)),
                _ => {}
            }
        }
    }

    fn pair(&mut self, open: usize, close: usize, holds: Holds) {
        self.pieces[open].bracket = Bracket::Open { close, holds };
        self.pieces[close].bracket = Bracket::Close { open };
    }

    /// Says what the brackets that end `span` hold, and gives the opening one.
    fn enclose(&mut self, span: Span, holds: Holds) -> usize {
        let close = self.last(span);
        let Bracket::Close { open } = self.pieces[close].bracket else { unreachable!("the parser read a bracket") };
        self.pair(open, close, holds);
        open
    }

    fn body(&mut self, head: usize, span: Span) {
        let open = self.enclose(span, Holds::Statements { head });
        self.pieces[head..open].iter_mut().for_each(|piece| piece.in_head = true);
    }

    fn joint(&mut self, span: Span, joint: Joint) {
        let at = self.first(span);
        self.pieces[at].joint = joint;
    }

    fn tighten_after(&mut self, span: Span) {
        let at = self.last(span) + 1;
        self.pieces[at].tight = true;
    }

    fn node(&mut self, node: Node<'_>) {
        let (span, first) = (node.span(), self.first(node.span()));
        // A type's span leaves out a `>` that is half of `>=`.
        self.outline.push((first, if matches!(node, Node::Type(_)) { first } else { self.last(span) }));
        match node {
            Node::Item(item) => self.item(item, first),
            Node::Member(Member { kind: MemberKind::State(_), .. }) => self.body(first, span),
            Node::Member(Member { kind: MemberKind::Require(it), .. }) => self.joint(it.message.span, Joint::Operand),
            Node::Transition(transition) => {
                transition.action.iter().for_each(|action| self.body(first, action.span));
                if let Some(word) = transition.guard.as_ref().map(|guard| self.first(guard.span) - 1) {
                    self.pieces[word].joint = Joint::Tolerated;
                }
            }
            Node::Stmt(Stmt { kind: StmtKind::For { .. } | StmtKind::While(..), .. }) => self.body(first, span),
            // The holes are inside one token.
            Node::Expr(Expr { kind: ExprKind::Text(_), .. }) => return,
            Node::Expr(expr) => self.expr(expr, first),
            _ => {}
        }
        node.children().into_iter().for_each(|child| self.node(child));
        match node {
            Node::Type(ty) => self.ty(ty, first),
            Node::Member(Member { kind: MemberKind::SharedHandler(_), .. }) => {
                self.pieces[first + 1].joint = Joint::Solid;
                self.pieces[first].joint = Joint::Statement;
            }
            Node::Expr(_) | Node::Block(_) => {}
            _ => self.pieces[first].joint = Joint::Statement,
        }
    }

    fn item(&mut self, item: &Item, first: usize) {
        match &item.kind {
            ItemKind::Event(event) => self.fields(&event.fields),
            ItemKind::Input(input) => input.options.iter().for_each(|(word, _)| self.joint(word.span, Joint::Clause)),
            ItemKind::Extern(Extern { signature, .. }) | ItemKind::Operator(Operator { signature, .. }) => {
                self.tighten_after(signature.name.span);
            }
            ItemKind::Function(Function { signature, .. }) | ItemKind::Machine(Machine { signature, .. }) => {
                self.tighten_after(signature.name.span);
                self.body(first, item.span);
            }
            ItemKind::Summary(summary) => self.summary(summary, item, first),
            ItemKind::Pattern(pattern) => {
                self.tighten_after(pattern.signature.name.span);
                self.body(first, item.span);
                let within = self.first(pattern.within.span) - 1;
                self.pieces[within].joint = Joint::Clause;
                pattern.steps.iter().for_each(|step| self.step(step));
            }
            ItemKind::Test(test) => {
                self.body(first, item.span);
                for (span, action) in &test.actions {
                    self.outline.push((self.first(*span), self.last(*span)));
                    self.joint(*span, Joint::Statement);
                    if let TestAction::Send(_, entries) | TestAction::Expect(_, entries) = action {
                        self.entries(entries);
                    }
                }
            }
            _ => {}
        }
    }

    fn summary(&mut self, summary: &Summary, item: &Item, first: usize) {
        self.tighten_after(summary.signature.name.span);
        self.body(first, item.span);
        for method in &summary.methods {
            self.tighten_after(method.signature.name.span);
            self.body(self.first(method.signature.name.span) - 1, method.body.span);
        }
        summary.requirements.iter().for_each(|it| self.joint(it.message.span, Joint::Operand));
        let after_keywords = (summary.requirements.iter().map(|it| it.condition.span))
            .chain(summary.variables.iter().map(|it| it.name.span))
            .chain(summary.methods.iter().map(|it| it.signature.name.span));
        for span in after_keywords {
            let keyword = self.first(span) - 1;
            self.pieces[keyword].joint = Joint::Statement;
        }
    }

    fn step(&mut self, step: &Step) {
        self.outline.push((self.first(step.span), self.last(step.span)));
        self.joint(step.span, Joint::Statement);
        if step.repeat.is_some() {
            self.tighten_after(step.stream.span);
            let open = self.last(step.stream.span) + 1;
            self.pieces[open].close().into_iter().for_each(|close| self.pair(open, close, Holds::Bounds));
        }
    }

    // In braces a line break will do for a comma, so only the tree knows where the elements start.
    fn fields(&mut self, fields: &[FieldDeclaration]) {
        fields.iter().for_each(|field| self.joint(field.name.span, Joint::Element));
    }

    fn entries(&mut self, entries: &[Entry]) {
        for entry in entries {
            let at = match entry {
                Entry::Named(name, _) => self.first(name.span),
                Entry::Bare(value) => self.first(value.span),
                Entry::Spread(value) => self.first(value.span) - 1,
            };
            self.pieces[at].joint = Joint::Element;
        }
    }

    /// Comes after the types that it holds.
    fn ty(&mut self, ty: &Type, first: usize) {
        match &ty.kind {
            TypeKind::Named(_, arguments) if !arguments.is_empty() => {
                let last = self.last(ty.span);
                let is_mine = self.pieces[last].text == ">" && matches!(self.pieces[last].bracket, Bracket::None);
                self.pair(first + 1, last + usize::from(!is_mine), Holds::Bounds);
                self.pieces[first + 1].tight = true;
            }
            TypeKind::Record(fields) => self.fields(fields),
            TypeKind::Of(_) => {
                self.enclose(ty.span, Holds::Value);
                self.pieces[first + 1].tight = true;
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &Expr, first: usize) {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Duration(_) | ExprKind::Negate(_) => {
                self.pieces[first + 1].tight |= self.pieces[first].text == "-";
            }
            ExprKind::Parenthesized(_) => drop(self.enclose(expr.span, Holds::Value)),
            ExprKind::Record(entries) => self.entries(entries),
            ExprKind::Field(base, name) => self.member(base, name),
            ExprKind::Index(base, _) => {
                self.enclose(expr.span, Holds::Value);
                self.tighten_after(base.span);
            }
            ExprKind::Call(call) => self.tighten_after(call.name.span),
            ExprKind::Method(base, call) => {
                self.member(base, &call.name);
                self.tighten_after(call.name.span);
            }
            ExprKind::Pipe(_, call) => self.tighten_after(call.name.span),
            ExprKind::Binary(operator, left, right) => {
                let at = self.last(left.span) + 1;
                let leads = matches!(operator, BinaryOp::And | BinaryOp::Or | BinaryOp::Coalesce);
                self.pieces[at].joint = if leads { Joint::Clause } else { Joint::Tolerated };
                self.pieces[at + 1].tight |= *operator == BinaryOp::GreaterOrEqual;
                self.joint(right.span, if leads { Joint::Tolerated } else { Joint::Operand });
            }
            ExprKind::If(branches, otherwise) => {
                let mut head = first;
                for block in branches.iter().map(|(_, block)| block).chain(otherwise) {
                    if head != first {
                        self.pieces[head].joint = Joint::Else(first);
                    }
                    self.body(head, block.span);
                    head = self.last(block.span) + 1;
                }
            }
            _ => {}
        }
    }

    fn member(&mut self, base: &Expr, name: &Name) {
        let at = self.first(name.span);
        self.pieces[at].tight = true;
        if !matches!(base.kind, ExprKind::Dot) {
            self.pieces[at - 1].tight = true;
            self.pieces[at - 1].joint = Joint::Tolerated;
        }
    }

    /// Finds each piece's parent, and the roles that need no tree.
    fn nest(&mut self) {
        let mut unclosed = Vec::<usize>::new();
        for at in 0..self.pieces.len() {
            let closes = matches!(self.pieces[at].bracket, Bracket::Close { .. });
            let bracket = unclosed.last().map(|&open| (open, self.pieces[open].text, self.pieces[open].holds()));
            let (before, after_comma) = self.pieces[..at].last().map_or(("", false), |it| (it.text, it.comma));
            let piece = &mut self.pieces[at];
            piece.tight |= matches!(piece.text, ":" | "?") || before == "..";
            if let Some((open, symbol, holds)) = bracket {
                let is_first = at == open + 1;
                let is_padded = symbol == "{" && holds != Some(Holds::Bounds) && !(is_first && closes);
                piece.tight |= (is_first || closes) && !is_padded;
                if holds == Some(Holds::Elements) && (is_first || after_comma) && !closes {
                    piece.joint = Joint::Element;
                }
            }
            match piece.text {
                "|" => piece.joint = Joint::Pipe,
                "->" => piece.joint = Joint::Clause,
                _ if piece.joint == Joint::Solid && matches!(before, "=" | "=>" | "+=" | "-=" | ":") => {
                    piece.joint = Joint::Tolerated;
                }
                _ => {}
            }
            if closes {
                unclosed.pop();
            }
            (piece.parent, piece.depth) = (unclosed.last().copied(), unclosed.len());
            if piece.holds().is_some() {
                unclosed.push(at);
            }
        }
    }
}
