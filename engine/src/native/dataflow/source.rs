//! The operator that takes batches from the sequencer and runs the source's code on them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use tappet_events::{Reject, Step};
use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::intake::Turn;
use super::outbox::{Links, Outbox};
use super::run::{Run, lock};
use super::stopwatch::Task;
use crate::batch::{Due, Ending};
use crate::native::plan::SOURCE;
use crate::native::slice::run_source;

/// What a worker keeps of a batch that it took, until it writes the batch's output.
pub struct Taken {
    pub batch: u64,
    pub rejects: Vec<(Step, Reject)>,
    pub due: Due,
    pub events: usize,
}

pub fn build<'scope>(
    scope: Scope<'scope, ()>,
    run: &'static Run,
    links: &mut Links<'scope>,
) -> Rc<RefCell<VecDeque<Taken>>> {
    let mut builder = OperatorBuilder::new(run.native.plan.stages[SOURCE].name.clone(), scope);
    let address = builder.operator_info().address;
    run.intake.register(scope.worker().sync_activator_for(address.to_vec()));
    let (worker, activator) = (scope.index(), scope.activator_for(address));
    let mut outbox = Outbox::new(run, SOURCE, &mut builder, links);
    let mut context = run.context(SOURCE);
    let all_taken = Rc::new(RefCell::new(VecDeque::new()));
    let taken = all_taken.clone();
    let mut alarm: Option<Instant> = None;
    builder.build(move |capabilities| {
        outbox.capabilities = capabilities;
        move |_| match run.intake.take(run, worker) {
            Turn::Batch(header, batch) => {
                // One batch for each turn, so that this worker's stages run while it is still in the cache.
                activator.activate();
                run.pool.open_lanes(&mut context);
                run.share_budget(worker);
                run.stopwatch.time(Task::Stage(SOURCE), || run_source(&mut context, &batch.runs));
                if let Some(error) = context.failure.take() {
                    return run.fail(header.batch, error);
                }
                outbox.send(&header, &mut context);
                let (due, events) = (batch.due, batch.events());
                if let Some(latencies) = &run.latencies {
                    latencies.record_source(due, events);
                }
                if header.ending == Some(Ending::Suspend) {
                    lock(&run.remains).suspended_at = Some(header.last);
                }
                taken.borrow_mut().push_back(Taken { batch: header.batch, rejects: batch.rejects, due, events });
            }
            Turn::Wait(until) => {
                run.exit.flush_if_idle(run);
                let now = Instant::now();
                // Timely keeps every alarm that it is given, so one that is still to come is not repeated.
                if let Some(until) = until.filter(|&until| alarm.is_none_or(|alarm| alarm <= now || until < alarm)) {
                    alarm = Some(until);
                    activator.activate_after(until.saturating_duration_since(now));
                }
            }
            Turn::Done => outbox.capabilities.clear(),
        }
    });
    all_taken
}
