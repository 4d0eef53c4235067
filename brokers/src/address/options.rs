//! Which options each kind of address takes, and reading them.

use std::time::Duration;

use super::Scheme::{Kafka, Mqtt, Nats, Tcp, Webhook};
use super::{Address, Scheme};
use crate::{Error, Result};
use Role::{Both, Sink, Source};
use Value::{Count, Flag, Name, OneOf, Secret, Span, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Source,
    Sink,
    Both,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Text,
    /// Text that may also come from `NAME-file` or `NAME-env`.
    Secret,
    Name,
    Flag,
    Count(u64),
    Span,
    OneOf(&'static [&'static str]),
}

const ALL: &[Scheme] = &[Tcp, Kafka, Nats, Mqtt, Webhook];

const OPTIONS: &[(&str, &[Scheme], Role, Value)] = &[
    ("tls", &[Tcp, Kafka, Nats, Mqtt], Both, Flag),
    ("ca", ALL, Both, Text),
    ("cert", ALL, Both, Text),
    ("cert-key", ALL, Both, Text),
    ("user", &[Kafka, Nats, Mqtt, Webhook], Both, Text),
    ("password", &[Kafka, Nats, Mqtt, Webhook], Both, Secret),
    ("start", &[Kafka, Nats], Source, OneOf(&["earliest", "latest"])),
    ("until", &[Tcp, Kafka, Nats], Source, OneOf(&["end"])),
    ("gaps", &[Kafka, Nats, Mqtt], Source, OneOf(&["fail", "skip"])),
    ("id-field", ALL, Sink, Name),
    ("key", &[Tcp], Both, Secret),
    ("connections", &[Tcp], Source, Count(100_000)),
    ("line-bytes", &[Tcp], Source, Count(64 << 20)),
    ("ack", &[Tcp], Sink, Flag),
    ("sasl", &[Kafka], Both, OneOf(&["plain", "scram-sha-256", "scram-sha-512"])),
    ("group", &[Kafka], Source, Text),
    ("key-field", &[Kafka], Sink, Text),
    ("compression", &[Kafka], Sink, OneOf(&["none", "gzip", "snappy", "lz4", "zstd"])),
    ("settle", &[Kafka], Sink, Span),
    ("token", &[Nats], Both, Secret),
    ("nkey", &[Nats], Both, Secret),
    ("creds", &[Nats], Both, Text),
    ("writer", &[Nats], Sink, Name),
    ("client", &[Mqtt], Both, Text),
    ("session", &[Mqtt], Source, Span),
    ("retain", &[Mqtt], Sink, Flag),
    ("bearer", &[Webhook], Sink, Secret),
    ("signature", &[Webhook], Sink, Secret),
    ("batch", &[Webhook], Sink, Count(10_000)),
    ("timeout", &[Webhook], Sink, Span),
    ("content-type", &[Webhook], Sink, Text),
    ("refused", &[Webhook], Sink, OneOf(&["fail", "skip"])),
];

/// Every option of a scheme, with the three spellings of each secret.
fn options_of(scheme: Scheme) -> impl Iterator<Item = (String, Role, Value)> {
    OPTIONS.iter().filter(move |(_, schemes, ..)| schemes.contains(&scheme)).flat_map(|&(name, _, role, value)| {
        let endings: &[&str] = if value == Secret { &["", "-file", "-env"] } else { &[""] };
        endings.iter().map(move |ending| (format!("{name}{ending}"), role, value))
    })
}

fn parse_span(text: &str) -> Option<Duration> {
    Some(Duration::from_nanos(tappet_events::time::parse_duration(text)?.try_into().ok()?))
}

impl Address {
    pub(super) fn check_name(&self, name: &str, ordinal: usize) -> Result<()> {
        let names: Vec<String> = options_of(self.scheme).map(|(name, ..)| name).collect();
        let (distance, nearest) = names.iter().map(|known| (strsim::osa_distance(name, known), known)).min().unwrap();
        // An unknown name may be the tail of a password with `&` in it, so it is not quoted.
        match distance {
            0 => Ok(()),
            1 | 2 if nearest.len() > distance + 1 => {
                Err(Error::fatal(format!("option {ordinal} is unknown; did you mean `{nearest}`?")))
            }
            _ => Err(Error::fatal(format!("option {ordinal} is unknown; the options are {}", names.join(", ")))),
        }
    }

