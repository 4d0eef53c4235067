//! `scripts/demonstrate`, at a rate that a debug build can hold.

use std::process::Command;

use crate::{Ran, Site};

#[test]
fn the_demonstration_survives_its_kill_and_draws_it() {
    let site = Site::empty();
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/demonstrate"));
    script.arg(site.path("a folder")).env("TAPPET", env!("CARGO_BIN_EXE_tappet"));
    let ran = Ran::of(script.envs([("RATE", "2000"), ("PEAK_RATE", "6000"), ("PHASE_SECONDS", "2")])).exits(0);
    assert!(ran.out.contains("the same from all"), "{ran:#?}");
    assert!(site.read("a folder/plot.svg").contains(">node2 is lost<"));
    assert_eq!(site.read("a folder/node2.log").matches("listening on").count(), 2);
}
