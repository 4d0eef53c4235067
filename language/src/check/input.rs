//! `input` declarations.

use tappet_events::time::{MICROSECOND, MILLISECOND, SECOND};
use tappet_events::{Disorder, InputField, InputSpec, TimeSpelling, Type, Value};

use super::names::Kind;
use super::scope::Scope;
use super::types::{describe, field_type, is_record, with_time};
use super::{Checked, Checker, Reported, all};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{self, StreamId};
use crate::syntax::ast::{self, FieldDeclaration, InputOption, ItemKind, Spelling, TypeKind};

const UNIX_UNITS: [(&str, i64); 4] =
    [("unix_s", SECOND), ("unix_ms", MILLISECOND), ("unix_us", MICROSECOND), ("unix_ns", 1)];

impl<'a> Checker<'a> {
    pub(super) fn input(&mut self, input: &'a ast::Input) -> Checked<StreamId> {
        let declared = self.resolve(&input.ty, &Scope::default())?;
        if !is_record(&declared) {
            let error = Diagnostic::error(format!("an input's events are records, not {}", describe(&declared)));
            return self.fail(error.at(input.ty.span).hint("declare one with `event Name { field: type }`"));
        }
        self.require_time_field(&declared, input.ty.span)?;
        let event = with_time(&declared);
        self.within_limits(&event, input.ty.span)?;
        let written = self.written_fields(&input.ty)?;
        written.iter().try_for_each(|field| self.refuse_nested_options(&field.ty))?;
        let mut spec = InputSpec {
            name: input.name.text.clone(),
            fields: self.input_fields(written, &event)?,
            event: event.clone(),
            timed: declared.field_index("time").is_some(),
            disorder: Disorder::Late(0),
            early: None,
            live: false,
            zone: None,
            year: None,
            matching: None,
        };
        // A faulty option leaves the stream usable, so the rest of the program is still checked.
        let _ = input.options.iter().enumerate().try_for_each(|(index, (word, option))| {
            let group = |word: &'a ast::Name| if word.text == "as" { "late" } else { word.text.as_str() };
            if let Some((earlier, _)) = input.options[..index].iter().find(|(earlier, _)| group(earlier) == group(word))
            {
                let error = Diagnostic::error("this option is already settled").at(word.span);
                return self.fail(error.label(earlier.span, "here"));
            }
            self.input_option(option, &mut spec)
        });
        if let Some(expression) = input.options.iter().find_map(|(_, option)| match option {
            InputOption::Matching(expression) if spec.matching.is_some() => Some(expression),
            _ => None,
        }) {
            self.warn_of_fields_without_groups(&spec, expression);
        }
        let stream = self.add_stream(event, Type::unit());
        self.program.inputs.push(ir::Input { spec, stream });
        Ok(self.with_context_key(stream))
    }

    fn input_option(&mut self, option: &'a InputOption, spec: &mut InputSpec) -> Checked<()> {
        let scope = Scope::default();
        match option {
            InputOption::Late(span) => spec.disorder = Disorder::Late(self.span_of_time(span)?),
            InputOption::LateAny => spec.disorder = Disorder::Any,
            InputOption::AsArrived => spec.disorder = Disorder::AsArrived,
            InputOption::Early(span) => spec.early = Some(self.span_of_time(span)?),
            InputOption::Live => spec.live = true,
            InputOption::Zone(zone) => {
                let Value::Text(name) = self.constant_value(zone, &Type::Text, &scope)? else { return Err(Reported) };
                self.evaluate("check_zone", &[Some(Value::text(&name))], zone.span)?;
                spec.zone = Some(name.to_string());
            }
            InputOption::Year(year) => match self.constant_value(year, &Type::Int, &scope)? {
                Value::Int(number @ 1678..=2261) => spec.year = Some(number as i16),
                _ => return self.error(year.span, "a year is from 1678 to 2261"),
            },
            InputOption::Matching(pattern) => {
                self.evaluate("check_regex", &[Some(Value::text(&pattern.text))], pattern.span)?;
                spec.matching = Some(pattern.text.clone());
            }
        }
        Ok(())
    }

