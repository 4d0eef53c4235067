//! The sources and sinks that the operator binds to clients' streams and programs.

use tappet_brokers::Address;
use tappet_server::LOCAL_CLIENT;
use tappet_service::{SinkRoute, SourceRoute, check_name};

use crate::failure::Failure;

pub fn source(text: &str, has_tokens: bool) -> Result<SourceRoute, Failure> {
    let (client, stream, address) = split(text, ("--input", "STREAM"), has_tokens, Address::check_source)?;
    Ok(SourceRoute { client, stream: stream.to_owned(), address })
}

pub fn sink(text: &str, has_tokens: bool) -> Result<SinkRoute, Failure> {
    let (client, name, address) = split(text, ("--output", "PROGRAM[:OUTPUT]"), has_tokens, Address::check_sink)?;
    let (program, output) = name.split_once(':').map_or((name, None), |(name, output)| (name, Some(output.to_owned())));
    Ok(SinkRoute { client, program: program.to_owned(), output, address })
}

/// Takes `[CLIENT/]NAME=ADDRESS` apart. No error quotes all of it, since an address can hold a password.
fn split<'a>(
    text: &'a str,
    (flag, form): (&str, &str),
    has_tokens: bool,
    check: fn(&Address) -> tappet_brokers::Result<()>,
) -> Result<(String, &'a str, Address), Failure> {
    let parts = text.split_once('=').filter(|(names, _)| !names.is_empty() && !names.contains("://"));
    let (names, address) = parts.ok_or_else(|| Failure::Usage(format!("`{flag}` takes `[CLIENT/]{form}=ADDRESS`")))?;
    let problem = |cause: String| Failure::Usage(format!("`{flag} {names}=…`: {cause}"));
    let (client, name) = match (names.split_once('/'), has_tokens) {
        (None, false) => (LOCAL_CLIENT, names),
        (None, true) => return Err(problem(format!("with `--tokens`, say whose it is, as in `CLIENT/{names}`"))),
        (Some((client, _)), false) if client != LOCAL_CLIENT => {
            return Err(problem(format!("without `--tokens`, the only client is `{LOCAL_CLIENT}`")));
        }
        (Some(both), _) => both,
    };
    check_name("client", client).map_err(|error| problem(error.to_string()))?;
    let address = Address::parse(address).and_then(|address| check(&address).map(|()| address));
    Ok((client.to_owned(), name, address.map_err(|error| problem(error.to_string()))?))
}
