//! The program's declarations, and the values of its `param`s.

use tappet_events::{Type, Value, time};

use super::code::NodeCode;
use super::names::{is_broken, signature};
use super::scope::{Binding, Scope};
use super::types::{self, describe};
use super::{BUILT_IN_TYPES, Checked, Checker, Reported, build};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{self, Expr};
use crate::syntax::ast::{self, Item, ItemKind, Mode, ParameterKind};

impl<'a> Checker<'a> {
    pub(super) fn declarations(&mut self) {
        let sources = self.sources;
        let units = &sources.units[sources.program as usize..sources.overrides as usize];
        let items = &units[0].syntax.items;
        let mut whole = true;
        for item in units.iter().flat_map(|unit| &unit.syntax.items) {
            whole &= self.check_form(item).is_ok();
        }
        self.check_override_names(items);
        // Inputs come first, because their order breaks ties.
        let (inputs, others) = items.iter().partition::<Vec<_>, _>(|item| matches!(item.kind, ItemKind::Input(_)));
        for item in inputs.into_iter().chain(others) {
            whole &= self.descend(item.span, |checker| checker.declaration(item)).is_ok();
        }
        whole &= self.apply_context().is_ok();
        for item in items {
            // Errors here are recorded like any other. What depends on an argument fails in silence.
            let _ = self.descend(item.span, |checker| match &item.kind {
                ItemKind::Test(test) => checker.test_block(test).inspect_err(|_| whole = false),
                _ if checker.used.contains(&item.span) => Ok(()),
                ItemKind::Function(function) => checker.check_unused_function(function),
                ItemKind::Machine(machine) => checker.check_unused_machine(machine),
                ItemKind::Pattern(pattern) => checker.check_unused_pattern(pattern),
                _ => Ok(()),
            });
        }
        self.warn_of_timeless_inputs(items);
        if !whole && self.error_count() == 0 {
            self.diagnostics
                .push(Diagnostic::error("the program was refused with no reason").note("this is a bug in Tappet"));
        }
    }

    fn declaration(&mut self, item: &'a Item) -> Checked<()> {
        match &item.kind {
            ItemKind::Event(event) => {
                let Binding::Type(ty) = self.global(item, &event.name)? else { return Err(Reported) };
                self.input_fields(&event.fields, &ty).map(drop)
            }
            ItemKind::Input(ast::Input { name, .. })
            | ItemKind::Let(ast::Definition { name, .. })
            | ItemKind::Param(ast::Definition { name, .. }) => self.global(item, name).map(drop),
            ItemKind::Output(output) => {
                let binding = self.global(item, &output.name)?;
                let stream = self.one_stream(binding, output.value.span)?;
                self.program.outputs.push(ir::Output { name: output.name.text.clone(), stream });
                Ok(())
            }
            ItemKind::Extern(function) => {
                let parameters = function.signature.parameters.iter().filter_map(|parameter| match &parameter.kind {
                    ParameterKind::Typed(ty) => Some(ty),
                    _ => None,
                });
                parameters.chain([&function.result]).try_for_each(|ty| self.resolve(ty, &Scope::default()).map(drop))
            }
            _ => Ok(()),
        }
    }

    /// Checks what can be seen from the way that a declaration is written.
    fn check_form(&mut self, item: &'a Item) -> Checked<()> {
        if let ItemKind::Event(ast::Event { name, .. }) = &item.kind
            && BUILT_IN_TYPES.contains(&name.text.as_str())
        {
            let error = Diagnostic::error(format!("`{}` is a built-in type", name.text)).at(name.span);
            return self.fail(error.hint("start the event's name with a capital letter"));
        }
        let Some(signature) = signature(item) else { return Ok(()) };
        match &item.kind {
            ItemKind::Summary(_) => self.library_only(signature.name.span, "declare a summary")?,
            ItemKind::Extern(ast::Extern { link: Some(link), .. }) => {
                self.library_only(link.span, "use `from` here")?
            }
            ItemKind::Machine(ast::Machine { outputs: ast::Outputs::Named(outputs), .. }) if outputs.is_empty() => {
                return self.error(signature.name.span, "a machine has at least one output");
            }
            _ => {}
        }
        self.distinct(signature.parameters.iter().map(|parameter| &parameter.name))?;
        let (is_function, is_extern) =
            (matches!(item.kind, ItemKind::Function(_)), matches!(item.kind, ItemKind::Extern(_)));
        let mut result = Ok(());
        for ast::Parameter { mode, name, kind, .. } in &signature.parameters {
            let problem = match (mode, kind) {
                (_, ParameterKind::Any) => "needs a type, as in `name: int`",
                (_, ParameterKind::Function(Some(_))) => "is just a `fn`: what it gives follows from each use",
                (_, ParameterKind::Stream | ParameterKind::Summary) if is_function || is_extern => {
                    "cannot be a stream or a summary in a `fn`; write an `operator` or a `machine`"
                }
                (_, ParameterKind::Function(_)) if is_extern => "cannot be a function in an `extern fn`",
                (Mode::Var, ParameterKind::Typed(_)) if is_function => continue,
                (Mode::Var, _) => "cannot be `var`: only a `fn` changes its arguments",
                (Mode::Shared, ParameterKind::Typed(_) | ParameterKind::Stream)
                    if matches!(item.kind, ItemKind::Machine(_) | ItemKind::Pattern(_)) =>
                {
                    continue;
                }
                (Mode::Shared, _) => "cannot be `shared`: only a stream of a machine or pattern can",
                (_, ParameterKind::Stream) if name.text == "end" => {
                    "needs another name, as `on end` is the end of the input"
                }
                _ => continue,
            };
            result = self.error(name.span, format!("the parameter `{}` {problem}", name.text));
        }
        result
    }

