//! Keeps asking where the partitions end. A consumer that gets no messages cannot otherwise tell a quiet topic from a
//! broker that is gone.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::client::Topic;
use crate::{Error, Health, Result, Stop};

const ASK_EVERY: Duration = Duration::from_millis(250);
const COUNT_PARTITIONS_EVERY: Duration = Duration::from_secs(5);
/// An answer older than this says nothing of the present.
const STALE_AFTER: Duration = Duration::from_secs(3);

pub struct Watcher {
    view: Arc<Mutex<View>>,
    stop: Stop,
}

pub struct View {
    pub ends: Vec<u64>,
    /// When the question was put that `ends` answers.
    asked: Instant,
    /// When a connection last failed.
    doubted: Option<Instant>,
}

impl View {
    pub fn is_current(&self) -> bool {
        self.asked.elapsed() < STALE_AFTER && self.doubted.is_none_or(|doubted| doubted < self.asked)
    }

    pub fn doubt(&mut self) {
        self.doubted = Some(Instant::now());
    }
}

impl Watcher {
    pub fn start(topic: Arc<Topic>, ends: Vec<u64>, health: Health) -> Result<Watcher> {
        let mut partitions = ends.len();
        let view = Arc::new(Mutex::new(View { ends, asked: Instant::now(), doubted: None }));
        let watcher = Watcher { view: view.clone(), stop: Stop::default() };
        let (stop, topic) = (watcher.stop.clone(), Arc::downgrade(&topic));
        let watch = move || {
            let mut counted = Instant::now();
            while let Some(topic) = stop.sleep(ASK_EVERY).ok().and_then(|()| topic.upgrade()) {
                if counted.elapsed() >= COUNT_PARTITIONS_EVERY {
                    partitions = topic.partitions(STALE_AFTER).unwrap_or(0).max(partitions);
                    counted = Instant::now();
                }
                let asked = Instant::now();
                match topic.bounds(partitions, Offset::End, STALE_AFTER) {
                    Ok(ends) => {
                        let mut view = view.lock().unwrap();
                        (view.ends, view.asked) = (ends, asked);
                        health.up();
                    }
                    Err(error) => {
                        view.lock().unwrap().doubt();
                        health.down(&topic.consumer.context().take().unwrap_or(error));
                    }
                }
            }
        };
        std::thread::Builder::new().name("kafka watcher".to_owned()).spawn(watch).map_err(Error::fatal)?;
        Ok(watcher)
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock().unwrap()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop.stop();
    }
}
