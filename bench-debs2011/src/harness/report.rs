//! Results as tables, or as JSON.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde_json::{Value, json};
use tappet::internal::Options;

use super::projection::{CORES, Projection};
use super::{Measured, Results, Rival, setting};
use crate::plot::{self, Trial};

const QUANTILES: [(&str, f64); 4] = [("p50", 0.5), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

impl Results<'_> {
    /// One object for each of the plan's settings.
    pub fn to_json(&self) -> Vec<Value> {
        let objects = self.contenders().map(|(options, measured)| {
            let stages = measured.latency.iter().flat_map(|latency| &latency.stages);
            let stages = stages.map(|(name, latency)| json!({ "name": name, "latency_us": latency_json(latency) }));
            let baselines = self.rivals_of(options).map(|rival| {
                let (speed, ratio) = (self.speed(&rival.times) as u64, self.ratio(options, measured, rival));
                json!({ "name": rival.name, "events_per_second": speed, "ratio": ratio, "peak_bytes": rival.peak_bytes })
            });
            let mut object = json!({
                "workload": self.plan.workload.name,
                "events": self.plan.load.events,
                "runs": self.plan.runs,
                "workers": options.workers,
                "slices": options.slices.unwrap_or(options.workers),
                "batch": options.batch,
                "rate": options.rate,
                "interpreted": options.interpret,
                "work": self.projection(measured).map(|projection| projection.to_json()),
                "compile_ms": self.compile_time.as_micros() as f64 / 1e3,
                "output": self.output,
                "events_per_second": self.speed(&measured.times) as u64,
                "peak_bytes": measured.peak_bytes,
                "latency_us": measured.latency.as_ref().map(|latency| latency_json(&latency.end_to_end)),
                "stages": stages.collect::<Vec<_>>(),
                "baselines": baselines.collect::<Vec<_>>(),
            });
            if let Some(on_cluster) = &self.plan.on_cluster {
                object["workers"] = json!(on_cluster.has_workers.then_some(options.workers));
                object["slices"] = json!(options.slices);
                object["nodes"] = json!(on_cluster.cluster.nodes.len());
                object["longest_gap_us"] = json!(measured.longest_gap.map(|gap| gap.as_micros() as u64));
            }
            object
        });
        objects.collect()
    }

    /// Throughput against latency, and against slices, as SVG.
    pub fn plot(&self) -> String {
        let trial = |(options, measured): (&Options, &Measured)| {
            Some(Trial {
                workers: options.workers.get(),
                slices: options.slices.unwrap_or(options.workers).get(),
                batch: options.batch.get(),
                events_per_second: self.speed(&measured.times),
                p99_us: microseconds(&measured.latency.as_ref()?.end_to_end, 0.99),
            })
        };
        plot::trade_off(self.plan.workload.name, &self.contenders().filter_map(trial).collect::<Vec<_>>())
    }

    fn projection<'m>(&self, measured: &'m Measured) -> Option<Projection<'m>> {
        Projection::new(measured.work.as_ref()?, self.plan.load.events)
    }

    fn contenders(&self) -> impl Iterator<Item = (&Options, &Measured)> {
        self.plan.settings.iter().zip(&self.tappet)
    }

    fn label(&self, options: &Options) -> String {
        if options.interpret {
            return "Tappet, interpreted".to_owned();
        }
        let workers = counted(options.workers.get(), "worker");
        let size = match &self.plan.on_cluster {
            Some(on) if on.has_workers => format!("{} of {workers}", counted(on.cluster.nodes.len(), "node")),
            Some(on) => counted(on.cluster.nodes.len(), "node"),
            None => workers,
        };
        let slices = options.slices.map(|slices| format!(", {}", counted(slices.get(), "slice")));
        format!("Tappet, {size}{}, batch {}", slices.unwrap_or_default(), options.batch)
    }

    fn rivals_of(&self, options: &Options) -> impl Iterator<Item = &Rival> {
        self.baselines.iter().filter(|rival| rival.setting.is_none_or(|own| own == setting(options)))
    }

    /// Events a second, in the median run.
    fn speed(&self, times: &[Duration]) -> f64 {
        let mut times = times.to_vec();
        times.sort_unstable();
        let median = (times[times.len() / 2] + times[(times.len() - 1) / 2]) / 2;
        self.plan.load.events as f64 / median.as_secs_f64()
    }

    /// There is none at a fixed rate, which holds only Tappet back.
    fn ratio(&self, options: &Options, measured: &Measured, rival: &Rival) -> Option<f64> {
        let ratio = self.speed(&measured.times) / self.speed(&rival.times);
        options.rate.is_none().then_some((ratio * 1e3).round() / 1e3)
    }

    fn speed_cells(&self, name: String, times: &[Duration], peak_bytes: Option<u64>) -> Vec<String> {
        let of = |time: Option<&Duration>| time.map(|&time| grouped(self.speed(&[time]) as u64)).unwrap_or_default();
        let peak = peak_bytes.map_or("-".to_owned(), |bytes| format!("{:.1}", bytes as f64 / 1e6));
        vec![name, grouped(self.speed(times) as u64), of(times.iter().max()), of(times.iter().min()), peak]
    }

    fn speed_table(&self) -> Vec<Vec<String>> {
        let mut rows = vec![cells(["events a second", "median", "slowest", "fastest", "peak MB"])];
        for rival in &self.baselines {
            let setting = rival.setting.map(|it| format!(", {}, batch {}", counted(it.workers, "worker"), it.batch));
            rows.push(self.speed_cells(
                format!("{}{}", rival.name, setting.unwrap_or_default()),
                &rival.times,
                rival.peak_bytes,
            ));
        }
        for (options, measured) in self.contenders() {
            rows.push(self.speed_cells(self.label(options), &measured.times, measured.peak_bytes));
        }
        rows
    }

    fn ratio_table(&self) -> Vec<Vec<String>> {
        let (first_options, first) = (&self.plan.settings[0], &self.tappet[0]);
        let mut heading = cells(["ratio of medians, to"]);
        heading.extend(self.rivals_of(first_options).map(|rival| rival.name.to_owned()));
        heading.extend((self.tappet.len() > 1).then(|| "the first row".to_owned()));
        if heading.len() == 1 || first_options.rate.is_some() {
            return Vec::new();
        }
        let rows = self.contenders().map(|(options, measured)| {
            let ratios = self.rivals_of(options).filter_map(|rival| self.ratio(options, measured, rival));
            let to_first = (self.tappet.len() > 1).then(|| self.speed(&measured.times) / self.speed(&first.times));
            [self.label(options)].into_iter().chain(ratios.chain(to_first).map(|ratio| format!("{ratio:.2}"))).collect()
        });
        [heading].into_iter().chain(rows).collect()
    }

    fn projection_table(&self) -> Vec<Vec<String>> {
        let Some(projection) = self.projection(&self.tappet[0]) else { return Vec::new() };
        let (task, serial) = projection.serial;
        let heading = format!("projected from {:.1} ns an event, {serial:.1} of it serial ({task})", projection.total);
        let ceilings = CORES.map(|cores| vec![format!("{cores} cores"), grouped(projection.ceiling(cores))]);
        [cells([&heading, "at most"])].into_iter().chain(ceilings).collect()
    }

    fn latency_table(&self) -> Vec<Vec<String>> {
        let row = |name: String, latency: &Histogram<u64>| {
            let figures = QUANTILES.map(|(_, quantile)| grouped(microseconds(latency, quantile).round() as u64));
            [name].into_iter().chain(figures).collect()
        };
        let mut rows = Vec::new();
        for (options, measured) in self.contenders() {
            if let Some(latency) = &measured.latency {
                rows.push(row(format!("{}, end to end", self.label(options)), &latency.end_to_end));
                rows.extend(latency.stages.iter().map(|(name, latency)| row(format!("  {name}"), latency)));
            }
        }
        if !rows.is_empty() {
            let pace = self.plan.settings[0].rate.map_or("full speed".to_owned(), |rate| grouped(rate.get()) + "/s");
            rows.insert(0, cells([&format!("latency in µs at {pace}"), "p50", "p99", "p99.9", "max"]));
        }
        rows
    }
}