    /// What a declaration stands for. It is worked out once, when `name` is its first use.
    pub(super) fn global(&mut self, item: &'a Item, name: &'a ast::Name) -> Checked<Binding<'a>> {
        match self.globals.get(&item.span) {
            Some(Some(Binding::Broken)) => return Err(Reported),
            Some(Some(binding)) => return Ok(binding.clone()),
            Some(None) => {
                let error = Diagnostic::error(format!("`{}` depends on itself", name.text)).at(name.span);
                return self.fail(match item.kind {
                    ItemKind::Event(_) => error.note("a type cannot hold itself"),
                    _ => error.note("streams and constants form no cycle"),
                });
            }
            None => self.globals.insert(item.span, None),
        };
        let (frames, stream_name) =
            (std::mem::take(&mut self.frames), std::mem::replace(&mut self.stream_name, &name.text));
        let (result, _) = self.in_node(NodeCode::default(), |it| it.descend(item.span, |it| it.work_out(item)));
        (self.frames, self.stream_name) = (frames, stream_name);
        self.globals.insert(item.span, Some(result.clone().unwrap_or(Binding::Broken)));
        result
    }

    fn work_out(&mut self, item: &'a Item) -> Checked<Binding<'a>> {
        let scope = Scope::default();
        match &item.kind {
            ItemKind::Event(event) => {
                let ty = self.record_type(&event.fields, &scope)?;
                self.within_limits(&ty, event.name.span)?;
                Ok(Binding::Type(if types::field_type(&ty, "time") == Some(&Type::Time) {
                    types::with_time(&ty)
                } else {
                    ty
                }))
            }
            ItemKind::Input(input) if item.span.file == self.sources.program => self.input(input).map(Binding::Stream),
            ItemKind::Input(input) => {
                self.error(input.name.span, "`use` does not bring in a file's inputs, so this one cannot be read")
            }
            ItemKind::Let(ast::Definition { ty: None, value, .. }) if self.is_written_summary(value) => {
                Ok(Binding::Summary(value, scope))
            }
            ItemKind::Let(ast::Definition { ty: None, value, .. })
            | ItemKind::Output(ast::Definition { ty: None, value, .. }) => self.term(value, &scope),
            ItemKind::Output(ast::Definition { ty: Some(ty), .. }) => {
                self.error(ty.span, "an output's type follows from its pipe")
            }
            ItemKind::Let(definition) | ItemKind::Param(definition) => {
                let ty = definition.ty.as_ref().map(|ty| self.resolve(ty, &scope)).transpose()?;
                let value = self.constant(&definition.value, ty.as_ref(), &scope)?;
                let is_param = matches!(item.kind, ItemKind::Param(_)) && item.span.file == self.sources.program;
                match self.request.params.iter().rposition(|(name, _)| is_param && *name == definition.name.text) {
                    Some(index) => self.overridden(&definition.name, &value.ty, index).map(Binding::Value),
                    None => Ok(Binding::Value(value)),
                }
            }
            _ => Err(Reported),
        }
    }

    fn check_override_names(&mut self, items: &'a [Item]) {
        let params = || {
            items.iter().filter_map(|item| match &item.kind {
                ItemKind::Param(param) => Some(param.name.text.as_str()),
                _ => None,
            })
        };
        for (name, _) in self.request.params {
            if !params().any(|param| param == name) && !items.iter().any(is_broken) {
                let error = Diagnostic::error(format!("cannot set `{name}`: the program has no such `param`"));
                self.report(error.note(format!("it has {}", listed(params()))).suggest(name, params()));
            }
        }
    }

    /// The value that the request's override at `index` gives a `param` of this type.
    fn overridden(&mut self, name: &ast::Name, ty: &Type, index: usize) -> Checked<Expr> {
        let text = self.request.params[index].1.as_str();
        let (value, example) = match ty.required() {
            _ if ty.is_optional() && text == "null" => (Some(Value::Null), ""),
            Type::Text => (Some(Value::text(text)), ""),
            Type::Int => (text.trim().replace('_', "").parse().ok().map(Value::Int), "42"),
            Type::Float => (text.trim().parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float), "2.5"),
            Type::Bool => (text.trim().parse().ok().map(Value::Bool), "true"),
            Type::Duration => (time::parse_duration(text.trim()).map(Value::Duration), "90s"),
            Type::Time => {
                let time =
                    time::parse_time(text.trim()).or_else(|| time::parse_time(&format!("{}T00:00:00Z", text.trim())));
                (time.map(Value::Time), "2024-01-31T09:00:00Z")
            }
            // A list or a record is written as in a program.
            _ => match &self.sources.units[self.sources.overrides as usize + index].syntax.items[..] {
                [Item { kind: ItemKind::Param(param), .. }] => {
                    return self.constant(&param.value, Some(ty), &Scope::default());
                }
                _ => (None, if types::is_record(ty.required()) { "{ name: 1 }" } else { "[\"a\", \"b\"]" }),
            },
        };
        value.map(|value| build::constant(value, ty.clone())).ok_or_else(|| {
            let error = Diagnostic::error(format!("cannot set `{}` to `{text}`", name.text));
            self.report(
                error.label(name.span, format!("this is {}", describe(ty))).hint(format!("write it as in `{example}`")),
            )
        })
    }
}
