//! A random program gives the same output when the compiler can take no short cut in it.
//!
//! Both engines run one IR, so comparing them cannot find a fault in the compiler. This can.

use std::fs;
use std::path::Path;

use crate::case::{Case, reference};
use crate::generate;
use crate::generated::chosen_seeds;

#[test]
fn folding_constants_and_avoiding_copies_change_nothing() {
    for seed in chosen_seeds().unwrap_or(1000..1020) {
        let texts = [generate::program(seed), generate::veiled_program(seed)];
        let failure = match texts.clone().map(|text| reference(&Case::new(text, seed, true).task()?)) {
            [Err(error), _] | [_, Err(error)] => Some(error),
            [Ok(Some(plain)), Ok(Some(veiled))] => plain.difference(&veiled),
            _ => None,
        };
        if let Some(failure) = failure {
            let paths = ["plain", "veiled"]
                .map(|kind| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{kind}-{seed}.flow")));
            paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
            panic!("TAPPET_SEEDS={seed} fails, with the programs in {paths:?}: {failure}");
        }
    }
}