impl fmt::Display for Results<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.plan;
        let method = match (self.on_files, plan.on_the_fly) {
            (true, _) => "from file to file",
            (false, true) => "made on the fly",
            (false, false) => "in memory",
        };
        let (events, runs) = (grouped(plan.load.events), counted(plan.runs, "run"));
        writeln!(f, "{}: {events} events {method}, {runs} each", plan.workload.name)?;
        writeln!(f, "compiled to native code in {:.1} ms", self.compile_time.as_secs_f64() * 1e3)?;
        let checked = if self.baselines.is_empty() { "not checked against a baseline" } else { "the same from all" };
        writeln!(f, "output: {}, {checked}", self.output)?;
        if let Some(gap) = self.tappet.iter().filter_map(|measured| measured.longest_gap).max() {
            writeln!(f, "longest gap in output: {:.1} ms", gap.as_secs_f64() * 1e3)?;
        }
        [self.speed_table(), self.ratio_table(), self.latency_table(), self.projection_table()]
            .iter()
            .try_for_each(|rows| write_table(rows, f))
    }
}

/// The first column is set to the left, and the others to the right.
fn write_table(rows: &[Vec<String>], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    if !rows.is_empty() {
        writeln!(f)?;
    }
    for row in rows {
        for (column, cell) in row.iter().enumerate() {
            let width = width(column).unwrap_or(0);
            if column == 0 { write!(f, "{cell:<width$}")? } else { write!(f, "  {cell:>width$}")? }
        }
        writeln!(f)?;
    }
    Ok(())
}

fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn microseconds(latency: &Histogram<u64>, quantile: f64) -> f64 {
    latency.value_at_quantile(quantile) as f64 / 1e3
}

fn latency_json(latency: &Histogram<u64>) -> Value {
    QUANTILES.into_iter().map(|(name, quantile)| (name, microseconds(latency, quantile))).collect()
}
