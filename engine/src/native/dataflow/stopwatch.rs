//! Adds up the time that each kind of work takes, in a run that measures latency.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::Work;
use crate::native::plan::{Plan, SOURCE, StageId};

#[derive(Clone, Copy)]
pub enum Task {
    Sequence,
    Stage(StageId),
    Encode,
    Write,
}

/// Nanoseconds by task, or none if nothing is measured.
pub struct Stopwatch(Vec<AtomicU64>);

impl Task {
    fn index(self) -> usize {
        match self {
            Task::Sequence => 0,
            Task::Encode => 1,
            Task::Write => 2,
            Task::Stage(stage) => 3 + stage,
        }
    }
}

impl Stopwatch {
    pub fn new(plan: &Plan, is_on: bool) -> Stopwatch {
        let tasks = if is_on { Task::Stage(plan.stages.len()).index() } else { 0 };
        Stopwatch((0..tasks).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline]
    pub fn time<T>(&self, task: Task, work: impl FnOnce() -> T) -> T {
        let started = self.0.get(task.index()).map(|total| (total, Instant::now()));
        let result = work();
        if let Some((total, start)) = started {
            total.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        }
        result
    }

    pub fn read(&self, plan: &Plan) -> Option<Work> {
        let of = |task: Task| self.0.get(task.index()).map(|total| Duration::from_nanos(total.load(Relaxed)));
        let serial = vec![("sequencing".to_owned(), of(Task::Sequence)?), ("writing".to_owned(), of(Task::Write)?)];
        let mut work = Work { parallel: of(Task::Encode)?, serial };
        for (id, stage) in plan.stages.iter().enumerate() {
            if id != SOURCE && stage.instance.key.words == 0 {
                work.serial.push((stage.name.clone(), of(Task::Stage(id))?));
            } else {
                work.parallel += of(Task::Stage(id))?;
            }
        }
        Some(work)
    }
}
