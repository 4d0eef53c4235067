//! JSON-RPC messages, each after a header that gives its length.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};
use tappet_language::limits::FILE_BYTES_MAX;

/// Room for the longest program, even if each of its bytes needs an escape.
const BODY_BYTES_MAX: u64 = 8 * FILE_BYTES_MAX as u64;
const HEADER_LINE_BYTES_MAX: u64 = 1024;

pub enum Message {
    Request {
        id: Value,
        method: String,
        parameters: Value,
    },
    Notification {
        method: String,
        parameters: Value,
    },
    Response,
    /// With its id, if that could be read.
    Malformed(Value, Error),
}

pub struct Error(pub Code, pub String);

#[derive(Clone, Copy)]
pub enum Code {
    NotJson = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParameters = -32602,
    NotInitialized = -32002,
    RequestFailed = -32803,
}

/// None at the end of the input. After an error the next message cannot be found.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let Some(length) = read_length(input)? else { return Ok(None) };
    let (mut rest, mut body) = (input.take(length), Vec::new());
    if length <= BODY_BYTES_MAX {
        rest.read_to_end(&mut body)?;
    }
    io::copy(&mut rest, &mut io::sink())?;
    if rest.limit() > 0 {
        return Err(io::Error::other("its last message is cut short"));
    }
    let malformed = |code, cause| Message::Malformed(Value::Null, Error(code, cause));
    Ok(Some(match serde_json::from_slice(&body) {
        Ok(value) => message(value),
        Err(_) if length > BODY_BYTES_MAX => {
            malformed(Code::InvalidRequest, format!("the message is longer than {BODY_BYTES_MAX} bytes"))
        }
        Err(error) => malformed(Code::NotJson, format!("the message is not JSON: {error}")),
    }))
}

fn read_length(input: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(HEADER_LINE_BYTES_MAX).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match line.strip_suffix("\r\n").map(|line| (line, line.split_once(':'))) {
            Some(("", _)) if length.is_some() => return Ok(length),
            Some(("", _)) => return Err(io::Error::other("a message has no `Content-Length` that is a number")),
            Some((_, Some((name, value)))) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse().ok();
            }
            Some((_, Some(_))) => {}
            _ => return Err(io::Error::other(format!("expected a header, found {line:?}"))),
        }
    }
}

fn message(mut value: Value) -> Message {
    let [id, method, parameters, result, error] =
        ["id", "method", "params", "result", "error"].map(|name| value.get_mut(name).map(Value::take));
    let parameters = parameters.unwrap_or_default();
    match (id, method) {
        (Some(id), Some(Value::String(method))) => Message::Request { id, method, parameters },
        (None, Some(Value::String(method))) => Message::Notification { method, parameters },
        (_, None) if result.or(error).is_some() => Message::Response,
        (id, _) => Message::Malformed(
            id.unwrap_or_default(),
            Error(Code::InvalidRequest, "the message has no `method`".into()),
        ),
    }
}

pub fn respond(output: &mut impl Write, id: Value, outcome: Result<Value, Error>) -> io::Result<()> {
    match outcome {
        Ok(result) => write(output, &json!({ "jsonrpc": "2.0", "id": id, "result": result })),
        Err(Error(code, message)) => {
            write(output, &json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code as i32, "message": message } }))
        }
    }
}

pub fn notify(output: &mut impl Write, method: &str, parameters: Value) -> io::Result<()> {
    write(output, &json!({ "jsonrpc": "2.0", "method": method, "params": parameters }))
}

fn write(output: &mut impl Write, message: &Value) -> io::Result<()> {
    let body = message.to_string();
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}

#[test]
fn a_message_that_is_too_long_is_passed_over() {
    let (head, next) =
        (format!("Content-Length: {}\r\n\r\n", BODY_BYTES_MAX + 1), "Content-Length: 14\r\n\r\n{\"method\":\"a\"}");
    let bytes = head.as_bytes().chain(io::repeat(b' ').take(BODY_BYTES_MAX + 1)).chain(next.as_bytes());
    let mut input = io::BufReader::new(bytes);
    assert!(matches!(read(&mut input), Ok(Some(Message::Malformed(_, Error(Code::InvalidRequest, _))))));
    assert!(matches!(read(&mut input), Ok(Some(Message::Notification { method, .. })) if method == "a"));
}
