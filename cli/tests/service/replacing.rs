//! Changing a program while it runs.

use crate::{TOTALS, assert_same, hour, sales, shop};

#[test]
fn a_threshold_edited_in_mid_window_keeps_the_window() {
    let scratch = shop(60).with("edited.flow", &TOTALS.replace(">= least", "> 250"));
    let service = scratch.serve("");
    service.tappet("deploy p.flow --set least=100000").exits(0);
    service.piped("send --to sales", &sales(0..50)).exits(0);
    let plan = service.tappet("deploy edited.flow --name p --dry-run").exits(0).out;
    assert_eq!(plan, "would replace `p` with version 2\n  kept   totals.sliding\n");
    service
        .tappet("deploy edited.flow --name p")
        .exits(0)
        .prints("replaced `p` with version 2\n  kept   totals.sliding\n");
    service.piped("send --to sales", &sales(50..60)).exits(0);

    // No two sales reach the threshold, so each of these needs some from before the edit.
    let whole = scratch.tappet("run edited.flow in.jsonl").exits(0).out;
    let later: String = whole.split_inclusive('\n').filter(|line| line[9..] >= *hour(50)).collect();
    assert!(!later.is_empty());
    assert_eq!(service.outputs("p"), later);
}

#[test]
fn a_reset_is_foretold_and_needs_its_flag() {
    let scratch = shop(0).with("other.flow", &TOTALS.replace("by .shop", "by .amount"));
    let service = scratch.deployed("");
    service.tappet("deploy other.flow --name p").exits(1).says("`--reset` allows").says("reset  totals.sliding: ");
    let plan = service.tappet("deploy other.flow --name p --dry-run").exits(0).out;
    assert!(plan.starts_with("would replace `p` with version 2, given `--reset`\n  reset  totals.sliding: "), "{plan}");
    let refusal = service.http().deploy("p", &scratch.read("other.flow")).refuses(409, "needs_reset", "totals.sliding");
    assert_eq!(refusal.json()["error"]["plan"]["reset"][0]["machine"], "totals.sliding");
    service.tappet("program show p").prints(TOTALS);
    service.tappet("deploy other.flow --name p --reset").exits(0);
    service.tappet("program show p").prints(&scratch.read("other.flow"));
    service.tappet("deploy p.flow --name new --dry-run").exits(0).prints("would create `new`\n");
    service.tappet("program show new").exits(1);
}

#[test]
fn replacements_under_load_lose_and_double_nothing() {
    let scratch = shop(3_000);
    let service = scratch.deployed("");
    let (http, mut sender) = (service.http(), service.start("send --to sales --batch-bytes 1K"));
    for round in 0..10 {
        sender.feed(&sales(300 * round..300 * (round + 1)));
        http.deploy("p", &TOTALS.replace("least = 0", &format!("least = -{round}"))).is(200);
    }
    sender.end().exits(0);
    assert_same(&service.outputs("p"), &scratch.expected("in.jsonl"));
}
