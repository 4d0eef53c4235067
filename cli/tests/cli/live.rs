//! Runs whose input has not ended. Each waits for a line of output, never for a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::{ECHO, Ran, Scratch, sample};

struct Running {
    child: Option<Child>,
    lines: Receiver<String>,
}

impl Running {
    fn start(scratch: &Scratch, line: &str) -> Running {
        let mut child = scratch.command(line).spawn().unwrap();
        let (out, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || out.lines().map_while(Result::ok).try_for_each(|line| sender.send(line + "\n")));
        Running { child: Some(child), lines }
    }

    fn write(&mut self, text: &str) {
        self.child.as_mut().unwrap().stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn next_line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(120)).expect("a line of output")
    }

    fn interrupt(&self) {
        // SAFETY: `kill` takes no pointer, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.as_ref().unwrap().id() as i32, libc::SIGINT) }, 0);
    }

    /// Closes its standard input, and waits for it.
    fn end(&mut self) -> Ran {
        Ran::from(self.child.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    for flags in ["", "--interpret"] {
        let scratch = Scratch::new(ECHO);
        let mut running = Running::start(&scratch, &format!("run p.flow {flags}"));
        for second in 0..3 {
            running.write(&sample(second, 1));
            assert_eq!(running.next_line(), sample(second, 1));
        }
        running.end().exits(0).says("read 3 events");
    }
}

#[test]
fn follow_reads_what_is_added_and_an_interrupt_closes_the_windows() {
    let program = format!("{ECHO}output total = samples | tumbling(1d, {{ sum: sum(.value) }})\n");
    let scratch = Scratch::new(&program).with("in.jsonl", &sample(0, 1));
    let mut running = Running::start(&scratch, "run p.flow in.jsonl --follow -o kept=- -o total=total.json");
    assert_eq!(running.next_line(), sample(0, 1));
    let mut file = File::options().append(true).open(scratch.0.path().join("in.jsonl")).unwrap();
    file.write_all(sample(3000, 2).as_bytes()).unwrap();
    assert_eq!(running.next_line(), sample(3000, 2));
    running.interrupt();
    running.end().exits(0).says("read 2 events");
    assert_eq!(scratch.read("total.json").parse::<serde_json::Value>().unwrap()[0]["sum"], 3);
}

#[test]
fn a_timer_fires_while_a_live_input_is_silent() {
    let program = ECHO.replace(": Sample\n", ": Sample live\n").replace("filter(true)", "by .value | silence(1s)");
    let scratch = Scratch::new(&program);
    let mut running = Running::start(&scratch, "run p.flow");
    running.write(&sample(0, 7));
    assert_eq!(running.next_line(), sample(1, 7));
    running.end().exits(0);
}
