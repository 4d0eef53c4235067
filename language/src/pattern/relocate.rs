//! Moves every span of a pattern's machine from the machine's text to the pattern's.

use crate::source::Span;
use crate::syntax::ast::*;

pub struct Relocation<'a> {
    /// Where the user's code came from.
    pub origin: &'a dyn Fn(Span) -> Option<Span>,
    /// Where the machine's own code is said to be.
    pub fallback: Span,
}

impl Relocation<'_> {
    fn span(&self, span: &mut Span) {
        *span = (self.origin)(*span).unwrap_or(self.fallback);
    }

    /// Only the kinds of member that a pattern's machine has.
    pub fn members(&self, members: &mut [Member]) {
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

    fn transition(&self, transition: &mut Transition) {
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

    fn declaration(&self, name: &mut Name, ty: Option<&mut Type>, value: Option<&mut Expr>) {
        self.span(&mut name.span);
        ty.into_iter().for_each(|ty| self.ty(ty));
        value.into_iter().for_each(|value| self.expr(value));
    }

    fn ty(&self, ty: &mut Type) {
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

    fn block(&self, block: &mut Block) {
        self.span(&mut block.span);
        block.statements.iter_mut().for_each(|statement| self.statement(statement));
    }

    fn statement(&self, statement: &mut Stmt) {
        self.span(&mut statement.span);
        match &mut statement.kind {
            StmtKind::Let(it) => self.declaration(&mut it.name, it.ty.as_mut(), Some(&mut it.value)),
            StmtKind::Var(it) => self.declaration(&mut it.name, it.ty.as_mut(), it.value.as_mut()),
            StmtKind::Assign { target, value, .. } => [target, value].into_iter().for_each(|it| self.expr(it)),
            StmtKind::For { item, value, collection, body } => {
                [item].into_iter().chain(value).for_each(|name| self.span(&mut name.span));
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

    fn branch(&self, condition: &mut Condition, body: &mut Block) {
        condition.binding.iter_mut().for_each(|name| self.span(&mut name.span));
        self.expr(&mut condition.value);
        self.block(body);
    }

    fn call(&self, call: &mut Call) {
        self.span(&mut call.span);
        self.span(&mut call.name.span);
        // The first file is the library's, which does not see a program's own `range`.
        if call.span == self.fallback && call.name.text == "range" {
            call.span = Span::default();
        }
        for argument in &mut call.arguments {
            argument.name.iter_mut().for_each(|name| self.span(&mut name.span));
            self.expr(&mut argument.value);
        }
    }

    fn expr(&self, expr: &mut Expr) {
        use ExprKind::*;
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
                parameters.iter_mut().for_each(|name| self.span(&mut name.span));
                self.expr(body);
            }
        }
    }
}
