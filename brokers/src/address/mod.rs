//! Addresses: `scheme://[user:password@]host:port[,host:port]/topic?option=value&…`.
//!
//! A mistyped address may have its secret anywhere, so no error quotes the text that could not be read.

mod options;

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::{Error, Result};
use options::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Tcp,
    Kafka,
    Nats,
    Mqtt,
    Webhook,
}

/// A prefix, with its kind and its usual port.
type Prefix = (&'static str, Scheme, Option<u16>);

const SCHEMES: [Prefix; 7] = [
    ("tcp", Scheme::Tcp, None),
    ("kafka", Scheme::Kafka, Some(9092)),
    ("nats", Scheme::Nats, Some(4222)),
    ("mqtt", Scheme::Mqtt, Some(1883)),
    ("mqtts", Scheme::Mqtt, Some(8883)),
    ("http", Scheme::Webhook, Some(80)),
    ("https", Scheme::Webhook, Some(443)),
];

/// A source or sink on the network. It prints without its login and options, and a webhook without its path.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    prefix: &'static str,
    scheme: Scheme,
    pub(crate) hosts: Vec<Host>,
    /// The topic or subject; for a webhook, the path and query as they were written.
    pub(crate) topic: String,
    options: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Host {
    pub name: String,
    pub port: u16,
}

impl Host {
    fn parse(text: &str, usual_port: Option<u16>) -> Result<Host> {
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, port.parse().map_err(|_| Error::fatal("a port is a number up to 65535"))?),
            None => (text, usual_port.ok_or_else(|| Error::fatal("it needs a port, as in tcp://127.0.0.1:9000"))?),
        };
        let name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(inner) if inner.parse::<IpAddr>().is_ok() => inner,
            _ if name.is_empty() => "127.0.0.1",
            _ if name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) => name,
            _ => return Err(Error::fatal("a host is a name, an IPv4 address, or an IPv6 address in brackets")),
        };
        Ok(Host { name: name.to_owned(), port })
    }

    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Host { name, port } = self;
        if name.contains(':') { write!(formatter, "[{name}]:{port}") } else { write!(formatter, "{name}:{port}") }
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains(char::is_control));
    decoded.map(String::from).ok_or_else(|| Error::fatal("it has a control character, or a `%` code that is not UTF-8"))
}

fn split_scheme(text: &str) -> Option<(Prefix, &str)> {
    let (prefix, rest) = text.split_once("://")?;
    Some((*SCHEMES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(prefix))?, rest))
}

impl Address {
    /// Whether the text begins with one of the schemes, and so is not a file's name.
    pub fn is_address(text: &str) -> bool {
        split_scheme(text).is_some()
    }

    pub fn parse(text: &str) -> Result<Address> {
        let Some(((prefix, scheme, usual_port), rest)) = split_scheme(text) else {
            let prefixes = SCHEMES.map(|(prefix, ..)| format!("{prefix}://")).join(", ");
            return Err(Error::fatal(format!("an address begins with one of {prefixes}")));
        };
        let mut address = Address { prefix, scheme, hosts: Vec::new(), topic: String::new(), options: BTreeMap::new() };
        address.read(rest, usual_port).map_err(|error| Error::fatal(format!("the {prefix}:// address: {error}")))?;
        Ok(address)
    }

