//! `tappet cluster plot`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet_bench::plot::Timeline;

use crate::console;
use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// The file that `--timeline` wrote
    #[arg(value_hint = ValueHint::FilePath)]
    timeline: PathBuf,

    /// The picture's heading
    #[arg(long, default_value = "A run on a cluster")]
    title: String,
}

pub fn main(arguments: Arguments) -> Outcome {
    let shown = arguments.timeline.display();
    let file =
        File::open(&arguments.timeline).map_err(|error| Failure::Usage(format!("cannot read {shown}: {error}")))?;
    let timeline = Timeline::read(BufReader::new(file));
    let timeline = timeline.map_err(|(line, problem)| Failure::Failed(format!("{shown}:{line}: {problem}")))?;
    console::print(&timeline.draw(&arguments.title))?;
    Ok(ExitCode::SUCCESS)
}
