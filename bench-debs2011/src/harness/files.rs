//! Measuring from file to file: JSON Lines in and out, and the whole process timed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use super::{Failure, Format, Measured, Plan, Results, Rival, compile_to_native, process, write_input};

pub fn file_to_file(plan: &Plan) -> Result<Results<'_>, Failure> {
    let folder = tempfile::tempdir()?;
    let [program, input, expected, output] =
        ["program.flow", "input.jsonl", "expected.jsonl", "output.jsonl"].map(|name| folder.path().join(name));
    let (_, compile_time) = compile_to_native(plan)?;
    fs::write(&program, plan.workload.program)?;
    let program = plan.program.clone().unwrap_or(program);
    write_input(plan.workload, plan.load, Format::JsonLines, File::create(&input)?)?;

    let mut tappet: Vec<_> = plan.settings.iter().map(|_| Measured::default()).collect();
    let mut rival = Rival { name: "hand-written, serde_json", setting: None, times: Vec::new(), peak_bytes: None };
    for _ in 0..plan.runs {
        if !plan.only_tappet {
            let mut command = Command::new(&plan.binary);
            command.args(["bench", plan.workload.name, "--be-baseline"]);
            command.stdin(File::open(&input)?).stdout(File::create(&expected)?);
            let finished = process::run(&mut command)?;
            rival.times.push(finished.time);
            rival.peak_bytes = rival.peak_bytes.max(finished.peak_bytes);
        }
        for (measured, options) in tappet.iter_mut().zip(&plan.settings) {
            let mut command = Command::new(&plan.binary);
            command.arg("run").arg(&program).arg("--input").arg(&input).args(process::engine_flags(options));
            let finished = process::run(command.stdout(File::create(&output)?))?;
            measured.times.push(finished.time);
            measured.peak_bytes = measured.peak_bytes.max(finished.peak_bytes);
            if !plan.only_tappet {
                compare(&expected, &output)?;
            }
        }
    }
    let output = format!("{} bytes", fs::metadata(&output)?.len());
    let baselines = if plan.only_tappet { Vec::new() } else { vec![rival] };
    Ok(Results { plan, on_files: true, compile_time, output, tappet, baselines })
}

fn compare(expected: &Path, found: &Path) -> Result<(), Failure> {
    let open = |path| io::Result::Ok((BufReader::new(File::open(path)?), String::new()));
    let mut sides = [open(expected)?, open(found)?];
    for number in 1u64.. {
        for (file, line) in &mut sides {
            line.clear();
            file.read_line(line)?;
        }
        let [(_, expected), (_, found)] = &sides;
        if expected != found {
            let (expected, found) = (expected.trim_end(), found.trim_end());
            return Err(format!("the outputs differ at line {number}\nbaseline: {expected}\nTappet:   {found}").into());
        }
        if expected.is_empty() {
            break;
        }
    }
    Ok(())
}
