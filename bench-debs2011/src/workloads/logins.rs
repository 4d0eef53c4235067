//! Three failed logins in a row and then a success, all within a minute.

use foldhash::HashMap;
use serde::Deserialize;
use tappet::internal::events::Row;
use tappet::internal::events::time::MINUTE;

use super::{HandWritten, Keys, USUAL_EVENTS, Workload, hand_written, on_files, read_name, read_time};
use crate::Name;
use crate::feed::{Generator, name_at, push_row};
use crate::load::Dice;
use crate::out::Out;

const NEVER: i64 = i64::MIN;

pub static LOGINS: Workload = Workload {
    name: "logins",
    program: include_str!("../../programs/logins.flow"),
    usual_events: USUAL_EVENTS,
    widths: &[4],
    keys: Keys::Drawn(100_000),
    generator,
    baselines: &[hand_written::<Failures>("hand-written")],
    on_files: on_files::<Failures>,
};

fn generator(mut dice: Dice) -> Generator {
    let (users, mut event) = (Name::numbered("u", dice.keys), 0);
    Box::new(move |rows| {
        let user = &users[dice.key()];
        push_row(&mut rows[0], &[dice.time(event)], Some(user), &[(dice.below(100) >= 30).into()]);
        event += 1;
        0
    })
}

#[derive(Deserialize)]
struct Login {
    #[serde(deserialize_with = "read_time")]
    time: i64,
    #[serde(deserialize_with = "read_name")]
    user: Name,
    ok: bool,
}

#[derive(Default)]
struct Failures {
    /// Each user's last three failures since a success, oldest first.
    times: HashMap<Name, [i64; 3]>,
    next_sweep: i64,
}

impl HandWritten for Failures {
    const OUTPUTS: &[&str] = &["alerts"];
    type Event = Login;

    #[inline]
    fn from_row(_: usize, row: Row<'_>) -> Login {
        Login { time: row.time(), user: name_at(row, 1), ok: row.words[3] != 0 }
    }

    fn from_json(line: &str) -> serde_json::Result<Login> {
        serde_json::from_str(line)
    }

    #[inline]
    fn handle(&mut self, Login { time, user, ok }: Login, out: &mut impl Out) {
        let too_old = time - MINUTE;
        if time >= self.next_sweep {
            self.times.retain(|_, times| times[2] > too_old);
            self.next_sweep = time + MINUTE;
        }
        if !ok {
            let times = self.times.entry(user).or_insert([NEVER; 3]);
            *times = [times[1], times[2], time];
        } else if let Some([since, ..]) = self.times.remove(&user)
            && since > too_old
        {
            out.begin(0, time).text("user", &user).some_time("since", since).end();
        }
    }
}
