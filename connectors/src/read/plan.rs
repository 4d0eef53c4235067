//! An input's declaration, flattened into slots that any format can fill.

use regex::Regex;
use tappet_events::{InputField, InputSpec, Type, Value};

use super::flaw::nearest;
use crate::InputFormat;
use crate::json::Path;
use crate::values::Clock;

/// Between the columns of a date and of its time of day, in a `from`.
pub const JOINER: &str = " + ";

pub struct Plan {
    pub name: String,
    /// The words in a row.
    pub width: usize,
    /// Each nested record comes just before its fields.
    pub slots: Vec<Slot>,
    pub timed: bool,
    /// Whether a time can depend on the one before it.
    pub sequential: bool,
    pub matching: Option<Regex>,
}

/// One field, at any depth.
pub struct Slot {
    /// As the program names it, with dots.
    pub name: String,
    /// The name of its column, its group, or a member of the outermost object.
    pub column: String,
    pub path: Path,
    pub ty: Type,
    pub kind: Kind,
    /// The word of its value, which follows the flag if it is optional.
    pub offset: usize,
    pub optional: bool,
    pub default: Option<Value>,
    /// Whether every record must have it.
    pub required: bool,
    /// The slot after it and its fields.
    pub end: usize,
    pub clock: Clock,
}

impl Slot {
    /// The names of a date's column and of a time of day's, if it is read from the two.
    pub fn date_and_clock(&self) -> Option<(&str, &str)> {
        self.column.split_once(JOINER).filter(|_| self.kind == Kind::Time)
    }

    /// What becomes of it, if it is not required, when a source has no place for it.
    pub fn when_absent(&self) -> String {
        format!("`{}` {}", self.name, if self.default.is_some() { "always has its default" } else { "is always null" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Float,
    Bool,
    Text,
    Time,
    Duration,
    Record,
    Collection,
}

impl Kind {
    pub fn of(ty: &Type) -> Kind {
        match ty.required() {
            Type::Int => Kind::Int,
            Type::Float => Kind::Float,
            Type::Bool => Kind::Bool,
            Type::Text => Kind::Text,
            Type::Time => Kind::Time,
            Type::Duration => Kind::Duration,
            Type::Record(_) => Kind::Record,
            _ => Kind::Collection,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Kind::Int | Kind::Float)
    }
}

impl Plan {
    pub fn new(spec: &InputSpec, format: Option<InputFormat>) -> Result<Plan, String> {
        let sequential = spec.year.is_some() || spec.zone.is_some();
        let mut plan = Plan {
            name: spec.name.clone(),
            width: spec.event.words(),
            timed: spec.timed,
            slots: Vec::new(),
            sequential,
            matching: None,
        };
        let plain = InputField::default();
        for (index, field) in spec.event.fields().iter().enumerate().skip(usize::from(!spec.timed)) {
            let how = spec.fields.get(index).unwrap_or(&plain);
            let column = how.from.as_deref().unwrap_or(&field.name);
            let clock = Clock::new(how.spelling.clone(), spec.zone.as_deref(), spec.year)?;
            let optional = field.ty.is_optional();
            plan.add(Slot {
                name: field.name.to_string(),
                column: column.to_owned(),
                path: Path::parse(column),
                ty: field.ty.clone(),
                kind: Kind::of(&field.ty),
                offset: spec.event.field_offset(index) + usize::from(optional),
                optional,
                default: how.default.clone(),
                required: !optional && how.default.is_none(),
                end: 0,
                clock,
            });
        }
        plan.matching = plan.expression(spec, format)?;
        plan.lack_of_group().map_or(Ok(plan), Err)
    }

    fn add(&mut self, slot: Slot) {
        let (index, ty) = (self.slots.len(), slot.ty.required().clone());
        self.slots.push(slot);
        for (position, field) in ty.fields().iter().enumerate() {
            let (parent, optional) = (&self.slots[index], field.ty.is_optional());
            self.add(Slot {
                name: format!("{}.{}", parent.name, field.name),
                column: format!("{}.{}", parent.column, field.name),
                path: parent.path.child(&field.name),
                ty: field.ty.clone(),
                kind: Kind::of(&field.ty),
                offset: parent.offset + ty.field_offset(position) + usize::from(optional),
                optional,
                default: None,
                required: parent.required && !optional,
                end: 0,
                clock: parent.clock.clone(),
            });
        }
        self.slots[index].end = self.slots.len();
    }

    /// What to do about records that have no value for `slot`.
    pub fn remedy(&self, slot: usize) -> String {
        match slot {
            0 if self.timed => {
                "every event needs one; if it has another name, write `time: time from \"NAME\"`".to_owned()
            }
            _ => format!("declare the field `{}?`, or give it a default", self.slots[slot].ty),
        }
    }

    /// The slots that hold a value of their own, with their indexes.
    pub fn leaves(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().enumerate().filter(|(_, slot)| slot.kind != Kind::Record)
    }

    /// Says which required slot `matching` has no group for, if any. The compiler warns of the others.
    fn lack_of_group(&self) -> Option<String> {
        let expression = self.matching.as_ref()?;
        let groups = || expression.capture_names().flatten();
        let (_, slot) = self.leaves().find(|(_, slot)| slot.required && groups().all(|group| group != slot.column))?;
        let unused = groups().filter(|group| self.leaves().all(|(_, slot)| slot.column != *group));
        let hint = nearest(&slot.column, unused).map(|group| format!(" (is `{group}` meant to be it?)"));
        let (input, group) = (&self.name, crate::printable(&slot.column));
        Some(format!("the `matching` of `{input}` has no group `(?<{group}>…)`{}", hint.unwrap_or_default()))
    }

    fn expression(&mut self, spec: &InputSpec, format: Option<InputFormat>) -> Result<Option<Regex>, String> {
        let text = match (&spec.matching, format) {
            (Some(text), None | Some(InputFormat::Lines)) => text.clone(),
            (None, Some(InputFormat::Lines)) => match &mut self.slots[..] {
                [only] if only.kind == Kind::Text => {
                    // Its own name might not suit a group.
                    only.column = "line".to_owned();
                    "(?s)^(?<line>.*)$".to_owned()
                }
                _ => return Err("it needs `matching` to read plain lines, unless its one field is a text".to_owned()),
            },
            _ => return Ok(None),
        };
        Regex::new(&text).map(Some).map_err(|error| format!("its `matching` is wrong: {error}"))
    }
}
