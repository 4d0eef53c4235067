//! The syntax tree.

use crate::source::Span;

#[derive(Clone, Debug, Default)]
pub struct File {
    pub items: Vec<Item>,
    /// Each from its `#` to the end of its line.
    pub comments: Vec<Span>,
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// Quoted text without holes.
#[derive(Clone, Debug)]
pub struct Quoted {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Event(Event),
    Input(Input),
    Let(Definition),
    Output(Definition),
    Param(Definition),
    Function(Function),
    Extern(Extern),
    Summary(Summary),
    Machine(Machine),
    Pattern(Pattern),
    Operator(Operator),
    Use(Quoted),
    Context {
        key: Expr,
        period: Expr,
    },
    Test(Test),
    /// A declaration with a syntax error. Its name is kept so that uses of it raise no more.
    Broken(Name),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: Name,
    pub fields: Vec<FieldDeclaration>,
}

#[derive(Clone, Debug)]
pub struct FieldDeclaration {
    pub name: Name,
    pub ty: Type,
    pub from: Option<Quoted>,
    pub spelling: Option<Spelling>,
    pub default: Option<Expr>,
}

/// What follows a field's `as`.
#[derive(Clone, Debug)]
pub enum Spelling {
    Pattern(Quoted),
    Unit(Name),
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: Name,
    pub ty: Type,
    /// Each with its first word.
    pub options: Vec<(Name, InputOption)>,
}

#[derive(Clone, Debug)]
pub enum InputOption {
    Late(Expr),
    LateAny,
    AsArrived,
    Early(Expr),
    Live,
    Zone(Expr),
    Year(Expr),
    Matching(Quoted),
}

/// `name [: type] = value`.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub ty: Option<Type>,
    pub value: Expr,
}

/// `var name [: type] [= value]`, with at least one of the two.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: Option<Type>,
    pub value: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub name: Name,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub mode: Mode,
    pub name: Name,
    pub kind: ParameterKind,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Var,
    Shared,
}

#[derive(Clone, Debug)]
pub enum ParameterKind {
    /// No type is written.
    Any,
    Typed(Type),
    Stream,
    /// `fn`, or `fn -> type`.
    Function(Option<Type>),
    Summary,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub signature: Signature,
    pub result: Option<Type>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Extern {
    pub signature: Signature,
    pub result: Type,
    /// `from "name"`: the name that it is linked by.
    pub link: Option<Quoted>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub signature: Signature,
    pub requirements: Vec<Requirement>,
    pub variables: Vec<Variable>,
    pub methods: Vec<Function>,
}

/// `require condition, "message"`.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub condition: Expr,
    pub message: Expr,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub signature: Signature,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub signature: Signature,
    pub outputs: Outputs,
    pub members: Vec<Member>,
    /// Each `receiver.method(argument)` in it whose argument, if any, is a bare name. It tells how the
    /// machine uses a summary before its code is checked.
    pub method_calls: Vec<MethodCall>,
}