    fn read(&mut self, text: &str, usual_port: Option<u16>) -> Result<()> {
        let built = match self.scheme {
            Scheme::Kafka => cfg!(feature = "kafka"),
            Scheme::Nats => cfg!(feature = "nats"),
            Scheme::Mqtt => cfg!(feature = "mqtt"),
            Scheme::Tcp | Scheme::Webhook => true,
        };
        if !built {
            return Err(Error::fatal("this build leaves out that broker's cargo feature"));
        }
        // A webhook's query is its receiver's.
        let webhook = self.scheme == Scheme::Webhook;
        let (text, options) = text.split_once(if webhook { '#' } else { '?' }).unwrap_or((text, ""));
        let (authority, path) = text.split_at(text.find(['/', '?']).unwrap_or(text.len()));
        if !webhook && path.contains('@') {
            return Err(Error::fatal("write `/` in a password as %2F, and `@` in a topic as %40"));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if hosts.is_empty() {
            return Err(Error::fatal("it needs a host"));
        }
        self.hosts = hosts.split(',').map(|host| Host::parse(host, usual_port)).collect::<Result<_>>()?;
        if self.hosts.len() > 1 && !self.is_replayable() {
            return Err(Error::fatal("it takes only one host"));
        }
        self.topic = if webhook { path.to_owned() } else { decode(path.get(1..).unwrap_or(""))? };
        self.check_topic()?;

        match login.split_once(':') {
            _ if login.is_empty() => {}
            _ if self.scheme == Scheme::Tcp => return Err(Error::fatal("it takes no user, but a `key` option")),
            Some((user, password)) => {
                self.set("user", decode(user)?)?;
                self.set("password", decode(password)?)?;
            }
            // As in NATS's own clients.
            None if self.scheme == Scheme::Nats && !options.contains("password") => {
                self.set("token", decode(login)?)?
            }
            None => self.set("user", decode(login)?)?,
        }
        for (index, option) in options.split('&').filter(|option| !option.is_empty()).enumerate() {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            self.check_name(name, index + 1)?;
            self.set(name, decode(value)?)?;
        }
        self.check_together()
    }

    fn check_topic(&self) -> Result<()> {
        let topic = self.topic.as_str();
        let (good, rule) = match self.scheme {
            Scheme::Tcp => (topic.is_empty(), "it takes no path"),
            Scheme::Kafka => (
                (1..250).contains(&topic.len())
                    && topic.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
                "it needs a topic of letters, digits, `-`, `.` and `_`, as in kafka://localhost/orders",
            ),
            Scheme::Nats => (
                topic.split('.').all(|token| !token.is_empty() && !token.contains(' ')),
                "it needs a subject without spaces, as in nats://localhost/orders.new",
            ),
            Scheme::Mqtt => {
                let plain = |level: &str| level == "+" || !level.contains(['+', '#']);
                let levels = if topic == "#" { "" } else { topic.strip_suffix("/#").unwrap_or(topic) };
                (
                    (1..=usize::from(u16::MAX)).contains(&topic.len()) && levels.split('/').all(plain),
                    "it needs a topic or a filter, as in mqtt://localhost/sensors/+/heat",
                )
            }
            Scheme::Webhook => (
                self.webhook_url().parse::<ureq::http::Uri>().is_ok(),
                "its path or query has a character that needs a `%` code",
            ),
        };
        if good { Ok(()) } else { Err(Error::fatal(rule)) }
    }

    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Whether it can be read again from an earlier position.
    pub fn is_replayable(&self) -> bool {
        matches!(self.scheme, Scheme::Kafka | Scheme::Nats)
    }

    /// Whether it has `until=end`.
    pub fn ends(&self) -> bool {
        self.text("until").is_some()
    }

    /// The name that `writer=` gives to a sequence of outputs which several processes write.
    pub fn writer(&self) -> Option<&str> {
        self.text("writer")
    }

    /// Whether it can be read from. Nothing is opened.
    pub fn check_source(&self) -> Result<()> {
        let problem = match self.scheme {
            Scheme::Webhook => "a webhook can only be an output",
            Scheme::Tcp if !self.hosts[0].is_loopback() && !self.has_secret("key") && self.text("ca").is_none() => {
                "listening beyond loopback needs `key-file`, `key-env` or `key`, or `ca` to check senders' certificates"
            }
            Scheme::Tcp if self.uses_tls() && self.text("cert").is_none() => {
                "listening with TLS needs `cert` and `cert-key`"
            }
            _ => return self.check_role(Role::Source).map_err(|error| error.at(self)),
        };
        Err(Error::fatal(problem).at(self))
    }

    /// Whether it can be written to. Nothing is opened.
    pub fn check_sink(&self) -> Result<()> {
        let wild = match self.scheme {
            Scheme::Nats => self.topic.split('.').any(|token| token == "*" || token == ">"),
            Scheme::Mqtt => self.topic.contains(['+', '#']),
            _ => false,
        };
        let checked =
            if wild { Err(Error::fatal("an output cannot have a wildcard")) } else { self.check_role(Role::Sink) };
        checked.map_err(|error| error.at(self))
    }

    pub(crate) fn uses_tls(&self) -> bool {
        matches!(self.prefix, "https" | "mqtts") || self.flag("tls") || self.text("ca").or(self.text("cert")).is_some()
    }

    /// What stored state belongs to: the kind and the topic, without the hosts, which may change while the topic stays.
    pub fn topic_identity(&self) -> String {
        match self.scheme {
            Scheme::Webhook => "webhook".to_owned(),
            Scheme::Mqtt => format!("mqtt:{}", self.topic),
            _ => format!("{}:{}", self.prefix, self.topic),
        }
    }

    /// It may hold a secret.
    pub(crate) fn webhook_url(&self) -> String {
        format!("{}://{}/{}", self.prefix, self.hosts[0], self.topic.strip_prefix('/').unwrap_or(&self.topic))
    }

    pub(crate) fn host_list(&self) -> String {
        self.hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",")
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Address> {
        Address::parse(text)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.prefix, self.host_list())?;
        match self.scheme {
            _ if self.topic.is_empty() => Ok(()),
            // Many services put the secret in the path.
            Scheme::Webhook => formatter.write_str("/..."),
            _ => write!(formatter, "/{}", self.topic),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
