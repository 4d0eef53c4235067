//! Visits every part of a syntax tree, outermost first.

use std::collections::HashSet;

use crate::source::Span;
use crate::syntax::ast::*;

pub enum Part<'t> {
    Expr(&'t mut Expr),
    Stmt(&'t mut Stmt),
    Call(&'t mut Call),
    /// A name that a `let`, `var`, `for` or function's parameter brings in.
    Bound(&'t Name),
    Span(&'t mut Span),
}

pub struct Walk<F>(pub F);

impl<F: FnMut(Part<'_>)> Walk<F> {
    fn span(&mut self, span: &mut Span) {
        (self.0)(Part::Span(span));
    }

    fn bound(&mut self, name: &mut Name) {
        (self.0)(Part::Bound(name));
        self.span(&mut name.span);
    }

    /// Only the kinds of member that a pattern's machine has.
    pub fn members(&mut self, members: &mut [Member]) {
        for member in members {
            self.span(&mut member.span);
            match &mut member.kind {
                MemberKind::Require(it) => {
                    self.expr(&mut it.condition);
                    self.expr(&mut it.message);
                }
                MemberKind::Let(it) => self.declaration(&mut it.name, it.ty.as_mut(), Some(&mut it.value)),
                MemberKind::Var(it) => self.declaration(&mut it.name, it.ty.as_mut(), it.value.as_mut()),
                MemberKind::Transition(transition) => self.transition(transition),
                _ => unreachable!("a pattern's machine has no such member"),
            }
        }
    }

    fn transition(&mut self, transition: &mut Transition) {
        self.span(&mut transition.head);
        match &mut transition.trigger {
            Trigger::On(stream) => self.span(&mut stream.span),
            Trigger::After(time) | Trigger::At(time) => self.expr(time),
            Trigger::End | Trigger::Immediate => {}
        }
        transition.guard.iter_mut().for_each(|guard| self.expr(guard));
        transition.target.iter_mut().for_each(|target| self.span(&mut target.span));
        transition.action.iter_mut().for_each(|action| self.block(action));
    }

    fn declaration(&mut self, name: &mut Name, ty: Option<&mut Type>, value: Option<&mut Expr>) {
        self.bound(name);
        ty.into_iter().for_each(|ty| self.ty(ty));
        value.into_iter().for_each(|value| self.expr(value));
    }

    fn ty(&mut self, ty: &mut Type) {
        self.span(&mut ty.span);
        match &mut ty.kind {
            TypeKind::Named(name, arguments) => {
                self.span(&mut name.span);
                arguments.iter_mut().for_each(|argument| self.ty(argument));
            }
            TypeKind::Optional(inner) => self.ty(inner),
            TypeKind::Of(value) => self.expr(value),
            TypeKind::Record(fields) => {
                for field in fields {
                    self.span(&mut field.name.span);
                    self.ty(&mut field.ty);
                    field.from.iter_mut().for_each(|from| self.span(&mut from.span));
                    field.default.iter_mut().for_each(|value| self.expr(value));
                    if let Some(Spelling::Pattern(Quoted { span, .. }) | Spelling::Unit(Name { span, .. })) =
                        &mut field.spelling
                    {
                        self.span(span);
                    }
                }
            }
        }
    }

    pub fn block(&mut self, block: &mut Block) {
        self.span(&mut block.span);
        block.statements.iter_mut().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &mut Stmt) {
        (self.0)(Part::Stmt(statement));
        self.span(&mut statement.span);
        match &mut statement.kind {
            StmtKind::Let(it) => self.declaration(&mut it.name, it.ty.as_mut(), Some(&mut it.value)),
            StmtKind::Var(it) => self.declaration(&mut it.name, it.ty.as_mut(), it.value.as_mut()),
            StmtKind::Assign { target, value, .. } => [target, value].into_iter().for_each(|it| self.expr(it)),
            StmtKind::For { item, value, collection, body } => {
                [item].into_iter().chain(value).for_each(|name| self.bound(name));
                self.expr(collection);
                self.block(body);
            }
            StmtKind::While(condition, body) => self.branch(condition, body),
            StmtKind::Emit { output, event } => {
                output.iter_mut().for_each(|name| self.span(&mut name.span));
                self.expr(event);
            }
            StmtKind::Return(Some(value)) | StmtKind::Expr(value) => self.expr(value),
            StmtKind::Return(None) | StmtKind::Break | StmtKind::Continue => {}
        }
    }

    fn branch(&mut self, condition: &mut Condition, body: &mut Block) {
        condition.binding.iter_mut().for_each(|name| self.bound(name));
        self.expr(&mut condition.value);
        self.block(body);
    }

    fn call(&mut self, call: &mut Call) {
        self.span(&mut call.span);
        self.span(&mut call.name.span);
        (self.0)(Part::Call(call));
        for argument in &mut call.arguments {
            argument.name.iter_mut().for_each(|name| self.span(&mut name.span));
            self.expr(&mut argument.value);
        }
    }

    pub fn expr(&mut self, expr: &mut Expr) {
        use ExprKind::*;
        (self.0)(Part::Expr(expr));
        self.span(&mut expr.span);
        match &mut expr.kind {
            Null | Bool(_) | Int(_) | Float(_) | Duration(_) | Dot => {}
            Name(name) => self.span(&mut name.span),
            Parenthesized(inner) | Negate(inner) | Not(inner) => self.expr(inner),
            Index(left, right) | By(left, right) | Binary(_, left, right) => {
                self.expr(left);
                self.expr(right);
            }
            Field(record, name) => {
                self.expr(record);
                self.span(&mut name.span);
            }
            Call(call) => self.call(call),
            Method(first, call) | Pipe(first, call) => {
                self.expr(first);
                self.call(call);
            }
            List(elements) => elements.iter_mut().for_each(|element| self.expr(element)),
            Text(parts) => {
                for part in parts {
                    if let TextPart::Hole(hole) = part {
                        self.expr(hole);
                    }
                }
            }
            Record(entries) => {
                for entry in entries {
                    if let Entry::Named(name, _) = entry {
                        self.span(&mut name.span);
                    }
                    let (Entry::Named(_, value) | Entry::Bare(value) | Entry::Spread(value)) = entry;
                    self.expr(value);
                }
            }
            If(branches, otherwise) => {
                branches.iter_mut().for_each(|(condition, body)| self.branch(condition, body));
                otherwise.iter_mut().for_each(|body| self.block(body));
            }
            Lambda(parameters, body) => {
                parameters.iter_mut().for_each(|name| self.bound(name));
                self.expr(body);
            }
        }
    }
}

/// The names in some code, without regard to their scopes.
#[derive(Default)]
pub struct Mentions {
    pub read: Vec<Name>,
    pub bound: HashSet<String>,
}

impl Mentions {
    fn note(&mut self, part: Part<'_>) {
        match part {
            Part::Expr(Expr { kind: ExprKind::Name(name), .. }) => self.read.push(name.clone()),
            Part::Bound(name) => _ = self.bound.insert(name.text.clone()),
            _ => {}
        }
    }

    pub fn in_expr(expr: &Expr) -> Mentions {
        let mut mentions = Mentions::default();
        Walk(|part: Part<'_>| mentions.note(part)).expr(&mut expr.clone());
        mentions
    }

    pub fn in_block(block: &Block) -> Mentions {
        let mut mentions = Mentions::default();
        Walk(|part: Part<'_>| mentions.note(part)).block(&mut block.clone());
        mentions
    }

    pub fn reads(&self, name: &str) -> bool {
        self.read.iter().any(|read| read.text == name)
    }

    /// Those that surely refer to something outside the code.
    pub fn free(&self) -> impl Iterator<Item = &Name> {
        self.read.iter().filter(|name| !self.bound.contains(&name.text))
    }
}

/// Visits the guards and then the action.
pub fn users_code(pattern: &Pattern, visit: impl FnMut(Part<'_>)) {
    let mut walk = Walk(visit);
    pattern.steps.iter().filter_map(|step| step.guard.clone()).for_each(|mut guard| walk.expr(&mut guard));
    walk.block(&mut pattern.action.clone());
}
