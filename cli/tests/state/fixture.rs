//! Checkpoints that users already have.

use std::fs;

use xxhash_rust::xxh3::xxh3_64;

use crate::Scratch;

const OUTPUTS: &str = "-o all.json -o totals=totals.csv";
const HEADER_BYTES: usize = 24;

/// Never write these again: they stand for a run that an earlier release began. A new format adds a folder.
fn stored() -> Scratch {
    let scratch = Scratch::new(400);
    fs::create_dir(scratch.path("state")).unwrap();
    scratch.write("state/checkpoint-00000002", include_bytes!("version-1/checkpoint"));
    scratch.write("all.json", include_bytes!("version-1/all.json.part"));
    scratch.write("totals.csv", include_bytes!("version-1/totals.csv.part"));
    scratch.write("rejects.jsonl", include_bytes!("version-1/rejects.jsonl.part"));
    scratch
}

#[test]
fn both_engines_resume_a_checkpoint_of_format_version_1() {
    for engine in ["--interpret", "--workers 2 --slices 3"] {
        let scratch = stored();
        let ran = scratch.resume(&format!("{OUTPUTS} {engine}")).exits(3).says("after 200 steps");
        scratch.assert_as_if_whole(&ran, OUTPUTS);
    }
}

#[test]
fn a_run_goes_on_with_the_library_that_it_began_with() {
    // The checkpoint is made that of a release whose library calls a function by another name.
    let (scratch, name) = (stored(), "state/checkpoint-00000002");
    let mut bytes = fs::read(scratch.path(name)).unwrap();
    let length = u64::from_le_bytes(bytes[16..HEADER_BYTES].try_into().unwrap()) as usize;
    let record = &mut bytes[HEADER_BYTES..][..length];
    while let Some(at) = record.windows(6).position(|window| window == b"clamp(") {
        record[at..][..6].copy_from_slice(b"clasp(");
    }
    let checksum = xxh3_64(record).to_le_bytes();
    bytes[8..16].copy_from_slice(&checksum);
    scratch.write(name, bytes);
    scratch.write("p.flow", crate::PROGRAM.replace("clamp(", "clasp("));
    scratch.run("").exits(2).says("clasp");

    let ran = scratch.resume(OUTPUTS).exits(3).says("after 200 steps");
    scratch.write("p.flow", crate::PROGRAM);
    scratch.assert_as_if_whole(&ran, OUTPUTS);
}
