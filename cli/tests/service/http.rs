//! Requests to the API. Every answer that passes through here is held to the OpenAPI description.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tappet_server::Client;

use crate::support::PATIENCE;
use crate::support::service::Service;

pub static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(tappet_server::DESCRIPTION).unwrap());

pub struct Http(pub Client);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<String>,
    pub text: String,
}

impl Service<'_> {
    pub fn http(&self) -> Http {
        Http(Client::new(&self.url, None, None).unwrap())
    }

    pub fn http_as(&self, token: &str) -> Http {
        Http(Client::new(&self.url, Some(token.to_owned()), None).unwrap())
    }

    /// A connection on which `text` has been written.
    pub fn socket(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.split_once("://").unwrap().1).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }
}

/// All that comes until the server closes the connection.
pub fn rest_of(mut socket: impl Read) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

impl Http {
    /// `request` is a method and a target.
    #[track_caller]
    pub fn call(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let (method, target) = request.split_once(' ').unwrap();
        let answer = self.0.raw(method, target, headers, body.as_bytes()).unwrap();
        let header = |name| answer.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
        let (status, retry_after, media) = (answer.status().as_u16(), header("retry-after"), header("content-type"));
        let reply = Reply { status, retry_after, text: rest_of(answer.into_body()) };
        check_reply(method, target, media.as_deref(), &reply);
        reply
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Reply {
        self.call(&format!("GET {target}"), &[], "")
    }

    #[track_caller]
    pub fn deploy(&self, name: &str, source: &str) -> Reply {
        self.call(&format!("PUT /v1/programs/{name}"), &[], &json!({ "source": source }).to_string())
    }

    #[track_caller]
    pub fn post(&self, headers: &[(&str, &str)], body: &str) -> Reply {
        self.call("POST /v1/streams/sales/events", headers, body)
    }

    /// Gives server-sent events as they are written, each without its blank line.
    #[track_caller]
    pub fn events(&self, target: &str, headers: &[(&str, &str)]) -> impl Iterator<Item = String> + use<> {
        let answer = self.0.raw("GET", target, headers, &[]).unwrap();
        assert_eq!(answer.headers()["content-type"], "text/event-stream");
        let mut lines = BufReader::new(answer.into_body()).lines().map(Result::unwrap);
        let next = move || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        std::iter::repeat_with(next).take_while(|event| !event.is_empty())
    }

    /// The value of the sample that starts so.
    #[track_caller]
    pub fn metric(&self, sample: &str) -> Option<f64> {
        let page = self.get("/metrics").is(200).text;
        page.lines().find(|line| line.starts_with(sample)).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Reply {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    pub fn refuses(self, status: u16, code: &str, words: &str) -> Reply {
        assert_eq!((self.status, self.json()["error"]["code"].as_str()), (status, Some(code)), "{self:?}");
        assert!(self.json()["error"]["message"].as_str().unwrap().contains(words), "no {words:?} in {self:?}");
        self
    }
}

fn resolved(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |path| DESCRIPTION.pointer(&path[1..]).unwrap())
}

#[track_caller]
fn check_reply(method: &str, target: &str, media: Option<&str>, reply: &Reply) {
    let parts: Vec<_> = target.split('?').next().unwrap().split('/').collect();
    let fits = |pattern: &str| {
        pattern.split('/').count() == parts.len()
            && pattern.split('/').zip(&parts).all(|(wanted, part)| wanted == *part || wanted.starts_with('{'))
    };
    let path = DESCRIPTION["paths"].as_object().unwrap().iter().find(|(pattern, _)| fits(pattern));
    let Some(operation) = path.and_then(|(_, path)| path.get(method.to_lowercase())) else {
        assert!(matches!(reply.status, 404 | 405), "{method} {target} is not described: {reply:?}");
        return assert!(conforms(&reply.json(), &DESCRIPTION["components"]["schemas"]["Error"]), "{reply:?}");
    };
    let stated = operation["responses"].get(reply.status.to_string());
    let response = resolved(stated.unwrap_or(&operation["responses"]["default"]));
    let is_listed = response["description"].as_str().unwrap().contains(&reply.status.to_string());
    assert!(stated.is_some() || is_listed, "{method} {target} has no such status: {reply:?}");
    let Some(media) = media.and_then(|media| media.split(';').next()) else {
        return assert!(response["content"].is_null() && reply.text.is_empty(), "{reply:?}");
    };
    let schema = &response["content"][media]["schema"];
    assert!(schema.is_object(), "{method} {target} does not give {media}");
    assert!(media != "application/json" || conforms(&reply.json(), schema), "{reply:?} does not fit {schema}");
}

/// It is stricter than JSON Schema: an object with `properties` may have no others.
fn conforms(value: &Value, schema: &Value) -> bool {
    let schema = resolved(schema);
    let has_type = |name: &Value| match name.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    };
    let member_fits = |(name, member): (&String, &Value)| match schema.get("properties") {
        Some(properties) => properties.get(name).is_some_and(|schema| conforms(member, schema)),
        None => conforms(member, &schema["additionalProperties"]),
    };
    let has = |name: &Value| value.get(name.as_str().unwrap()).is_some();
    schema["oneOf"].as_array().is_none_or(|choices| choices.iter().any(|choice| conforms(value, choice)))
        && schema
            .get("type")
            .is_none_or(|ty| ty.as_array().map_or_else(|| has_type(ty), |all| all.iter().any(has_type)))
        && schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value))
        && schema["required"].as_array().is_none_or(|names| names.iter().all(has))
        && value.as_array().is_none_or(|items| items.iter().all(|item| conforms(item, &schema["items"])))
        && value.as_object().is_none_or(|members| members.iter().all(member_fits))
}

#[test]
fn the_check_of_answers_notices_a_missing_extra_or_mistyped_field() {
    let fits = |value| conforms(&value, &DESCRIPTION["components"]["schemas"]["Receipt"]);
    assert!(fits(json!({ "position": 1, "duplicate": false })));
    assert!(!fits(json!({ "position": 1 })));
    assert!(!fits(json!({ "position": 1, "duplicate": false, "more": 1 })));
    assert!(!fits(json!({ "position": "1", "duplicate": false })));
}
