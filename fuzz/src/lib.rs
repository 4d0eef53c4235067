//! What the fuzz targets share. `docs/fuzzing.md` says what each one checks.

pub mod mutation;
pub mod running;
pub mod seeds;
pub mod watchdog;

// The tests' own generator and harnesses, so that a finding can become a test as it is.
#[path = "../../connectors/tests/formats/support.rs"]
pub mod formats;
#[path = "../../tests/tests/promise/generate/mod.rs"]
pub mod generate;
#[path = "../../tests/tests/promise/harness.rs"]
pub mod harness;
#[path = "../../tests/tests/promise/inputs.rs"]
pub mod inputs;
#[path = "../../tests/tests/promise/random.rs"]
pub mod random;
#[path = "../../tests/tests/promise/script.rs"]
pub mod script;
