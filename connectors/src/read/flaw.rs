//! Why one record is rejected.

use tappet_events::RejectKind;

use super::plan::Plan;
use crate::json::Syntax;
use crate::values::shown;

/// Boxed, so that results stay in registers on the fast path.
pub type Outcome<T = ()> = Result<T, Box<Flaw>>;

#[derive(Debug)]
pub enum Flaw {
    Syntax(Syntax),
    Malformed(String),
    Missing { slot: usize },
    Invalid { field: String, cause: String },
}

impl Flaw {
    #[cold]
    pub fn malformed(cause: impl Into<String>) -> Box<Flaw> {
        Box::new(Flaw::Malformed(cause.into()))
    }

    #[cold]
    pub fn invalid(field: &str, cause: impl Into<String>) -> Box<Flaw> {
        Box::new(Flaw::Invalid { field: field.to_owned(), cause: cause.into() })
    }

    /// The field and the cause, for the `record` that was read by `plan`.
    pub fn describe(self, record: &[u8], plan: Option<&Plan>, nesting_max: usize) -> (Option<String>, String) {
        match self {
            Flaw::Syntax(syntax) => (None, syntax.cause(record, nesting_max)),
            Flaw::Malformed(cause) => (None, cause),
            Flaw::Invalid { field, cause } => (Some(field), cause),
            Flaw::Missing { slot } => {
                let plan = plan.expect("a record with fields has an input");
                let (remedy, slot) = (plan.remedy(slot), &plan.slots[slot]);
                let what = if slot.column == slot.name { "it".to_owned() } else { shown(slot.column.as_bytes()) };
                let cause = format!("{what} is missing; {remedy}");
                (Some(slot.name.clone()), cause)
            }
        }
    }

    pub fn kind(&self) -> RejectKind {
        match self {
            Flaw::Syntax(_) | Flaw::Malformed(_) => RejectKind::Malformed,
            Flaw::Missing { .. } | Flaw::Invalid { .. } => RejectKind::Invalid,
        }
    }
}

impl From<Syntax> for Box<Flaw> {
    #[cold]
    fn from(syntax: Syntax) -> Box<Flaw> {
        Box::new(Flaw::Syntax(syntax))
    }
}

/// The one of `names` that `wanted` is most likely a slip or another spelling of.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const TIME_NAMES: [&str; 6] = ["ts", "t", "date", "datetime", "when", "createdat"];
    let wanted = crate::json::fold(wanted);
    let likeness = |name: &str| match crate::json::fold(name) {
        name if name.is_empty() || name.len() > 100 => 0.0,
        name if wanted == "time" && TIME_NAMES.contains(&name.as_str()) => 0.7,
        name if name != wanted
            && name.len().min(wanted.len()) > 2
            && (name.contains(&wanted) || wanted.contains(&name)) =>
        {
            0.75
        }
        name => strsim::normalized_damerau_levenshtein(&wanted, &name),
    };
    let scored = names.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness >= 0.6);
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, name)| name)
}
