//! The TOML of cluster files and group files, with errors that know their line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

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

    pub fn describe(&self, path: &Path, text: &str) -> String {
        format!("{}:{}: {}", path.display(), self.line(text), self.message)
    }
}

pub fn read_text(path: &Path, bytes_max: u64) -> Result<String, String> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    // Opening a pipe could wait for ever, and drivers read their file again as they run.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(format!("{shown} is not a regular file"));
    }
    let read = File::open(path).and_then(|file| file.take(bytes_max + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read {shown}: {error}"))? as u64 > bytes_max {
        return Err(format!("{shown} is over the limit of {bytes_max} bytes"));
    }
    String::from_utf8(bytes).map_err(|_| format!("{shown} is not UTF-8 text"))
}

pub fn parse(text: &str) -> Result<DeTable<'_>, Problem> {
    DeTable::parse(text)
        .map(Spanned::into_inner)
        .map_err(|error| Problem { offset: error.span().map_or(0, |span| span.start), message: error.message().into() })
}

/// JSON's strings are also TOML's.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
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
    /// A whole file. Its version is checked first, as a later one may have settings that this does not know.
    pub fn root(entries: &'a DeTable<'a>, title: &'static str, wanted: &str) -> Result<Table<'a>, Problem> {
        let table = Table { entries, offset: 0, title };
        let version = table.optional("version", "a whole number", DeValue::as_integer)?;
        let version = version.ok_or_else(|| table.lacks(&format!("`version = {wanted}`")))?;
        if version.as_str() != wanted {
            let message = format!("this is {title} of version {version}, and this Tappet reads version {wanted}");
            return Err(problem(&entries["version"], message));
        }
        Ok(table)
    }

    pub fn of(value: &'a Spanned<DeValue<'a>>, title: &'static str) -> Option<Table<'a>> {
        Some(Table { entries: value.get_ref().as_table()?, offset: value.span().start, title })
    }

    /// Those that are written `[[name]]`.
    pub fn tables(&self, name: &str, title: &'static str) -> Result<Vec<Table<'a>>, Problem> {
        let tables = self.optional(name, &format!("written `[[{name}]]`"), |value| {
            value.as_array()?.iter().map(|entry| Table::of(entry, title)).collect()
        })?;
        Ok(tables.unwrap_or_default())
    }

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

    pub fn address(&self, name: &str) -> Result<Option<String>, Problem> {
        self.text(name, "\"host:port\"", |text| super::address::split(text).is_some())
    }

    pub fn lacks(&self, what: &str) -> Problem {
        Problem { offset: self.offset, message: format!("{} needs {what}", self.title) }
    }
}

pub fn text(value: &DeValue<'_>) -> Option<String> {
    value.as_str().filter(|text| !text.contains(char::is_control)).map(String::from)
}
