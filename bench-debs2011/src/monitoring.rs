//! What it costs a standing program to be measured and watched.
//!
//! Two copies of a program take each batch in turn, one with its meters on. Taking turns so often leaves the machine's
//! own changes of speed out of the ratio.

use std::num::NonZeroUsize;
use std::task::Waker;
use std::time::{Duration, Instant};

use tappet::internal::engine::outlet::Delivery;
use tappet::internal::engine::sequencer::{Next, Sequencer};
use tappet::internal::engine::stepper::{Limits, Stepper};
use tappet::internal::{self, Options, Sink};

use crate::SplitMix64;
use crate::checksum::ChecksumSink;
use crate::feed::BlockSource;
use crate::harness::{self, Failure};
use crate::workloads::Workload;

/// Ten times as often as the studio looks.
const READ_EVERY: Duration = Duration::from_millis(100);

/// The time with the meters on, over the time with them off.
pub fn cost(workload: &Workload, events: u64, batch: NonZeroUsize) -> Result<f64, Failure> {
    let program = harness::compile(workload)?;
    let (executable, mut options) = (internal::executable(&program), Options::default());
    options.batch = batch;
    let (inputs, (sink, _)) = (&executable.program().inputs, ChecksumSink::new(executable.program()));
    let source = Box::new(BlockSource::new(inputs.len(), workload.blocks(events)));
    let mut sequencer = Sequencer::new(inputs, vec![source], &options, None)?;
    let stepper = || Stepper::new(executable, vec![(sink.outputs().to_vec(), sink.encoder())], Limits::default());
    let (mut steppers, mut deliveries) = ([stepper()?, stepper()?], [Delivery::default(), Delivery::default()]);

    let (mut with_and_without, mut read_at) = ([Duration::ZERO; 2], Instant::now());
    let mut random = SplitMix64(1);
    while let Next::Batch(batch) = sequencer.poll(Waker::noop())? {
        // Going first, and where a copy's state lies, each make a difference, so both are drawn by lot.
        let [first, metered] = [random.below(2) as usize, random.below(2) as usize];
        for copy in [first, 1 - first] {
            let (stepper, is_metered) = (&mut steppers[copy], copy == metered);
            stepper.set_metering(is_metered);
            let start = Instant::now();
            stepper.run(&batch, &mut deliveries[copy])?;
            if is_metered && start - read_at >= READ_EVERY {
                std::hint::black_box(stepper.meters());
                stepper.restart_meters();
                read_at = start;
            }
            with_and_without[usize::from(!is_metered)] += start.elapsed();
        }
        if deliveries[0].bytes != deliveries[1].bytes {
            return Err("the two copies gave different output".into());
        }
    }
    Ok(with_and_without[0].div_duration_f64(with_and_without[1]))
}
