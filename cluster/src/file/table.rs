//! Reading the settings of a TOML table, with errors that know their line.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Debug)]
pub struct Problem {
    pub offset: usize,
    pub message: String,
}

impl Problem {
    pub fn line(&self, text: &str) -> usize {
        1 + text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count()
    }
}

pub fn problem<T>(place: &Spanned<T>, message: String) -> Problem {
    Problem { offset: place.span().start, message }
}

pub struct Table<'a> {
    pub entries: &'a DeTable<'a>,
    pub offset: usize,
    /// What messages call it.
    pub title: &'static str,
}

impl<'a> Table<'a> {
    pub fn allow(&self, names: &[&str]) -> Result<(), Problem> {
        let Some(unknown) = self.entries.keys().find(|name| !names.contains(&name.get_ref().as_ref())) else {
            return Ok(());
        };
        let message = format!("{} has no setting `{}`; it has `{}`", self.title, unknown.get_ref(), names.join("`, `"));
        Err(problem(unknown, message))
    }

    /// `convert` gives nothing unless the value is what `wanted` describes.
    pub fn optional<T>(
        &self,
        name: &str,
        wanted: &str,
        convert: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let Some(value) = self.entries.get(name) else { return Ok(None) };
        convert(value.get_ref()).map(Some).ok_or_else(|| problem(value, format!("`{name}` must be {wanted}")))
    }

    pub fn text(&self, name: &str, wanted: &str, is_valid: fn(&str) -> bool) -> Result<Option<String>, Problem> {
        self.optional(name, wanted, |value| text(value).filter(|text| !text.is_empty() && is_valid(text)))
    }

    pub fn lacks(&self, what: &str) -> Problem {
        Problem { offset: self.offset, message: format!("{} needs {what}", self.title) }
    }
}

pub fn text(value: &DeValue<'_>) -> Option<String> {
    value.as_str().filter(|text| !text.contains(char::is_control)).map(String::from)
}
