//! Pictures. This file draws a run on a cluster: throughput, latency, load and the modes of the copies, over time.

mod canvas;
mod timeline;
mod trade_off;

use canvas::{Axis, Canvas};
pub use timeline::Timeline;
use timeline::{Node, Sample};
pub use trade_off::{Trial, trade_off};

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const BLUE: &str = "#0072b2";
const SKY: &str = "#56b4e9";
const ORANGE: &str = "#e69f00";
const RED: &str = "#d55e00";
const GREEN: &str = "#009e73";
const PINK: &str = "#cc79a7";
const GREY: &str = "#bbbbbb";

const NODE_COLOURS: [&str; 6] = [GREEN, PINK, BLUE, ORANGE, SKY, RED];
/// From the bottom of a stack, in the order of `copies`.
const MODES: [(&str, &str); 4] =
    [(BLUE, "primary"), (SKY, "active secondary"), (ORANGE, "passive secondary"), (PINK, "rebuilding")];

fn copies(node: &Node) -> [f64; 4] {
    [node.primary, node.active, node.passive, node.rebuilding].map(f64::from)
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

impl Timeline {
    pub fn draw(&self, title: &str) -> String {
        let mut canvas = Canvas::new(title, most(self.samples.iter().map(|sample| sample.at_ms)));
        let names = self.names();
        self.draw_throughput(&mut canvas);
        self.draw_latency(&mut canvas);
        self.draw_load(&mut canvas, &names);
        self.draw_modes(&mut canvas, &names);
        for pair in self.samples.windows(2) {
            for name in &names {
                match (pair[0].node(name), pair[1].node(name)) {
                    (Some(_), None) => canvas.note(pair[0].at_ms, &format!("{name} is lost")),
                    (None, Some(_)) => canvas.note(pair[0].at_ms, &format!("{name} joins")),
                    _ => {}
                }
            }
        }
        canvas.finish()
    }

    fn series<T>(&self, value: impl Fn(&Sample) -> T) -> impl Iterator<Item = (f64, T)> {
        self.samples.iter().map(move |sample| (sample.at_ms, value(sample)))
    }

    fn draw_throughput(&self, canvas: &mut Canvas) {
        let rate = |sample: &Sample| sample.events * 1e3 / (sample.at_ms - sample.from_ms);
        let axis = Axis::linear(most(self.samples.iter().map(rate)), 5.0);
        let panel = canvas.panel("Throughput (events a second)", 130.0, axis, &[]);
        canvas.line(&panel, BLUE, self.series(|sample| Some(rate(sample))));
    }

    fn draw_latency(&self, canvas: &mut Canvas) {
        let ms = |sample: &Sample| sample.latency_us.map(|us| [us.max, us.p99, us.p50].map(|us| us / 1e3));
        let values = || self.samples.iter().filter_map(ms).flatten();
        let axis = Axis::logarithmic(values().fold(1.0, f64::min), most(values()));
        let legend = [(GREY, "worst"), (RED, "99th percentile"), (BLUE, "median")];
        let panel = canvas.panel("Latency (ms)", 150.0, axis, &legend);
        for (index, (colour, _)) in legend.into_iter().enumerate() {
            canvas.line(&panel, colour, self.series(|sample| ms(sample).map(|values| values[index])));
        }
    }

    fn draw_load(&self, canvas: &mut Canvas, names: &[&str]) {
        let series: Vec<_> = NODE_COLOURS.into_iter().cycle().zip(names.iter().copied()).collect();
        let legend = if names.len() <= NODE_COLOURS.len() { &series[..] } else { &[] };
        let percent = |node: &Node| node.load.map(|load| load * 100.0);
        let highest = most(self.samples.iter().flat_map(|sample| &sample.nodes).filter_map(percent));
        let panel =
            canvas.panel("Load if every copy were active (%)", 110.0, Axis::linear(highest.max(100.0), 4.0), legend);
        for &(colour, name) in &series {
            canvas.line(&panel, colour, self.series(|sample| sample.node(name).and_then(percent)));
        }
    }

    fn draw_modes(&self, canvas: &mut Canvas, names: &[&str]) {
        let highest = most(self.samples.iter().flat_map(|sample| &sample.nodes).map(|node| copies(node).iter().sum()));
        for (index, name) in names.iter().enumerate() {
            let legend = if index == 0 { &MODES[..] } else { &[] };
            let panel = canvas.panel(&format!("Slices on {name}"), 56.0, Axis::bare(highest), legend);
            // The tallest first, so that each covers the lower part of the one before.
            for (top, (colour, _)) in MODES.into_iter().enumerate().rev() {
                let height = |sample: &Sample| sample.node(name).map_or(0.0, |node| copies(node)[..=top].iter().sum());
                canvas.area(&panel, colour, self.series(height));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(at_ms: usize, worst_us: u32, up: bool) -> String {
        let node =
            format!(r#"{{"name":"<a&","up":{up},"load":0.4,"primary":2,"active":1,"passive":1,"rebuilding":0}}"#);
        let latency = format!(r#"{{"p50":500,"p99":900,"max":{worst_us}}}"#);
        format!("{{\"at_ms\":{at_ms},\"events\":25000,\"latency_us\":{latency},\"nodes\":[{node}]}}\n")
    }

    #[test]
    fn a_lost_node_is_marked_and_names_stay_text() {
        let text = line(100, 950, true) + &line(200, 950, false) + &line(300, 950, true) + "{\"at_ms\":4";
        let picture = Timeline::read(text.as_bytes()).unwrap().draw("<script>");
        for words in [">&lt;a&amp; is lost<", ">&lt;a&amp; joins<", ">&lt;script&gt;<", ">250k<"] {
            assert!(picture.contains(words), "no {words} in {picture}");
        }
    }

    #[test]
    fn thinning_keeps_every_event_and_the_worst_latency() {
        let text: String = (1..=9001).map(|n| line(n * 100, if n == 1234 { 77_000 } else { 950 }, true)).collect();
        let samples = Timeline::read(text.as_bytes()).unwrap().samples;
        assert_eq!(samples.len(), 9001_usize.div_ceil(8));
        assert_eq!(samples.iter().map(|sample| sample.events).sum::<f64>(), 9001.0 * 25_000.0);
        assert_eq!(most(samples.iter().map(|sample| sample.latency_us.unwrap().max)), 77_000.0);
    }

    #[test]
    fn a_wrong_line_is_named() {
        let place = |text: String| Timeline::read(text.as_bytes()).err().map(|(line, _)| line);
        assert_eq!(place(String::new()), Some(1));
        assert_eq!(place(line(100, 1, true) + "{}\n"), Some(2));
        assert_eq!(place(line(200, 1, true) + &line(100, 1, true)), Some(2));
    }
}
