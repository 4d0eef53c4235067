//! The promise for the pieces that a cluster schedules: chunks travel as checked bytes, and copies stand in for one
//! another.

use std::task::Waker;

use tappet::internal::engine::outlet::{Delivery, Outlet};
use tappet::internal::engine::pieces::{Address, Chunk, Header, Host, Pieces};
use tappet::internal::engine::sequencer::{Next, Sequencer};
use tappet::internal::{Executable, Job, Report, RunError, Snapshot};

use crate::case::Case;
use crate::generate;
use crate::generated::chosen_seeds;
use crate::harness::Setup;
use crate::random::Random;

#[test]
fn random_programs_give_the_same_bytes_from_any_mix_of_two_copies() {
    let mut compared = 0;
    let seeds = chosen_seeds().unwrap_or(0..30);
    for seed in seeds.clone() {
        let (mut task, random) =
            (Case::new(generate::program(seed), seed, true).task().unwrap(), Random::new(seed, "pieces"));
        task.state_bytes_max = 4 << 20;
        let expected = task.run(Setup::NATIVE);
        if expected.error.is_none() {
            task.state_bytes_max = u64::MAX;
            let setup = Setup { slices: random.pick(&[1, 3, 5]), batch: random.pick(&[1, 7, 4096]), ..Setup::NATIVE };
            let (found, _) = task.run_with(setup, |executable, job| run_in_pieces(executable, job, &random));
            assert_eq!(expected.difference(&found), None, "TAPPET_SEEDS={seed} runs this alone");
            compared += 1;
        }
    }
    assert!(compared * 2 >= seeds.end - seeds.start, "only {compared} programs were small enough");
}

fn run_in_pieces(executable: &Executable, job: Job, random: &Random) -> Result<Report, RunError> {
    let (program, pieces) = (executable.program(), Pieces::new(executable, &job.options, 1)?);
    let mut sequencer = Sequencer::new(&program.inputs, job.sources, &job.options, None)?;
    let encoders = job.sinks.iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect();
    let (mut input, mut output) = (pieces.input_stage(), pieces.output_stage(encoders, false));
    let (mut outlet, mut delivery) =
        (Outlet::new(program.outputs.len(), job.sinks, job.on_reject, false), Delivery::default());
    let stages = pieces.cut().slices.iter().enumerate().skip(1);
    let slices: Vec<_> = stages.flat_map(|(stage, &count)| (0..count).map(move |slice| (stage, slice))).collect();

    let mut run = |primary: &mut Host<'_>, secondary: &mut Host<'_>| {
        let mut number = 0;
        loop {
            let batch = match sequencer.poll(Waker::noop())? {
                Next::Batch(batch) => batch,
                Next::Wait(_) => continue,
                Next::Done => return Ok(slices.iter().map(|&slice| secondary.pending_timers(slice)).sum()),
            };
            let (header, chunks) = input.run(number, &batch)?;
            let mut sent = carry(&pieces, &header, &chunks);
            for &(stage, slice) in &slices {
                let readers = [Address::Slice { stage, slice }, Address::EverySlice { stage }];
                let read = || sent.iter().filter(|chunk| readers.contains(&pieces.address(chunk)));
                let given =
                    [primary.run((stage, slice), &header, read())?, secondary.run((stage, slice), &header, read())?];
                sent.extend(carry(&pieces, &header, &given[random.below(2)]));
                if random.chance(20) && header.ending.is_none() {
                    let snapshot = Snapshot::from_bytes(&primary.save((stage, slice), header.last))?;
                    secondary.restore(stage, &[slice], &snapshot)?;
                }
            }
            let for_sinks = sent.iter().filter(|chunk| pieces.address(chunk) == Address::Sinks);
            output.encode(&header, for_sinks, batch.rejects, &mut delivery);
            outlet.deliver(&delivery)?;
            number += 1;
        }
    };
    let pending_timers: Result<u64, RunError> =
        pieces.with_host(|primary| pieces.with_host(|secondary| run(primary, secondary)));
    let mut report = outlet.finish(Ok(()))?;
    report.pending_timers = pending_timers?;
    Ok(report)
}

fn carry(pieces: &Pieces, header: &Header, chunks: &[Chunk]) -> Vec<Chunk> {
    let mut bytes = Vec::new();
    header.write(&mut |part| bytes.extend_from_slice(part));
    chunks.iter().for_each(|chunk| chunk.write(&mut |part| bytes.extend_from_slice(part)));
    let mut rest = &bytes[..];
    assert_eq!(Header::read(&mut rest).as_ref(), Ok(header));
    chunks
        .iter()
        .map(|_| pieces.read_chunk(header, &mut rest).expect("what the engine wrote passes the check"))
        .collect()
}