    pub(super) fn set(&mut self, name: &str, text: String) -> Result<()> {
        let (.., value) = options_of(self.scheme).find(|(known, ..)| known == name).expect("the name was checked");
        let (good, wanted) = match value {
            Text | Secret => (!text.is_empty(), "a value".to_owned()),
            Name => (crate::outlet::is_name(&text), "up to 128 letters, digits, `-`, `.` and `_`".to_owned()),
            Flag => (text == "true" || text == "false", "`true` or `false`".to_owned()),
            Count(most) => (text.parse().is_ok_and(|n| (1..=most).contains(&n)), format!("a number from 1 to {most}")),
            Span => (parse_span(&text).is_some_and(|span| !span.is_zero()), "a duration, such as `30s`".to_owned()),
            OneOf(words) => (words.contains(&text.as_str()), format!("`{}`", words.join("` or `"))),
        };
        if !good {
            return Err(Error::fatal(format!("`{name}` needs {wanted}")));
        }
        match self.options.insert(name.to_owned(), text) {
            Some(_) => Err(Error::fatal(format!("`{name}` is given twice"))),
            None => Ok(()),
        }
    }

    pub(super) fn check_together(&self) -> Result<()> {
        if let Some((name, ..)) = OPTIONS.iter().find(|(name, .., value)| *value == Secret && self.spellings(name) > 1)
        {
            return Err(Error::fatal(format!("give only one of `{name}`, `{name}-file` and `{name}-env`")));
        }
        let has = |name| self.spellings(name) > 0;
        let problem = if has("cert") != has("cert-key") {
            "`cert` and `cert-key` go together"
        } else if (has("password") || has("sasl")) && !has("user") {
            "the login needs `user`"
        } else if has("user") && !has("password") && self.scheme != Mqtt {
            "`user` needs `password`, `password-file` or `password-env`"
        } else if ["user", "token", "nkey", "creds", "bearer"].into_iter().filter(|name| has(name)).count() > 1 {
            "it has more than one way to log in"
        } else if self.uses_tls() && (self.prefix == "http" || self.text("tls") == Some("false")) {
            "it both asks for TLS and declines it"
        } else {
            return Ok(());
        };
        Err(Error::fatal(problem))
    }

    pub(super) fn check_role(&self, role: Role) -> Result<()> {
        let misplaced = |(name, of, _): &(String, Role, Value)| ![Both, role].contains(of) && self.text(name).is_some();
        match options_of(self.scheme).find(misplaced) {
            Some((name, Source, _)) => Err(Error::fatal(format!("`{name}` is an option of inputs"))),
            Some((name, ..)) => Err(Error::fatal(format!("`{name}` is an option of outputs"))),
            None => Ok(()),
        }
    }

    fn spellings(&self, name: &str) -> usize {
        ["", "-file", "-env"].iter().filter(|ending| self.options.contains_key(&format!("{name}{ending}"))).count()
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    pub(crate) fn count(&self, name: &str) -> Option<usize> {
        self.text(name)?.parse().ok()
    }

    pub(crate) fn span(&self, name: &str) -> Option<Duration> {
        parse_span(self.text(name)?)
    }

    pub(crate) fn has_secret(&self, name: &str) -> bool {
        self.spellings(name) > 0
    }

    /// Reads the file that an option names.
    pub(crate) fn file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(path) = self.text(name) else { return Ok(None) };
        // The path is left out, in case it is the secret itself.
        std::fs::read(path)
            .map(Some)
            .map_err(|error| Error::refused(format!("cannot read the file of `{name}`: {error}")))
    }

    /// Reads a secret afresh, so that one that was replaced is used by the next connection.
    pub(crate) fn secret(&self, name: &str) -> Result<Option<String>> {
        let secret = if let Some(bytes) = self.file(&format!("{name}-file"))? {
            String::from_utf8(bytes).unwrap_or_default().trim_end_matches(['\r', '\n']).to_owned()
        } else if let Some(variable) = self.text(&format!("{name}-env")) {
            std::env::var(variable).map_err(|_| Error::refused(format!("the variable of `{name}-env` is not set")))?
        } else {
            return Ok(self.text(name).map(String::from));
        };
        if secret.is_empty() || secret.contains(char::is_control) {
            return Err(Error::refused(format!("the `{name}` is empty, or is not one line of text")));
        }
        Ok(Some(secret))
    }
}
