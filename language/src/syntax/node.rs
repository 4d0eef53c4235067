//! One view of all the parts of a syntax tree, for code that visits every part and cares about few.

use super::ast::*;
use crate::source::Span;

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Item(&'a Item),
    Member(&'a Member),
    Transition(&'a Transition),
    Block(&'a Block),
    Stmt(&'a Stmt),
    Expr(&'a Expr),
    Type(&'a Type),
}

impl<'a> Node<'a> {
    pub fn span(self) -> Span {
        match self {
            Node::Item(Item { span, .. })
            | Node::Member(Member { span, .. })
            | Node::Block(Block { span, .. })
            | Node::Stmt(Stmt { span, .. })
            | Node::Expr(Expr { span, .. })
            | Node::Type(Type { span, .. }) => *span,
            Node::Transition(it) => it.action.as_ref().map_or(it.head, |action| it.head.to(action.span)),
        }
    }

    /// Calls `visit` for this part and all that it holds, outermost first.
    pub fn visit(self, visit: &mut impl FnMut(Node<'a>)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.visit(visit));
    }

    /// The parts that it holds directly.
    pub fn children(self) -> Vec<Node<'a>> {
        let mut children = Children(Vec::new());
        match self {
            Node::Item(item) => children.item(item),
            Node::Member(member) => children.member(member),
            Node::Transition(transition) => {
                if let Trigger::After(when) | Trigger::At(when) = &transition.trigger {
                    children.exprs([when]);
                }
                children.exprs(&transition.guard).blocks(&transition.action)
            }
            Node::Block(block) => children.add(&block.statements, Node::Stmt),
            Node::Stmt(statement) => children.statement(statement),
            Node::Expr(expr) => children.expr(expr),
            Node::Type(ty) => match &ty.kind {
                TypeKind::Named(_, arguments) => children.types(arguments),
                TypeKind::Optional(inner) => children.types([&**inner]),
                TypeKind::Record(fields) => children.fields(fields),
                TypeKind::Of(value) => children.exprs([&**value]),
            },
        };
        children.0
    }
}

impl Entry {
    pub fn value(&self) -> &Expr {
        let (Entry::Named(_, value) | Entry::Bare(value) | Entry::Spread(value)) = self;
        value
    }
}

impl Repeat {
    pub fn counts(&self) -> Vec<&Expr> {
        match self {
            Repeat::Optional | Repeat::OneOrMore => Vec::new(),
            Repeat::Exactly(count) | Repeat::AtLeast(count) => vec![count],
            Repeat::Between(least, most) => vec![least, most],
        }
    }
}

struct Children<'a>(Vec<Node<'a>>);

impl<'a> Children<'a> {
    fn add<T: 'a>(&mut self, parts: impl IntoIterator<Item = &'a T>, node: fn(&'a T) -> Node<'a>) -> &mut Self {
        self.0.extend(parts.into_iter().map(node));
        self
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> &mut Self {
        self.add(exprs, Node::Expr)
    }

    fn types(&mut self, types: impl IntoIterator<Item = &'a Type>) -> &mut Self {
        self.add(types, Node::Type)
    }

    fn blocks(&mut self, blocks: impl IntoIterator<Item = &'a Block>) -> &mut Self {
        self.add(blocks, Node::Block)
    }

    fn fields(&mut self, fields: &'a [FieldDeclaration]) -> &mut Self {
        fields.iter().fold(self, |all, field| all.types([&field.ty]).exprs(&field.default))
    }

    fn definition(&mut self, definition: &'a Definition) -> &mut Self {
        self.types(&definition.ty).exprs([&definition.value])
    }

    fn variable(&mut self, variable: &'a Variable) -> &mut Self {
        self.types(&variable.ty).exprs(&variable.value)
    }

    fn function(&mut self, function: &'a Function) -> &mut Self {
        self.signature(&function.signature).types(&function.result).blocks([&function.body])
    }

    fn arguments(&mut self, call: &'a Call) -> &mut Self {
        self.exprs(call.arguments.iter().map(|argument| &argument.value))
    }

    fn signature(&mut self, signature: &'a Signature) -> &mut Self {
        for parameter in &signature.parameters {
            if let ParameterKind::Typed(ty) | ParameterKind::Function(Some(ty)) = &parameter.kind {
                self.types([ty]);
            }
            self.exprs(&parameter.default);
        }
        self
    }

    fn outputs(&mut self, outputs: &'a Outputs) -> &mut Self {
        match outputs {
            Outputs::Inferred => self,
            Outputs::One(ty) => self.types([ty]),
            Outputs::Named(outputs) => self.types(outputs.iter().map(|(_, ty)| ty)),
        }
    }

    fn item(&mut self, item: &'a Item) -> &mut Self {
        match &item.kind {
            ItemKind::Event(event) => self.fields(&event.fields),
            ItemKind::Input(input) => {
                self.types([&input.ty]).exprs(input.options.iter().filter_map(|(_, option)| match option {
                    InputOption::Late(it) | InputOption::Early(it) => Some(it),
                    InputOption::Zone(it) | InputOption::Year(it) => Some(it),
                    _ => None,
                }))
            }
            ItemKind::Let(it) | ItemKind::Output(it) | ItemKind::Param(it) => self.definition(it),
            ItemKind::Function(function) => self.function(function),
            ItemKind::Extern(function) => self.signature(&function.signature).types([&function.result]),
            ItemKind::Summary(summary) => {
                self.signature(&summary.signature);
                self.exprs(summary.requirements.iter().flat_map(|it| [&it.condition, &it.message]));
                summary.variables.iter().fold(&mut *self, Self::variable);
                summary.methods.iter().fold(self, Self::function)
            }
            ItemKind::Machine(machine) => {
                self.signature(&machine.signature).outputs(&machine.outputs).add(&machine.members, Node::Member)
            }
            ItemKind::Pattern(pattern) => {
                self.signature(&pattern.signature).outputs(&pattern.outputs).exprs([&pattern.within]);
                for step in &pattern.steps {
                    self.exprs(step.repeat.iter().flat_map(Repeat::counts)).exprs(&step.guard);
                }
                // The action has no braces of its own.
                self.add(&pattern.action.statements, Node::Stmt)
            }
            ItemKind::Operator(operator) => self.signature(&operator.signature).exprs([&operator.body]),
            ItemKind::Context { key, period } => self.exprs([key, period]),
            ItemKind::Test(test) => test.actions.iter().fold(self, |all, (_, action)| match action {
                TestAction::Send(_, entries) | TestAction::Expect(_, entries) => {
                    all.exprs(entries.iter().map(Entry::value))
                }
                TestAction::Wait(span) => all.exprs([span]),
                TestAction::End | TestAction::ExpectNothing => all,
            }),
            ItemKind::Use(_) | ItemKind::Broken(_) => self,
        }
    }

    fn member(&mut self, member: &'a Member) -> &mut Self {
        match &member.kind {
            MemberKind::Require(it) => self.exprs([&it.condition, &it.message]),
            MemberKind::Let(definition) => self.definition(definition),
            MemberKind::Var(variable) | MemberKind::SharedVar(variable) => self.variable(variable),
            MemberKind::State(state) => self.add(&state.transitions, Node::Transition),
            MemberKind::Transition(it) | MemberKind::SharedHandler(it) => self.add([it], Node::Transition),
        }
    }

    fn statement(&mut self, statement: &'a Stmt) -> &mut Self {
        match &statement.kind {
            StmtKind::Let(definition) => self.definition(definition),
            StmtKind::Var(variable) => self.variable(variable),
            StmtKind::Assign { target, value, .. } => self.exprs([target, value]),
            StmtKind::For { collection, body, .. } => self.exprs([collection]).blocks([body]),
            StmtKind::While(condition, body) => self.exprs([&condition.value]).blocks([body]),
            StmtKind::Emit { event: value, .. } | StmtKind::Expr(value) => self.exprs([value]),
            StmtKind::Return(value) => self.exprs(value),
            StmtKind::Break | StmtKind::Continue => self,
        }
    }

    fn expr(&mut self, expr: &'a Expr) -> &mut Self {
        use ExprKind::*;
        match &expr.kind {
            Null | Bool(_) | Int(_) | Float(_) | Duration(_) | Name(_) | Dot => self,
            Text(parts) => self.exprs(parts.iter().filter_map(|part| match part {
                TextPart::Hole(hole) => Some(hole),
                TextPart::Literal(_) => None,
            })),
            Parenthesized(inner) | Field(inner, _) | Negate(inner) | Not(inner) | Lambda(_, inner) => {
                self.exprs([&**inner])
            }
            Record(entries) => self.exprs(entries.iter().map(Entry::value)),
            List(elements) => self.exprs(elements),
            Index(left, right) | By(left, right) | Binary(_, left, right) => self.exprs([&**left, &**right]),
            Call(call) => self.arguments(call),
            Method(first, call) | Pipe(first, call) => self.exprs([&**first]).arguments(call),
            If(branches, otherwise) => {
                branches.iter().fold(self, |all, (it, block)| all.exprs([&it.value]).blocks([block])).blocks(otherwise)
            }
        }
    }
}
