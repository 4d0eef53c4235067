//! `tappet studio`, its routes under `tappet serve`, and `tappet lsp`, through the real binary.

mod compose;
mod debug;
mod files;
mod guards;
mod lsp;
mod served;
#[path = "../support/mod.rs"]
mod support;
mod targets;

use serde_json::{Value, json};
use support::{PATIENCE, Process, Scratch};
use ureq::http::{HeaderMap, Request};

const PROGRAM: &str = "event Trade { time: time, symbol: text, price: int }

input trades: Trade

output volume = trades | by .symbol | running({ total: sum(.price) })
";
const TRADES: &str = "time,symbol,price\n2024-01-01T09:00:00Z,ABC,3\n2024-01-01T09:00:01Z,XYZ,4\n";

/// What calls the routes, as the page does.
struct Page {
    url: String,
    token: String,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    text: String,
}

/// Starts a studio. Its temporary files go in the folder `tmp`.
#[track_caller]
fn studio(scratch: &Scratch, arguments: &str) -> (Process, Page) {
    std::fs::create_dir_all(scratch.path("tmp")).unwrap();
    let mut command = scratch.command(&format!("studio --listen 127.0.0.1:0 --no-open {arguments}"));
    let mut process = Process::start(command.env("TMPDIR", scratch.path("tmp")), scratch.0.path());
    process.until(|process| process.out().contains('\n'));
    let out = process.out();
    let (url, token) = out.lines().next().unwrap().split_once("/#token=").unwrap();
    (process, Page { url: url.into(), token: token.into() })
}

fn source(text: &str) -> Value {
    json!({ "path": "p.flow", "text": text })
}

impl Page {
    /// Sends exactly these headers.
    fn bare(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let agent = config.build().new_agent();
        let answer =
            if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
        let (head, mut body) = answer.unwrap().into_parts();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&body.read_to_vec().unwrap()).into(),
        }
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        self.bare(method, path, &[("authorization", &format!("Bearer {}", self.token))], body.as_bytes())
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.send(method, path, &body.to_string())
    }

    fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }
}

impl Reply {
    #[track_caller]
    fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:#?}");
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    fn refuses(self, status: u16, words: &str) {
        let body: Value = serde_json::from_str(&self.text).unwrap_or_default();
        assert!(
            self.status == status && body["error"]["message"].as_str().is_some_and(|it| it.contains(words)),
            "{self:#?}"
        );
    }
}