    /// A constant duration that is not negative, in nanoseconds.
    pub(super) fn span_of_time(&mut self, expr: &'a ast::Expr) -> Checked<i64> {
        match self.constant_value(expr, &Type::Duration, &Scope::default())? {
            Value::Duration(nanoseconds @ 0..) => Ok(nanoseconds),
            _ => self.error(expr.span, "this duration cannot be negative"),
        }
    }

    /// The declarations of a record type's fields, if it is written out or is an `event`.
    fn written_fields(&mut self, ty: &'a ast::Type) -> Checked<&'a [FieldDeclaration]> {
        Ok(match &ty.kind {
            TypeKind::Record(fields) => fields,
            TypeKind::Named(name, _) if !super::resolve::BUILT_IN.contains(&name.text.as_str()) => {
                match self.declarations_of(Kind::Type, &name.text, name.span)?.first().map(|item| &item.kind) {
                    Some(ItemKind::Event(event)) => &event.fields,
                    _ => &[],
                }
            }
            _ => &[],
        })
    }

    /// Only an event's own fields say how they are read. To ignore the others' options would misread them.
    fn refuse_nested_options(&mut self, ty: &'a ast::Type) -> Checked<()> {
        for field in self.written_fields(ty)? {
            if field.from.is_some() || field.spelling.is_some() || field.default.is_some() {
                let error =
                    Diagnostic::error("`from`, `as` and `=` work only on an input's own fields").at(field.name.span);
                return self.fail(error.hint("move the field up, and give it a dotted path: `from \"outer.inner\"`"));
            }
            self.refuse_nested_options(&field.ty)?;
        }
        match &ty.kind {
            TypeKind::Optional(inner) => self.refuse_nested_options(inner),
            TypeKind::Named(_, arguments) => arguments.iter().try_for_each(|inner| self.refuse_nested_options(inner)),
            _ => Ok(()),
        }
    }

    /// How to read each field of `event`.
    pub(super) fn input_fields(&mut self, written: &'a [FieldDeclaration], event: &Type) -> Checked<Vec<InputField>> {
        let mut fields = vec![InputField::default(); event.fields().len()];
        self.work += fields.len().pow(2) / 256;
        all(written.iter().map(|field| {
            let (index, ty) =
                event.field_index(&field.name.text).zip(field_type(event, &field.name.text)).ok_or(Reported)?;
            if field.spelling.is_some() && *ty.required() != Type::Time {
                return self.error(field.name.span, format!("`as` spells a time, but this is {}", describe(ty)));
            }
            fields[index] = InputField {
                from: field.from.as_ref().map(|from| from.text.clone()),
                spelling: field.spelling.as_ref().map(|spelling| self.spelling(spelling)).transpose()?,
                default: field.default.as_ref().map(|it| self.constant_value(it, ty, &Scope::default())).transpose()?,
            };
            Ok(())
        }))?;
        Ok(fields)
    }

    fn spelling(&mut self, spelling: &Spelling) -> Checked<TimeSpelling> {
        let names = || UNIX_UNITS.map(|(name, _)| name);
        match spelling {
            Spelling::Pattern(pattern) if !pattern.text.contains('%') => self.fail(
                Diagnostic::error("this pattern has no `%` directive, so it can read no time")
                    .at(pattern.span)
                    .hint("write it as in \"%Y-%m-%d %H:%M:%S\", or name a unit without quotes: `as unix_ms`"),
            ),
            Spelling::Pattern(pattern) => Ok(TimeSpelling::Pattern(pattern.text.clone())),
            Spelling::Unit(unit) => match UNIX_UNITS.iter().find(|(name, _)| *name == unit.text) {
                Some(&(_, unit_ns)) => Ok(TimeSpelling::Unix { unit_ns }),
                None => self.fail(
                    Diagnostic::error(format!("`{}` is not a way to spell a time", unit.text))
                        .at(unit.span)
                        .note(format!("there are {}, and patterns such as \"%d/%m/%Y\"", listed(names())))
                        .suggest(&unit.text, names()),
                ),
            },
        }
    }
}
