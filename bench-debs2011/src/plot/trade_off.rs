//! What batches, workers and slices do to throughput and latency.

use std::collections::BTreeMap;

use super::canvas::{Axis, Canvas, Curve};
use super::{NODE_COLOURS, most};

/// One setting and what it gave.
pub struct Trial {
    pub workers: usize,
    pub slices: usize,
    pub batch: usize,
    pub events_per_second: f64,
    pub p99_us: f64,
}

/// The name and points of each curve, by its workers and slices.
type Series = BTreeMap<(usize, usize), (String, Vec<(f64, f64, String)>)>;

pub fn trade_off(workload: &str, trials: &[Trial]) -> String {
    let (mut by_batch, mut by_slices) = (Series::new(), Series::new());
    let (slices, largest) = (trials.iter().map(|it| it.slices), trials.iter().map(|it| it.batch).max());
    let ends = [slices.clone().min(), slices.max()];
    for &Trial { workers, slices, batch, events_per_second, p99_us } in trials {
        if ends.contains(&Some(slices)) {
            let curve = by_batch
                .entry((workers, slices))
                .or_insert((format!("workers {workers}, slices {slices}"), Vec::new()));
            curve.1.push((p99_us, events_per_second, batch.to_string()));
        }
        if Some(batch) == largest {
            let curve = by_slices.entry((workers, 0)).or_insert((format!("workers {workers}"), Vec::new()));
            curve.1.push((slices as f64, events_per_second, String::new()));
        }
    }
    let mut canvas = Canvas::new(workload, 1.0);
    draw(&mut canvas, "Events a second, by batch size", "99th percentile of latency (µs)", by_batch);
    draw(&mut canvas, &format!("Events a second, in batches of {}", largest.unwrap_or(0)), "slices", by_slices);
    canvas.into_svg()
}

fn draw(canvas: &mut Canvas, heading: &str, across: &str, series: Series) {
    let points = || series.values().flat_map(|(_, points)| points);
    let up = Axis::linear(most(points().map(|point| point.1)) * 1.05, 5.0);
    let axis =
        Axis::logarithmic(points().map(|point| point.0).fold(f64::MAX, f64::min), most(points().map(|point| point.0)));
    let coloured = || NODE_COLOURS.into_iter().cycle().zip(series.values());
    let legend: Vec<_> = coloured().map(|(colour, (name, _))| (colour, &**name)).collect();
    let panel = canvas.panel(heading, 220.0, up, &legend);
    let curves: Vec<_> = coloured().map(|(colour, (_, points))| Curve { colour, points: points.clone() }).collect();
    canvas.curves(&panel, (across, axis), &curves);
}
