//! `tappet bench service`, at a small size.

use serde_json::Value;

use crate::support::Scratch;

fn parts(flags: &str) -> Vec<Value> {
    let out = Scratch::empty().tappet(&format!("bench service --json {flags}")).exits(0).out;
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_part_gives_its_figures() {
    // So few events make one post, which no pause of the machine can divide.
    let parts = [parts("--events 200 --runs 1 --programs 3"), parts("--soak 100ms --rate 2000")].concat();
    let figures = ["tcp_ratio", "median_seconds", "peak_bytes", "growth"];
    assert_eq!(parts.len(), figures.len());
    for (part, figure) in parts.iter().zip(figures) {
        assert!(part[figure].as_f64() > Some(0.0), "{part}");
    }
}
