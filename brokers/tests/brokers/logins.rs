//! TLS and logins. Every secret here has `hunter` in it, or is checked for by itself.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};
use tappet_brokers::Scheme::{Kafka, Mqtt, Nats};
use tappet_brokers::testing::{Broker, Certificates};

use crate::*;

#[track_caller]
fn check_let_in(url: &str) {
    log();
    let address: Address = url.parse().unwrap();
    let mut inlet = Inlet::open(&address, None).unwrap();
    let mut outlet =
        Outlet::open(&address, Writer { id: Writer::random_id(), memo: None, shared: false }, &Stop::default());
    send(outlet.as_mut().unwrap(), 0..1);
    assert_eq!(take(&mut inlet, 1)[..1], events(0..1));
    assert!(!log().contains("hunter"));
}

/// Gives whether trying again is thought to help.
#[track_caller]
fn check_kept_out(url: &str, words: &str) -> bool {
    log();
    let address: Address = url.parse().unwrap();
    let errors =
        [assert_fails(Inlet::open(&address, None), words), assert_fails(outlet(&address, None).connect(), words)];
    assert!(!format!("{errors:?}{}", log()).contains("hunter"));
    errors[0].is_transient()
}

#[test]
fn nats_takes_tls_with_a_password_or_an_nkey() {
    let (tls, stranger, user) = (Certificates::generate(), Certificates::generate(), KeyPair::new_user());
    let Certificates { ca, cert, key, .. } = &tls;
    let settings = format!(
        r#"tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{ca}", verify: true, timeout: 60 }}
        authorization {{ timeout: 60, users: [{{ user: ann, password: "hunter&2" }}, {{ nkey: {} }},
            {{ user: bob, password: hunter3, permissions: {{ publish: {{ deny: ">" }} }} }}] }}"#,
        user.public_key()
    );
    let login = format!("{}&user=ann&password=hunter%262", tls.options());
    let Some(broker) = Broker::configured(Nats, CACHE, &settings, &login) else { return };
    broker.create("t", 1);
    let (url, options, seed) = (broker.url("t"), tls.options(), user.seed().unwrap());
    check_let_in(&format!("{url}?{login}"));
    check_let_in(&format!("{url}?{options}&nkey={seed}"));
    assert!(log().contains("CONNECT") && !log().contains(&seed));
    assert!(!check_kept_out(&format!("{url}?{options}&user=ann&password=hunter4"), "refused the login"));
    assert!(!check_kept_out(&format!("{url}?{options}&user=bob&password=hunter3"), "ermissions"));
    assert!(!check_kept_out(&format!("{url}?{options}&nkey=hunter5"), "cannot sign"));
    assert!(!check_kept_out(&format!("{url}?{}&token=hunter6", stranger.options()), "certificate"));
    check_kept_out(&format!("{url}?ca={ca}&user=ann&password=hunter%262"), "");
}

#[test]
fn nats_takes_a_token_from_a_file_or_the_environment() {
    let token = env!("CARGO_PKG_NAME");
    let settings = format!("authorization {{ timeout: 60, token: {token} }}");
    let Some(broker) = Broker::configured(Nats, CACHE, &settings, &format!("token={token}")) else { return };
    broker.create("t", 1);
    let (url, file) = (broker.url("t"), tempfile::NamedTempFile::new().unwrap());
    check_kept_out(&format!("{url}?token-file={}", file.path().display()), "the `token` is empty");
    std::fs::write(&file, format!("{token}\n")).unwrap();
    check_let_in(&format!("{url}?token-file={}", file.path().display()));
    check_let_in(&format!("{url}?token-env=CARGO_PKG_NAME"));
    check_let_in(&url.replace("://", &format!("://{token}@")));
    check_kept_out(&format!("{url}?token-env=hunter2"), "is not set");
    check_kept_out(&format!("{url}?token-file=hunter2"), "cannot read the file of `token-file`");
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let body = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": claims });
    let parts =
        [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = parts.join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn nats_takes_a_creds_file() {
    let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "imports": -1, "exports": -1, "conn": -1, "wildcards": true,
        "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1 });
    let settings = format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{ {1}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    );
    let (user, file) = (KeyPair::new_user(), tempfile::NamedTempFile::new().unwrap());
    let token = jwt(&account, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }));
    let block = |name: &str, text: &str| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    std::fs::write(&file, block("NATS USER JWT", &token) + &block("USER NKEY SEED", &user.seed().unwrap())).unwrap();
    let login = format!("creds={}", file.path().display());
    let Some(broker) = Broker::configured(Nats, CACHE, &settings, &login) else { return };
    broker.create("t", 1);
    check_let_in(&format!("{}?{login}", broker.url("t")));
    assert!(!log().contains(&user.seed().unwrap()) && !log().contains(&token));
    check_kept_out(&broker.url("t"), "refused the login");
}

#[test]
fn mqtt_takes_tls_and_a_password() {
    let (tls, stranger, folder) = (Certificates::generate(), Certificates::generate(), tempfile::tempdir().unwrap());
    let (passwords, rights) = (folder.path().join("passwords"), folder.path().join("rights"));
    let Some(()) = Broker::mosquitto_passwords(CACHE, &passwords, "ann", "hunter2") else { return };
    std::fs::write(&rights, "user ann\ntopic t\n").unwrap();
    let Certificates { ca, cert, key, .. } = &tls;
    let settings = format!(
        "cafile {ca}\ncertfile {cert}\nkeyfile {key}\nrequire_certificate true\npassword_file {}\nacl_file {}",
        passwords.display(),
        rights.display()
    );
    let Some(broker) =
        Broker::configured(Mqtt, CACHE, &settings, &format!("{}&user=ann&password=hunter2", tls.options()))
    else {
        return;
    };
    let url = |password: &str| broker.url("t").replace("mqtt://", &format!("mqtts://ann:{password}@"));
    check_let_in(&format!("{}?{}", url("hunter2"), tls.options()));
    assert!(!check_kept_out(&format!("{}?{}", url("hunter3"), tls.options()), "refused the connection"));
    assert!(!check_kept_out(&format!("{}?{}", url("hunter2"), stranger.options()), "certificate"));
    check_kept_out(&format!("{}?ca={ca}", url("hunter2")), "");
    assert_fails(try_send(&mut outlet(&broker.address("forbidden", ""), None), 0..1), "NotAuthorized");
}

#[test]
fn kafka_takes_tls_and_tries_sasl() {
    let (broker, tls, stranger) = (broker!(Kafka), Certificates::generate(), Certificates::generate());
    // The mock has no logins, so this shows only that each mechanism is built in and is attempted.
    for mechanism in ["plain", "scram-sha-256", "scram-sha-512"] {
        check_kept_out(&format!("{}?user=ann&password=hunter2&sasl={mechanism}", broker.url("t")), "SASL");
    }
    let front = broker.kafka().behind_tls(&tls);
    let url = format!("kafka://127.0.0.1:{}/t", front.port);
    check_let_in(&format!("{url}?{}", tls.options()));
    assert!(!check_kept_out(&format!("{url}?{}", stranger.options()), "certificate"));
}
