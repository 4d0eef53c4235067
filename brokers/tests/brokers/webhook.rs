use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::JoinHandle;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use tappet_brokers::testing::Certificates;

use crate::*;

/// Its headers, with `line` and `body` too.
type Request = HashMap<String, String>;

/// A status of 0 closes the connection with no answer.
fn answer(socket: impl Read + Write, status: u16) -> io::Result<Request> {
    let mut socket = BufReader::new(socket);
    let mut request = Request::new();
    for line in socket.by_ref().lines() {
        match line?.as_str() {
            "" => break,
            line => {
                request.extend([line.split_once(": ").unwrap_or(("line", line))].map(|(a, b)| (a.into(), b.into())))
            }
        }
    }
    let (length, mut body) = (request.get("content-length").ok_or(io::ErrorKind::InvalidData)?, String::new());
    socket.by_ref().take(length.parse().unwrap()).read_to_string(&mut body)?;
    request.insert("body".to_owned(), body);
    if status != 0 {
        let head = "connection: close\r\nretry-after: 0\r\nlocation: /elsewhere\r\ncontent-length: 0";
        write!(socket.get_mut(), "HTTP/1.1 {status} X\r\n{head}\r\n\r\n")?;
    }
    Ok(request)
}

/// Answers one request with each status.
fn receiver(statuses: &'static [u16], tls: Option<&Certificates>) -> (String, JoinHandle<Vec<Request>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, tls) = (listener.local_addr().unwrap().to_string(), tls.map(|tls| Arc::new(tls.server_config())));
    let serve = move |status: &u16| loop {
        let socket = listener.accept().unwrap().0;
        let answered = match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
            Some(connection) => answer(rustls::StreamOwned::new(connection, socket), *status),
            None => answer(socket, *status),
        };
        if let Ok(request) = answered {
            return request;
        }
    };
    (host, std::thread::spawn(move || statuses.iter().map(serve).collect()))
}

fn column(requests: &[Request], name: &str) -> Vec<String> {
    requests.iter().map(|request| request[name].clone()).collect()
}

#[test]
fn a_post_is_signed_and_retried_under_the_same_id() {
    log();
    let (tls, stranger) = (Certificates::generate(), Certificates::generate());
    let (host, requests) = receiver(&[200, 503, 0, 429, 401, 204, 200], Some(&tls));
    let secret = STANDARD.encode("signing key");
    let address = |tls: &Certificates| {
        format!("https://{host}/hunter1?a=b#bearer=hunter2&signature=whsec_{secret}&{}", tls.options()).parse().unwrap()
    };
    assert_fails(try_send(&mut outlet(&address(&stranger), None), 0..1), "certificate");
    send(&mut outlet(&address(&tls), None), 0..3);
    let requests = requests.join().unwrap();
    assert_eq!(column(&requests, "webhook-id"), ["w-0", "w-1", "w-1", "w-1", "w-1", "w-1", "w-2"]);
    assert_eq!(column(&requests, "idempotency-key"), column(&requests, "webhook-id"));
    let last = &requests[6];
    assert_eq!([&last["line"], &last["authorization"]], ["POST /hunter1?a=b HTTP/1.1", "Bearer hunter2"]);
    let signed = format!(r#"w-2.{}.{{"n":2}}"#, last["webhook-timestamp"]);
    let tag = STANDARD.decode(last["webhook-signature"].strip_prefix("v1,").unwrap()).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, b"signing key"), signed.as_bytes(), &tag).unwrap();
    assert!(log().contains("answered 503 Service Unavailable to message w-1") && !log().contains("hunter"));
}

#[test]
fn a_refusal_is_an_error_unless_skipped_and_a_memo_resumes_at_it() {
    let (host, requests) = receiver(&[302, 404, 200, 422, 422, 200], None);
    let folder = tempfile::tempdir().unwrap();
    let open = |options: &str| {
        outlet(&format!("http://ann:pw@{host}#{options}").parse().unwrap(), Some(&folder.path().join("m")))
    };
    for status in ["302", "404", "422"] {
        assert_fails(try_send(&mut open(""), 0..3), status);
    }
    send(&mut open("refused=skip"), 0..3);
    let requests = requests.join().unwrap();
    assert_eq!(column(&requests, "webhook-id"), ["w-0", "w-0", "w-0", "w-1", "w-1", "w-2"]);
    assert_eq!([&requests[0]["line"], &requests[0]["authorization"]], ["POST / HTTP/1.1", "Basic YW5uOnB3"]);
}

#[test]
fn a_batch_is_json_lines() {
    let (host, requests) = receiver(&[200, 200], None);
    send(&mut outlet(&format!("http://{host}?a=b#batch=2").parse().unwrap(), None), 5..8);
    let requests = requests.join().unwrap();
    assert_eq!(column(&requests, "body"), ["{\"n\":5}\n{\"n\":6}\n", "{\"n\":7}\n"]);
    assert_eq!(column(&requests, "webhook-id"), ["w-5-6", "w-7-7"]);
    assert_eq!([&requests[0]["line"], &requests[0]["content-type"]], ["POST /?a=b HTTP/1.1", "application/x-ndjson"]);
}

#[test]
fn a_stop_does_not_wait_for_a_receiver_that_never_answers() {
    let (listener, stop) = (TcpListener::bind("127.0.0.1:0").unwrap(), Stop::default());
    let address = format!("http://{}#timeout=1h", listener.local_addr().unwrap()).parse().unwrap();
    let mut outlet = Outlet::open(&address, Writer { id: "w".to_owned(), memo: None, shared: false }, &stop).unwrap();
    let sender = std::thread::spawn(move || try_send(&mut outlet, 0..1));
    let _silent = listener.accept().unwrap();
    stop.stop();
    until(|| sender.is_finished());
    assert!(sender.join().unwrap().unwrap_err().is_stopped());
}