#[derive(Clone, Debug)]
pub struct MethodCall {
    /// The variable that the receiver is, or is part of.
    pub receiver: Option<String>,
    pub method: String,
    pub argument: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Outputs {
    Inferred,
    One(Type),
    Named(Vec<(Name, Type)>),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub kind: MemberKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum MemberKind {
    Require(Requirement),
    Let(Definition),
    Var(Variable),
    SharedVar(Variable),
    State(State),
    Transition(Transition),
    /// `shared on`.
    SharedHandler(Transition),
}

#[derive(Clone, Debug)]
pub struct State {
    pub name: Name,
    pub transitions: Vec<Transition>,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub trigger: Trigger,
    /// What follows `if`, or `when`.
    pub guard: Option<Expr>,
    /// A state, or `done`.
    pub target: Option<Name>,
    pub action: Option<Block>,
    /// All but the action.
    pub head: Span,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    On(Name),
    After(Expr),
    At(Expr),
    End,
    /// `when`, or without a guard `always`.
    Immediate,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub signature: Signature,
    pub outputs: Outputs,
    pub within: Expr,
    pub strict: bool,
    pub overlapping: bool,
    pub steps: Vec<Step>,
    /// The statements after the last step.
    pub action: Block,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// None for a `not`.
    pub name: Option<Name>,
    pub stream: Name,
    pub repeat: Option<Repeat>,
    pub guard: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Repeat {
    Optional,
    OneOrMore,
    Exactly(Expr),
    AtLeast(Expr),
    Between(Expr, Expr),
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: Quoted,
    pub actions: Vec<(Span, TestAction)>,
}

#[derive(Clone, Debug)]
pub enum TestAction {
    Send(Name, Vec<Entry>),
    Wait(Expr),
    End,
    Expect(Name, Vec<Entry>),
    ExpectNothing,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// `int`, `Trade`, `map<K, V>`.
    Named(Name, Vec<Type>),
    Optional(Box<Type>),
    Record(Vec<FieldDeclaration>),
    /// `type(expression)`.
    Of(Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Stmt>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Let(Definition),
    Var(Variable),
    /// With an operator for `+=` and the like.
    Assign {
        target: Expr,
        operator: Option<BinaryOp>,
        value: Expr,
    },
    For {
        item: Name,
        value: Option<Name>,
        collection: Expr,
        body: Block,
    },
    While(Condition, Block),
    Emit {
        output: Option<Name>,
        event: Expr,
    },
    Return(Option<Expr>),
    Break,
    Continue,
    Expr(Expr),
}

#[derive(Clone, Debug)]
pub struct Condition {
    /// The name that `if let` binds.
    pub binding: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Nanoseconds.
    Duration(i64),
    Text(Vec<TextPart>),
    Name(Name),
    /// A leading dot: the event. `.price` is a field of it.
    Dot,
    Parenthesized(Box<Expr>),
    Record(Vec<Entry>),
    List(Vec<Expr>),
    Field(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    Call(Call),
    /// `receiver.name(…)`.
    Method(Box<Expr>, Call),
    /// `stream | name(…)`.
    Pipe(Box<Expr>, Call),
    /// `stream | by key`.
    By(Box<Expr>, Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// An `if` and each `else if`, then any `else`.
    If(Vec<(Condition, Block)>, Option<Block>),
    Lambda(Vec<Name>, Box<Expr>),
}

#[derive(Clone, Debug)]
pub enum TextPart {
    Literal(String),
    Hole(Expr),
}

#[derive(Clone, Debug)]
pub enum Entry {
    Named(Name, Expr),
    /// `user`, `.user` or `login.user`, which takes its name from its value.
    Bare(Expr),
    /// `..record`.
    Spread(Expr),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
    /// From the name to the closing parenthesis.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    Coalesce,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOp::Or => "or",
            BinaryOp::And => "and",
            BinaryOp::Equal => "==",
            BinaryOp::NotEqual => "!=",
            BinaryOp::Less => "<",
            BinaryOp::LessOrEqual => "<=",
            BinaryOp::Greater => ">",
            BinaryOp::GreaterOrEqual => ">=",
            BinaryOp::In => "in",
            BinaryOp::NotIn => "not in",
            BinaryOp::Coalesce => "??",
            BinaryOp::Add => "+",
            BinaryOp::Subtract => "-",
            BinaryOp::Multiply => "*",
            BinaryOp::Divide => "/",
            BinaryOp::FloorDivide => "//",
            BinaryOp::Modulo => "%",
        }
    }
}

impl Expr {
    /// The name of the field that this makes when it stands alone in a record.
    pub fn field_name(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Name(name) | ExprKind::Field(_, name) => Some(name),
            _ => None,
        }
    }

    /// The name that this is, or is a field or element of.
    pub fn root_name(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            ExprKind::Field(base, _) | ExprKind::Index(base, _) | ExprKind::Parenthesized(base) => base.root_name(),
            _ => None,
        }
    }

    pub fn without_parentheses(&self) -> &Expr {
        match &self.kind {
            ExprKind::Parenthesized(inner) => inner.without_parentheses(),
            _ => self,
        }
    }
}
