//! What an operator does to a service's addresses.

use crate::support::Scratch;
use crate::support::service::free_port;
use crate::*;

const PROGRAM: &str = "
event Order { n: int }
input orders: Order
output same = orders
";

fn orders(numbers: std::ops::Range<u64>) -> impl Iterator<Item = String> {
    numbers.map(|n| format!(r#"{{"n":{n}}}"#))
}

#[test]
fn a_broker_may_be_reached_under_another_name() {
    for scheme in [Scheme::Kafka, Scheme::Nats] {
        let Some(broker) = broker(scheme, 1) else { continue };
        let (scratch, mut observer) = (Scratch::new(PROGRAM), Observer::new(&broker.url("out")));
        let flags = format!("--input orders={} --output p={}", broker.url("in"), broker.url("out"));
        for (life, flags) in (0..).zip([flags.clone(), flags.replace("127.0.0.1", "localhost")]) {
            let mut service = scratch.serve(&flags);
            if life == 0 {
                deploy(&service);
            }
            broker.publish("in", 0, orders(10 * life..10 * (life + 1)));
            observer.until(&mut service, |lines| lines.iter().any(|line| number(line, "n") == 10 * life + 9));
            service.stop().exits(0);
        }
        assert_eq!(broker.read("out").iter().map(|line| number(line, "n")).collect::<Vec<_>>(), Vec::from_iter(0..20));
    }
}

#[test]
fn an_output_that_is_down_stops_nothing_and_secrets_stay_out_of_logs_metrics_and_state() {
    let settings = "authorization { timeout: 60, user: ann, password: hunter2 }";
    let login = "user=ann&password=hunter2";
    let Some(nats) = Broker::configured(Scheme::Nats, env!("CARGO_TARGET_TMPDIR"), settings, login) else { return };
    nats.create("in", 1);
    nats.create("out", 1);
    let (input, output, closed) = (nats.url("in"), nats.url("out"), free_port());
    let (scratch, mut observer) = (Scratch::new(PROGRAM), Observer::new(&format!("{output}?{login}")));
    let mut service = scratch.serve(&format!(
        "--log-level debug --input orders={input}?{login} --output p={output}?{login} \
         --output p={output}.more?token=hunter3 --output p=http://127.0.0.1:{closed}/hunter4#bearer=hunter5"
    ));
    deploy(&service);
    nats.publish("in", 0, orders(0..10));
    observer.until(&mut service, |lines| lines.len() == 10);
    service.process.until(|process| ["refused the login", "/...: "].iter().all(|words| process.err().contains(words)));
    let metrics = ureq::get(format!("{}/metrics", service.url)).call().unwrap().into_body().read_to_string().unwrap();
    assert!(metrics.contains(&input) && !metrics.contains("hunter"), "{metrics}");
    let log = service.stop().exits(0).err;
    assert!(!log.contains("hunter"), "{log}");
    let search = std::process::Command::new("grep").args(["-r", "hunter"]).arg(scratch.path("state")).status();
    assert_eq!(search.unwrap().code(), Some(1));
}
