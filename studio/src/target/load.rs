//! Plays a tape to a service, round and round, at a pace that can change.
//!
//! Each event gets the time at which it is due. Keeping the sample's own gaps would run the program's clock years
//! ahead of every other sender's.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use tappet_server::Client;
use tappet_service::Post;

use super::tape::Tape;
use crate::desk::lock;

/// The time between posts.
const BEAT: Duration = Duration::from_millis(25);
/// When the service is slower than the pace, no more than this is made up for.
const DEBT_MAX: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const BATCH_BYTES_MAX: usize = 2 << 20;

#[derive(Clone, Serialize)]
pub struct Progress {
    rate: u64,
    sent: u64,
    turns: u64,
    problem: Option<String>,
}

/// Dropping it stops the load, after the post that is under way.
pub struct Load {
    progress: Arc<Mutex<Progress>>,
    _running: mpsc::Sender<()>,
}

impl Load {
    pub fn start(client: Client, tape: Tape, rate: u64) -> io::Result<Load> {
        let progress = Arc::new(Mutex::new(Progress { rate, sent: 0, turns: 0, problem: None }));
        let (running, stop) = mpsc::channel();
        let player = Player { client, tape, progress: progress.clone(), stop };
        thread::Builder::new().name("studio-load".into()).spawn(move || player.play())?;
        Ok(Load { progress, _running: running })
    }

    pub fn set_rate(&self, rate: u64) {
        lock(&self.progress).rate = rate;
    }

    pub fn progress(&self) -> Progress {
        lock(&self.progress).clone()
    }
}

struct Player {
    client: Client,
    tape: Tape,
    progress: Arc<Mutex<Progress>>,
    stop: mpsc::Receiver<()>,
}

impl Player {
    /// Gives none once it has been stopped.
    fn play(&self) -> Option<()> {
        let wall = || Timestamp::now().as_nanosecond() as i64;
        let (mut next, mut owed, mut beat, mut time) = (0, 0.0, Instant::now(), wall());
        loop {
            self.pause(BEAT.saturating_sub(beat.elapsed()))?;
            let elapsed = std::mem::replace(&mut beat, Instant::now()).elapsed().min(DEBT_MAX);
            owed += elapsed.as_secs_f64() * lock(&self.progress).rate as f64;
            let count = owed as i64;
            owed -= count as f64;
            time = time.max(wall() - elapsed.as_nanos() as i64);
            let step = (wall() - time).max(0) / count.max(1);
            let mut posts = vec![(Vec::new(), 0); self.tape.inputs.len()];
            let (mut bytes, mut turns) = (0, 0);
            for _ in 0..count {
                let event = &self.tape.events[next];
                let (text, events) = &mut posts[event.input];
                time += step;
                bytes += self.tape.write(event, time, text);
                *events += 1;
                next += 1;
                if next == self.tape.events.len() {
                    (next, turns) = (self.tape.loop_start, turns + 1);
                }
                if bytes >= BATCH_BYTES_MAX {
                    break;
                }
            }
            for (input, (text, events)) in posts.into_iter().enumerate().filter(|(_, (_, events))| *events > 0) {
                self.post(input, text)?;
                lock(&self.progress).sent += events;
            }
            lock(&self.progress).turns += turns;
        }
    }

    /// Tries until the service takes it, so that a table that is sent once is not lost to a program that comes later.
    fn post(&self, input: usize, text: Vec<u8>) -> Option<()> {
        let (spec, format) = (&self.tape.inputs[input].spec, Some(self.tape.inputs[input].format()));
        // A post that is held up must not be late. But of several streams, one that is quiet must not hold up the others.
        let more = self.tape.only_input == Some(input);
        let post = Post { stream: spec.name.clone(), format, bytes: text.into(), more, ..Post::default() };
        loop {
            let problem = self.client.post(&post).err().map(|error| error.to_string());
            let is_taken = problem.is_none();
            lock(&self.progress).problem = problem;
            if is_taken {
                return Some(());
            }
            self.pause(RETRY_PAUSE)?;
        }
    }

    fn pause(&self, span: Duration) -> Option<()> {
        (self.stop.recv_timeout(span) == Err(RecvTimeoutError::Timeout)).then_some(())
    }
}
