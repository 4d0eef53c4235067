//! `tappet lsp`, spoken to as an editor does.

use serde_json::{Value, json};

use crate::PROGRAM;
use crate::support::{Process, Scratch};

struct Editor {
    server: Process,
    /// How many of the server's messages have been looked at.
    read: usize,
    requests: u64,
}

fn messages(mut out: &str) -> Vec<Value> {
    let mut messages = Vec::new();
    while let Some((head, rest)) = out.split_once("\r\n\r\n") {
        let length = head.strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        let Some((body, rest)) = rest.split_at_checked(length) else { break };
        messages.push(serde_json::from_str(body).unwrap());
        out = rest;
    }
    messages
}

impl Editor {
    fn start(scratch: &Scratch) -> Editor {
        let mut editor = Editor { server: scratch.start("lsp --stdio"), read: 0, requests: 0 };
        let answer = editor.ask("initialize", json!({ "capabilities": {} }));
        assert_eq!(answer["result"]["capabilities"]["positionEncoding"], "utf-16");
        editor.tell("initialized", json!({}));
        editor
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        self.server.feed(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let id = self.requests;
        self.send(json!({ "id": id, "method": method, "params": params }));
        self.next(|message| message["id"] == id)
    }

    fn ask_at(&mut self, method: &str, uri: &str, position: Value) -> Value {
        self.ask(&format!("textDocument/{method}"), json!({ "textDocument": { "uri": uri }, "position": position }))["result"].take()
    }

    fn open(&mut self, uri: &str, text: &str) {
        self.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": uri, "languageId": "tappet", "version": 1, "text": text } }),
        );
    }

    /// Waits until the document has this many diagnostics.
    fn diagnostics(&mut self, uri: &str, count: usize) -> Value {
        let fits =
            |it: &Value| it["params"]["uri"] == uri && it["params"]["diagnostics"].as_array().unwrap().len() == count;
        self.next(fits)["params"]["diagnostics"].take()
    }

    fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let read = self.read;
        let find =
            |server: &Process| messages(&server.out()).into_iter().enumerate().skip(read).find(|(_, it)| is_wanted(it));
        self.server.until(|server| find(server).is_some());
        let (index, message) = find(&self.server).unwrap();
        self.read = index + 1;
        message
    }
}

fn point(line: usize, character: usize) -> Value {
    json!({ "line": line, "character": character })
}

#[test]
fn an_editor_gets_diagnostics_completion_hover_fixes_and_formatting() {
    let scratch = Scratch::empty();
    let (mut editor, uri) = (Editor::start(&scratch), "untitled:1");
    let before = "output  o = trades | filter(.symbol != \"😀é\" and .";
    let column = before.encode_utf16().count();
    editor.open(uri, &format!("{PROGRAM}{before}prise > 0)\n").replace('\n', "\r\n"));
    let word = json!({ "start": point(5, column), "end": point(5, column + 5) });
    let error = editor.diagnostics(uri, 1)[0].take();
    assert_eq!((&error["range"], &error["severity"]), (&word, &json!(1)));
    assert!(error["message"].as_str().unwrap().contains("help: did you mean `price`?"));

    let items = editor.ask_at("completion", uri, point(5, column + 2));
    assert_eq!((&items[2]["label"], &items[2]["detail"]), (&json!("price"), &json!("int")));
    assert_eq!(items[2]["textEdit"]["range"], json!({ "start": point(5, column), "end": point(5, column + 2) }));
    let fixes = editor.ask("textDocument/codeAction", json!({ "textDocument": { "uri": uri }, "range": word }));
    assert_eq!(fixes["result"][0]["edit"]["changes"][uri], json!([{ "range": word, "newText": "price" }]));

    let change =
        json!({ "textDocument": { "uri": uri, "version": 2 }, "contentChanges": [{ "range": word, "text": "price" }] });
    editor.tell("textDocument/didChange", change);
    editor.diagnostics(uri, 0);
    let hover = editor.ask_at("hover", uri, point(5, column + 1));
    assert_eq!((&hover["range"], &hover["contents"]["value"]), (&word, &json!("```tappet\nprice: int\n```")));
    let definition = editor.ask_at("definition", uri, point(5, 13));
    assert_eq!(definition, json!({ "uri": uri, "range": { "start": point(2, 6), "end": point(2, 12) } }));
    let edits = editor.ask_at("formatting", uri, Value::Null);
    assert_eq!(edits, json!([{ "range": { "start": point(5, 7), "end": point(5, 8) }, "newText": "" }]));

    assert_eq!(editor.ask("shutdown", Value::Null).get("result"), Some(&Value::Null));
    editor.tell("exit", Value::Null);
    editor.server.end().exits(0);
}

#[test]
fn an_open_file_counts_for_the_programs_that_use_it() {
    let scratch = Scratch::empty().with("my lib/é.flow", "fn one() -> int { 1 }\n");
    let folder = format!("file://{}", scratch.0.path().display());
    let (program, used) = (format!("{folder}/p.flow"), format!("{folder}/my%20lib/%C3%A9.flow"));
    let mut editor = Editor::start(&scratch);
    editor.open(&program, "use \"my lib/é.flow\"\nlet a = one()\n");
    editor.diagnostics(&program, 0);
    assert_eq!(editor.ask_at("definition", &program, point(1, 9))["uri"], used);
    editor.open(&used, "fn two() -> int { 2 }\n");
    assert_eq!(editor.diagnostics(&program, 1)[0]["range"]["start"], point(1, 8));
    editor.tell("textDocument/didClose", json!({ "textDocument": { "uri": used } }));
    editor.diagnostics(&program, 0);
}

#[test]
fn wrong_requests_get_errors_and_a_broken_stream_ends_it() {
    let scratch = Scratch::empty();
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.ask("textDocument/rename", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.ask("textDocument/hover", json!({ "position": 3 }))["error"]["code"], -32602);
    assert_eq!(
        editor.ask("textDocument/hover", json!({ "textDocument": { "uri": "untitled:1" } }))["error"]["code"],
        -32803
    );
    editor.open("untitled:1", "let a = (");
    assert_eq!(editor.ask_at("hover", "untitled:1", point(70, 70)), Value::Null);
    assert_eq!(editor.ask_at("formatting", "untitled:1", Value::Null), Value::Null);
    editor.open("untitled:2", "use \"/dev/stdin\"");
    assert!(editor.diagnostics("untitled:2", 1)[0]["message"].as_str().unwrap().contains("not a regular file"));
    let bodies = [
        ("{", json!(null), -32700),
        ("[1]", json!(null), -32600),
        (r#"{"id":"a","method":7}"#, json!("a"), -32600),
        (r#"{"id":99999999999,"method":"none"}"#, json!(99_999_999_999_u64), -32601),
    ];
    for (body, id, code) in bodies {
        editor.server.feed(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
        let answer = editor.next(|message| message.get("error").is_some());
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{body}");
    }
    editor.server.feed("Content-Length: many\r\n\r\n{");
    editor.server.end().exits(1).says("cannot talk to the editor").says("`Content-Length`");
    let mut editor = Editor::start(&scratch);
    editor.server.feed(&format!("Content-Length: {}\r\n\r\n{{", u64::MAX));
    editor.server.end().exits(1).says("its last message is cut short");
    Editor::start(&scratch).server.end().exits(1).says("without asking for a shutdown");
}
