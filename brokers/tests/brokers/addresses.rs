use tappet_brokers::{Address, Error, Scheme};

use crate::assert_fails;

#[test]
fn an_address_prints_without_its_secrets() {
    for (text, printed) in [
        ("tcp://:9000?key=hunter2", "tcp://127.0.0.1:9000"),
        ("tcp://[::1]:9000", "tcp://[::1]:9000"),
        ("kafka://ann:hunter2@a,b:1/orders?sasl=scram-sha-512", "kafka://a:9092,b:1/orders"),
        ("nats://hunter2@a/orders.>", "nats://a:4222/orders.>"),
        ("NATS://ann:hun@ter2@a/x", "nats://a:4222/x"),
        ("mqtts://a/sensors/+/heat/#?user=ann&password=hunter2", "mqtts://a:8883/sensors/+/heat/#"),
        ("https://a/hooks/hunter2?token=hunter2#bearer=hunter2", "https://a:443/..."),
        ("http://a?token=hunter2", "http://a:80/..."),
    ] {
        let address = Address::parse(text).unwrap();
        assert_eq!((address.to_string().as_str(), format!("{address:?}").as_str()), (printed, printed));
    }
    assert_eq!(Address::parse("https://a").unwrap().scheme(), Scheme::Webhook);
    assert!(Address::is_address("mqtt://") && !Address::is_address("logs/tcp://x") && !Address::is_address("a.jsonl"));
}

#[track_caller]
fn check_refused<T>(result: Result<T, Error>, words: &str) {
    let error = assert_fails(result, words);
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
}

#[test]
fn a_wrong_address_is_explained_without_being_quoted() {
    for (text, words) in [
        ("amqp://ann:hunter2@a", "begins with one of tcp://, kafka://"),
        ("tcp://a", "needs a port"),
        ("tcp://a:1/hunter2", "no path"),
        ("tcp://a:1,b:1", "only one host"),
        ("tcp://hunter2@a:1", "takes no user"),
        ("kafka://ann:hunter2/orders", "a port is a number"),
        ("kafka://ann:12/hunter2@a/orders", "%2F"),
        ("kafka:///orders", "needs a host"),
        ("kafka://a", "needs a topic"),
        ("kafka://a/t?strat=latest", "option 1 is unknown; did you mean `start`?"),
        ("kafka://a/t?user=ann&password=x&hunter2", "option 3 is unknown; the options are tls, ca,"),
        ("kafka://a/t?start=hunter2", "`start` needs `earliest` or `latest`"),
        ("kafka://a/t?start=latest&start=latest", "given twice"),
        ("kafka://a/t?password=hunter2", "needs `user`"),
        ("kafka://ann@a/t", "`user` needs `password`"),
        ("kafka://ann:hunter2@a/t?password-env=P", "only one of"),
        ("kafka://a/t?settle=-1s", "a duration"),
        ("nats://a/x..y", "needs a subject"),
        ("nats://a/x%0d%0aPUB", "control character"),
        ("nats://a/x?token=hunter2&creds=f", "more than one way"),
        ("nats://a/x?cert=f", "go together"),
        ("mqtt://a/x/#/y", "a topic or a filter"),
        ("http://a/#ca=f", "declines"),
        ("http://a/hunter 2", "`%` code"),
        ("http://a/#batch=0", "from 1 to 10000"),
    ] {
        check_refused(Address::parse(text), words);
    }
}

#[test]
fn options_belong_to_inputs_or_outputs() {
    let address = |text: &str| Address::parse(text).unwrap();
    check_refused(address("https://a/hunter2").check_source(), "only be an output");
    check_refused(address("kafka://a/t?key-field=id").check_source(), "an option of outputs");
    check_refused(address("kafka://a/t?until=end").check_sink(), "an option of inputs");
    check_refused(address("nats://a/t.*").check_sink(), "wildcard");
    check_refused(address("mqtt://a/t/+").check_sink(), "wildcard");
    check_refused(address("tcp://0.0.0.0:1").check_source(), "beyond loopback needs");
    check_refused(address("tcp://:1?tls=true").check_source(), "needs `cert`");
    address("tcp://0.0.0.0:1?key-env=KEY").check_source().unwrap();
}
