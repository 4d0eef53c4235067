//! Reads the sample as a run would, to find how late its events are and what would be rejected.

use std::task::Poll;
use std::thread;

use tappet_events::time::{DAY, HOUR, MINUTE, SECOND};
use tappet_events::wait::thread_waker;
use tappet_events::{Disorder, Source, SourceError};

use super::declare::Declaration;
use super::sample::{SAMPLE_BYTES_MAX, Sample};
use crate::{Location, open, printable};

/// The values of `late` that are suggested. Beyond the last, sorting the file is simpler.
const LAGS: [i64; 10] = [0, SECOND, 5 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY];

#[derive(Clone, Default)]
struct Order {
    latest: Option<i64>,
    previous: Option<i64>,
    lag: i64,
    /// The steps back in time, and forward.
    falls: usize,
    rises: usize,
}

impl Order {
    fn add(&mut self, time: i64) {
        self.latest = self.latest.max(Some(time));
        self.lag = self.lag.max(self.latest.unwrap_or(time).saturating_sub(time));
        let previous = self.previous.replace(time).unwrap_or(time);
        self.falls += usize::from(time < previous);
        self.rises += usize::from(time > previous);
    }

    fn disorder(&self) -> Disorder {
        let is_newest_first = self.falls > 2 * self.rises;
        LAGS.into_iter().find(|lag| *lag >= self.lag && !is_newest_first).map_or(Disorder::Any, Disorder::Late)
    }
}

/// Sets each declaration's `late`, and gives the comments that belong above them all.
pub fn run(sample: &Sample, declarations: &mut [Declaration]) -> Result<String, SourceError> {
    let specs: Vec<_> = declarations.iter().map(Declaration::spec).collect();
    let mut options = sample.reading.options.clone();
    options.encoding = options.encoding.map(|_| "utf-8".to_owned());
    let location = Location::Bytes { name: sample.name().to_owned(), bytes: sample.text.clone() };
    let mut source = open(location, &specs.iter().enumerate().collect::<Vec<_>>(), &options)?;

    let waker = thread_waker();
    let mut orders = vec![Order::default(); specs.len()];
    let (mut rejected, mut first_reject) = (0, None);
    loop {
        let block = match source.poll(&waker) {
            Poll::Pending => {
                thread::park();
                continue;
            }
            Poll::Ready(Ok(Some(block))) => block,
            Poll::Ready(Err(error)) if !sample.is_cut => return Err(error),
            Poll::Ready(_) => break,
        };
        for (order, rows) in orders.iter_mut().zip(&block.rows) {
            (0..rows.len()).for_each(|index| order.add(rows.row(index).time()));
        }
        rejected += block.rejects.len();
        first_reject = first_reject.or_else(|| Some(block.rejects.first()?.1.to_string()));
    }
    declarations.iter_mut().zip(orders).for_each(|(declaration, order)| declaration.disorder = order.disorder());

    let mut remarks = source.progress().take_notices();
    let skipped = source.progress().skipped_lines();
    if sample.matching().is_some() && skipped > 0 {
        remarks.push(format!("Lines that do not match are skipped: {skipped} of the sample's."));
    }
    remarks.extend(sample.is_headless().then(|| "Give `tappet run` the same `--columns`.".to_owned()));
    remarks.extend(sample.is_cut.then(|| format!("This fits the first {} MiB.", SAMPLE_BYTES_MAX >> 20)));
    if let Some(first) = first_reject {
        let count = if rejected == 1 { "One record is".to_owned() } else { format!("{rejected} records are") };
        remarks.extend([format!("{count} rejected, starting with:"), first]);
    }
    let comments: String = remarks.iter().map(|remark| format!("# {}\n", printable(remark))).collect();
    Ok(if comments.is_empty() { comments } else { comments + "\n" })
}
