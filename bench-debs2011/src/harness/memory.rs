//! Measuring in memory: typed events in, a checksum out.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tappet::Program;
use tappet::internal::engine::Latency;
use tappet::internal::{self, Job, Options, Report};

use super::{Failure, Measured, Plan, Results, Rival, compile_to_native, process, setting};
use crate::Load;
use crate::checksum::{Checksum, ChecksumSink};
use crate::feed::{BlockSource, Blocks};
use crate::workloads::{Baseline, Input, Setting, Workload};

const ONE_THREAD: Setting = Setting { workers: 1, batch: usize::MAX };

pub fn in_memory(plan: &Plan) -> Result<Results<'_>, Failure> {
    let (program, compile_time) = compile_to_native(plan)?;
    let mut tappet: Vec<_> = plan.settings.iter().map(|_| Measured::default()).collect();
    let mut rivals = rivals(plan);
    // Before the input is stored, because a new process's peak starts from its parent's.
    if !plan.only_tappet && plan.on_cluster.is_none() {
        for (measured, options) in tappet.iter_mut().zip(&plan.settings).filter(|(_, options)| !options.interpret) {
            measured.peak_bytes = peak_bytes(plan, Some(options))?;
        }
        rivals[0].1.peak_bytes = peak_bytes(plan, None)?;
    }
    let (input, mut agreed) = (input(plan), Agreement::default());
    for _ in 0..plan.runs {
        for (baseline, rival) in &mut rivals {
            let start = Instant::now();
            let checksum = (baseline.run)(&input, rival.setting.unwrap_or(ONE_THREAD));
            rival.times.push(start.elapsed());
            agreed.check(rival.name, checksum)?;
        }
        for (measured, options) in tappet.iter_mut().zip(&plan.settings) {
            let mut options = options.clone();
            options.measure_latency = options.rate.is_some();
            let Timed { checksum, report, time, longest_gap } = timed(plan, &program, input(), options)?;
            measured.times.push(time);
            measured.longest_gap = measured.longest_gap.max(longest_gap);
            agreed.check("Tappet", checksum)?;
            add_latency(&mut measured.latency, report.latency)?;
        }
    }
    // At full speed latency has a run of its own, so that recording it does not count as the engine's work.
    for (measured, options) in tappet.iter_mut().zip(&plan.settings) {
        if options.rate.is_none() && !plan.only_tappet && !options.interpret {
            let mut options = options.clone();
            options.measure_latency = true;
            let Timed { checksum, report, .. } = timed(plan, &program, input(), options)?;
            agreed.check("Tappet", checksum)?;
            (measured.latency, measured.work) = (report.latency, report.work);
        }
    }
    let output = agreed.first.map(|(_, checksum)| checksum.to_string()).unwrap_or_default();
    let baselines = rivals.into_iter().map(|(_, rival)| rival).collect();
    Ok(Results { plan, on_files: false, compile_time, output, tappet, baselines })
}

struct Timed {
    checksum: Checksum,
    report: Report,
    time: Duration,
    longest_gap: Option<Duration>,
}

/// On a cluster the time starts when the nodes have compiled the program.
fn timed(plan: &Plan, program: &Program, blocks: Blocks, options: Options) -> Result<Timed, Failure> {
    let Some(on_cluster) = &plan.on_cluster else {
        let start = Instant::now();
        let (checksum, report) = run_tappet(program, blocks, options)?;
        return Ok(Timed { checksum, report, time: start.elapsed(), longest_gap: None });
    };
    let driver = on_cluster.connect(plan, program, &options)?;
    let (start, (job, checksum)) = (Instant::now(), job(program, blocks, options));
    let outcome = driver.run(internal::executable(program), job, &mut { on_cluster.tell })?;
    let checksum = *checksum.lock().expect("nothing panics under the lock");
    Ok(Timed { checksum, report: outcome.report, time: start.elapsed(), longest_gap: Some(outcome.longest_gap) })
}

