//! A new version takes over at one position, with the state that it can keep.

use std::thread;

use serde_json::Value;
use tappet_service::{Client, Deployment, Error, Feed};

use crate::support::*;

fn field(client: &Client, name: &str) -> Vec<u64> {
    client
        .outputs("job")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()[name].as_u64().unwrap())
        .collect()
}

fn with_param(body: &str, name: &str, value: u64) -> Deployment {
    Deployment { params: [(name.to_owned(), value.to_string())].into(), ..program(body) }
}

#[test]
fn a_threshold_edited_in_mid_window_keeps_the_window() {
    let mut served = Served::new();
    let body = "param limit = 100\noutput big = trades | by .symbol | sliding(1h, { total: sum(.price) }) | filter(.total > limit)";
    served.client().put("job", body);
    served.client().send(&[trade(0, "A", 10), trade(1, "A", 20)].concat());
    let client = served.restart();
    let deployed = client.deploy("job", &with_param(body, "limit", 30)).unwrap();
    assert_eq!((deployed.version, deployed.plan.replaces, deployed.plan.kept.len()), (2, true, 1));
    client.send(&trade(2, "A", 1));
    assert_eq!([field(&client, "total"), field(&served.crash(), "total")], [[31], [31]]);
    assert_eq!(served.restart().get("job").unwrap().params["limit"], "30");
}

#[test]
fn under_load_each_event_goes_to_the_version_that_its_position_says() {
    let mut served = Served::new();
    let (client, body) = (
        served.client(),
        "param version = 1\noutput out = trades | running({ count: count() }) | map({ .count, version })",
    );
    let first = client.put("job", body).position.unwrap();
    let (posts, deployments) = thread::scope(|scope| {
        let deploy = |version| client.deploy("job", &with_param(body, "version", version)).unwrap().position.unwrap();
        let deployer = scope.spawn(move || Vec::from_iter([first].into_iter().chain((2..=8).map(deploy))));
        let posts =
            (0..).map_while(|at| (!deployer.is_finished()).then(|| client.send(&trades(at * 10..at * 10 + 10))));
        (Vec::from_iter(posts), deployer.join().unwrap())
    });
    let version_at = |&post: &u64| [deployments.iter().filter(|&&deployed| deployed < post).count() as u64; 10];
    let versions: Vec<_> = posts.iter().flat_map(version_at).collect();
    assert_eq!(field(&client, "version"), versions);
    assert_eq!(field(&client, "count"), Vec::from_iter(1..=versions.len() as u64));
    assert_eq!(field(&served.crash(), "version"), versions);
}

#[test]
fn a_reset_needs_the_flag_and_a_dry_run_changes_nothing() {
    let served = Served::new();
    let (client, by_price) = (served.client(), program(&TOTALS.replace("by .symbol", "by .price")));
    client.put("job", TOTALS);
    let position = client.send(&trade(0, "A", 1));
    let tried = client.deploy("job", &Deployment { dry_run: true, ..by_price.clone() }).unwrap();
    assert_eq!((tried.position, tried.version, tried.plan.reset.len()), (None, 2, 1));
    assert_says(&tried.plan.reset[0].reason, "key");
    assert!(matches!(refusal(client.deploy("job", &by_price)), Error::NeedsReset(plan) if *plan == tried.plan));
    assert_says(refusal(client.deploy("job", &program(ALL))), "the new program lacks it");
    assert_eq!(client.position(), position);

    client.send(&trade(1, "A", 1));
    assert_eq!(client.deploy("job", &Deployment { reset: true, ..by_price }).unwrap().plan, tried.plan);
    client.send(&trade(2, "A", 1));
    assert_eq!(field(&client, "count"), [1, 2, 1]);
}

#[test]
fn a_state_that_cannot_be_carried_over_leaves_the_old_version_running() {
    let mut served = Served::new();
    let body = |extra: &str| {
        format!(
            "machine Count(trade: Trade) {{\nvar count = 0\n{extra}\non trade {{ count += 1; emit {{ count }} }}\n}}\noutput out = trades | by .price | Count()"
        )
    };
    let client = served.client();
    client.put("job", &body(""));
    client.send(&trade(0, "A", 0));
    assert_says(refusal(client.deploy("job", &program(&body("var share = 1 // key.price")))), "cannot be carried over");
    client.send(&trade(1, "A", 0));
    assert_eq!(client.put("job", &body("var share = key.price")).version, 2);
    client.send(&trade(2, "A", 0));
    let client = served.crash();
    assert_eq!((field(&client, "count"), client.list()[0].version), (vec![1, 2, 3], 2));
}

#[test]
fn events_that_are_held_back_go_to_one_version_or_the_other() {
    let served = Served::new();
    let client = served.client();
    let deploy = |declarations: String| {
        let source = format!("{}{ALL}", declarations.replace("trades: Trade", "trades: Trade late 1h"));
        client.deploy("job", &Deployment { source, ..Deployment::default() }).unwrap();
    };
    deploy(TRADES.to_owned());
    client.send(&trades(3..6));
    deploy(TRADES.to_owned());
    client.send(&trades(0..3));
    assert_eq!(client.outputs("job"), "");
    deploy(TRADES.replace("price: int", "price: float"));
    assert_eq!((client.outputs("job"), client.text("job", Feed::Rejects)), (trades(0..6), String::new()));
}

#[test]
fn a_program_that_does_not_compile_changes_nothing() {
    let served = Served::new();
    let client = served.client();
    client.put("job", ALL);
    let late_any = Deployment { source: format!("{} late any\n{ALL}", TRADES.trim_end()), ..Deployment::default() };
    let wrong = [
        (program("output all = trades | filter(.prise > 0)"), "job.flow:3"),
        (program("extern fn rate(a: int) -> int\noutput all = trades | filter(rate(.price) > 0)"), "`extern fn rate`"),
        (with_param(ALL, "nothing", 1), "nothing"),
        (late_any, "a stream never ends"),
    ];
    for (deployment, words) in wrong {
        let error = refusal(client.deploy("job", &deployment));
        assert!(matches!(error, Error::Compile(_)));
        assert_says(error, words);
    }
    assert_eq!(client.list()[0].version, 1);
}
