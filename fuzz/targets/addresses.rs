//! The addresses of sources and sinks. They are only read: nothing is opened.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tappet_brokers::Address;
use tappet_fuzz::{seeds, watchdog};

/// A NUL in the input stands for it. It has capitals, so no message has it by chance.
const SECRET: &str = "Hunter2Secret";
const FIRST_INPUTS: [&str; 6] = [
    "tcp://[::1]:9000?key=\0&connections=5&line-bytes=100&until=end",
    "tcp://a.example:9000?ack=true&tls=true&ca=a&cert=b&cert-key=c&id-field=id",
    "nats://\0@a.example,b.example:4223/orders.*.%3E?start=latest&gaps=skip",
    "nats://a.example/orders?user=me&password=\0&writer=one&creds=a&nkey-env=B",
    "mqtts://me:\0@a.example/sensors/+/#?client=a&session=1h30m&retain=true",
    "https://a.example/\0?a=b#bearer=\0&signature-file=a&batch=10&timeout=5s&refused=skip",
];

fuzz_target!(init: seeds::plant("addresses", FIRST_INPUTS.map(Vec::from)), |data: &[u8]| {
    watchdog::reset();
    let Ok(text) = str::from_utf8(data) else { return };
    let text = text.replace('\0', SECRET);
    match Address::parse(&text) {
        Ok(address) => check(&address),
        // It is not known which part is secret, so no part is quoted.
        Err(error) => assert!(!error.to_string().contains(SECRET), "{error}"),
    }
});

/// An error quotes no more than the address shows of itself.
fn check(address: &Address) {
    let shown = address.to_string();
    assert!(Address::is_address(&shown) && !shown.contains(char::is_control), "{shown:?}");
    for error in [address.check_source(), address.check_sink()].into_iter().filter_map(Result::err) {
        assert!(!error.to_string().replace(&shown, "").contains(SECRET), "{error}");
    }
}
