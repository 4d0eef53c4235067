//! The operator that runs one worker's slices of one stage.

use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::inbox::{Arrived, Inbox};
use super::outbox::{Links, Outbox};
use super::run::{Run, lock};
use super::stopwatch::Task;
use crate::Snapshot;
use crate::batch::Ending;
use crate::native::order::Orderer;
use crate::native::plan::{Destination, StageId};
use crate::native::runtime::Context;
use crate::native::slice::{Slice, StageProgram};

struct Stage {
    run: &'static Run,
    id: StageId,
    worker: usize,
    slices: Vec<Slice<'static>>,
    context: Context,
    orderer: Orderer,
    outbox: Outbox,
}

pub fn build<'scope>(
    scope: Scope<'scope, ()>,
    run: &'static Run,
    id: StageId,
    program: &'static StageProgram<'static>,
    resume: Option<&Snapshot>,
    links: &mut Links<'scope>,
) {
    let (worker, count) = (scope.index(), run.placement.slices[id]);
    let here = (0..count).filter(|&slice| run.placement.worker_of(id, slice) == worker);
    let mut slices: Vec<_> = here.map(|index| Slice::new(program, index)).collect();
    if let Some(Err(error)) = resume.map(|snapshot| Slice::restore(&mut slices, count, run.seed, snapshot)) {
        run.fail(0, error);
    }
    let mut builder = OperatorBuilder::new(run.native.plan.stages[id].name.clone(), scope);
    let mut inbox = Inbox::new(run, Some(id), &mut builder, links);
    let outbox = Outbox::new(run, id, &mut builder, links);
    let (context, orderer) = (run.context(id), Orderer::default());
    let mut stage = Stage { run, id, worker, slices, context, orderer, outbox };
    let mut next = 0;
    builder.build(move |capabilities| {
        stage.outbox.capabilities = capabilities;
        move |frontiers| {
            inbox.receive();
            while let Some(arrived) = inbox.take(|batch| batch == next && run.goes_on_to(batch)) {
                run.stopwatch.time(Task::Stage(id), || stage.handle(arrived));
                next += 1;
            }
            if frontiers.iter().all(|frontier| frontier.is_empty()) {
                stage.outbox.capabilities.clear();
            }
        }
    });
}

impl Stage {
    fn handle(&mut self, Arrived { header, mut chunks, sent }: Arrived) {
        let (run, edges) = (self.run, &self.run.native.plan.edges);
        run.pool.open_lanes(&mut self.context);
        run.share_budget(self.worker);

        // Shared chunks first, and then each slice's together.
        let slice_of = |edge: usize, slice: usize| matches!(edges[edge].to, Destination::Keyed { .. }).then_some(slice);
        chunks.sort_unstable_by_key(|chunk| slice_of(chunk.edge, chunk.slice));
        let mut rest = chunks.iter().peekable();
        let mut parts_for = |slice: Option<usize>, parts: &mut Vec<_>| {
            while let Some(chunk) = rest.next_if(|chunk| slice_of(chunk.edge, chunk.slice) == slice) {
                parts.push(chunk.as_part(&run.native.plan));
            }
        };
        let mut parts = Vec::new();
        parts_for(None, &mut parts);
        let shared = parts.len();
        for slice in &mut self.slices {
            parts.truncate(shared);
            parts_for(Some(slice.index), &mut parts);
            let events = self.orderer.order(&parts, header.entries.clone());
            slice.run(&mut self.context, &events, header.last, header.ending == Some(Ending::Finish));
            if let Some(error) = self.context.failure.take() {
                return run.fail(header.batch, error);
            }
        }

        self.outbox.send(&header, &mut self.context);
        if let Some(latencies) = &run.latencies {
            latencies.record_stage(self.id, &sent, run.elapsed_ns());
        }
        run.pool.give_back(chunks);
        if let Some(checkpoints) = run.checkpoint_after(header.batch) {
            self.slices.iter().for_each(|slice| checkpoints.add_state(slice.save(header.last), run.slice_count()));
        }
        match header.ending {
            Some(Ending::Finish) => {
                let pending: u64 = self.slices.iter().map(Slice::pending_timers).sum();
                lock(&run.remains).pending_timers += pending;
            }
            Some(Ending::Suspend) => {
                let state: Vec<_> =
                    self.slices.iter().map(|slice| ((self.id, slice.index), slice.save(header.last))).collect();
                lock(&run.remains).state.extend(state);
            }
            None => {}
        }
    }
}
