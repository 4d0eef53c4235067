//! Where a field is in a record.

use std::fmt;

/// Names of members, or indexes into arrays, from the outside in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<String>);

impl Path {
    /// Reads `a.b`, `a.0`, `a[0]` or `a["b.c"]`. Anything else is one name.
    pub fn parse(text: &str) -> Path {
        Path::steps(text).map_or_else(|| Path(vec![text.to_owned()]), Path)
    }

    fn steps(text: &str) -> Option<Vec<String>> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
                quoted.split_once("\"]")?
            } else if let Some(index) = rest.strip_prefix('[') {
                index.split_once(']').filter(|(index, _)| index.parse::<usize>().is_ok())?
            } else {
                let name = if steps.is_empty() { rest } else { rest.strip_prefix('.')? };
                Some(name.split_at(name.find(['.', '[']).unwrap_or(name.len()))).filter(|(name, _)| !name.is_empty())?
            };
            steps.push(step.to_owned());
            rest = after;
        }
        (!steps.is_empty()).then_some(steps)
    }

    pub fn child(&self, step: &str) -> Path {
        Path(self.0.iter().cloned().chain([step.to_owned()]).collect())
    }
}

/// The form that [`Path::parse`] reads back.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            if step.is_empty() || step.contains(['.', '[']) {
                write!(f, "[\"{step}\"]")?;
            } else {
                write!(f, "{}{step}", if index > 0 { "." } else { "" })?;
            }
        }
        Ok(())
    }
}

/// A name without what people vary: case, spaces and punctuation.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