/// One run of a program, which fails if it rejects anything.
pub fn run_tappet(program: &Program, blocks: Blocks, options: Options) -> Result<(Checksum, Report), Failure> {
    let (job, checksum) = job(program, blocks, options);
    let report = internal::executable(program).run(job)?;
    let checksum = *checksum.lock().expect("nothing panics under the lock");
    Ok((checksum, report))
}

/// One run of the workload's first baseline, which makes its input as it goes.
pub fn run_baseline(workload: &'static Workload, load: Load) -> Checksum {
    (workload.baselines[0].run)(&(Arc::new(move || workload.blocks(load)) as Input), ONE_THREAD)
}

fn job(program: &Program, blocks: Blocks, options: Options) -> (Job, Arc<Mutex<Checksum>>) {
    let (sink, checksum) = ChecksumSink::new(internal::executable(program).program());
    let mut job = Job::default();
    job.sources.push(Box::new(BlockSource::new(program.inputs().count(), blocks)));
    job.sinks.push(Box::new(sink));
    job.on_reject = Some(Box::new(|reject| Err(std::io::Error::other(format!("an event was rejected: {reject}")))));
    job.options = options;
    (job, checksum)
}

fn input(plan: &Plan) -> Input {
    let (workload, load) = (plan.workload, plan.load);
    if plan.on_the_fly {
        return Arc::new(move || workload.blocks(load));
    }
    let blocks: Vec<_> = workload.blocks(load).collect();
    Arc::new(move || Box::new(blocks.clone().into_iter()))
}

/// Each baseline once, or if it is parallel once for each number of workers and size of batch.
fn rivals(plan: &Plan) -> Vec<(&'static Baseline, Rival)> {
    let mut rivals: Vec<(&Baseline, Rival)> = Vec::new();
    for baseline in plan.workload.baselines.iter().filter(|_| !plan.only_tappet) {
        for setting in plan.settings.iter().map(|options| baseline.parallel.then(|| setting(options))) {
            if !rivals.iter().any(|(_, rival)| rival.name == baseline.name && rival.setting == setting) {
                rivals.push((baseline, Rival { name: baseline.name, setting, times: Vec::new(), peak_bytes: None }));
            }
        }
    }
    rivals
}

/// The peak of a fresh process that makes its input on the fly. This one's would include the stored input,
/// and whatever the allocator kept from other runs. With no options it is the first baseline's.
fn peak_bytes(plan: &Plan, options: Option<&Options>) -> Result<Option<u64>, Failure> {
    let mut command = Command::new(&plan.binary);
    command
        .args(["bench", plan.workload.name, "--on-the-fly", "--runs=1"])
        .args(plan.load.flags())
        .stdout(Stdio::null());
    match options {
        Some(options) => command.arg("--only-tappet").args(process::engine_flags(options)),
        None => command.arg("--be-baseline"),
    };
    if let Some(path) = &plan.program {
        command.arg("--program").arg(path);
    }
    Ok(process::run(&mut command)?.peak_bytes)
}

fn add_latency(total: &mut Option<Latency>, run: Option<Latency>) -> Result<(), Failure> {
    match (total, run) {
        (Some(total), Some(run)) => {
            total.end_to_end.add(run.end_to_end)?;
            for ((_, total), (_, stage)) in total.stages.iter_mut().zip(run.stages) {
                total.add(stage)?;
            }
        }
        (total, run) => *total = run,
    }
    Ok(())
}

#[derive(Default)]
struct Agreement {
    first: Option<(&'static str, Checksum)>,
}

impl Agreement {
    fn check(&mut self, name: &'static str, checksum: Checksum) -> Result<(), Failure> {
        match *self.first.get_or_insert((name, checksum)) {
            (_, expected) if expected == checksum => Ok(()),
            (first, expected) => {
                Err(format!("the outputs differ: {first} gave {expected}; {name} gave {checksum}").into())
            }
        }
    }
}
