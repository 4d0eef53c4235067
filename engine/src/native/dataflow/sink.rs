//! The operator that merges and encodes the output of the batches that its worker took.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::exit::Encoded;
use super::inbox::Inbox;
use super::outbox::Links;
use super::run::Run;
use super::source::Taken;
use super::stopwatch::Task;
use crate::native::pieces::OutputStage;

pub fn build<'scope>(
    scope: Scope<'scope, ()>,
    run: &'static Run,
    taken: Rc<RefCell<VecDeque<Taken>>>,
    links: &mut Links<'scope>,
) {
    let mut builder = OperatorBuilder::new("output".to_owned(), scope);
    let mut inbox = Inbox::new(run, None, &mut builder, links);
    let mut output = OutputStage::new(run.native.clone(), run.exit.encoders(), run.options.strict);
    builder.build(move |_| {
        move |_| {
            inbox.receive();
            let mut taken = taken.borrow_mut();
            while let Some(arrived) = inbox.take(|batch| taken.front().is_some_and(|oldest| oldest.batch == batch)) {
                let Taken { rejects, due, events, .. } = taken.pop_front().expect("it is the oldest");
                let mut delivery = run.exit.spare_delivery();
                run.stopwatch
                    .time(Task::Encode, || output.encode(&arrived.header, &arrived.chunks, rejects, &mut delivery));
                run.pool.give_back(arrived.chunks);
                run.exit.deliver(run, arrived.header.batch, Encoded { delivery, due, events });
            }
        }
    });
}
