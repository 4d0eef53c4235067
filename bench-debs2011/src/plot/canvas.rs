//! Panels above one another, as SVG. They share a time axis, or each has an axis of its own.

const WIDTH: f64 = 960.0;
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 56.0;

/// The values up a panel.
pub struct Axis {
    ticks: Vec<f64>,
    is_logarithmic: bool,
}

impl Axis {
    /// From 0 to at least `most`, in about `steps` round steps.
    pub fn linear(most: f64, steps: f64) -> Axis {
        let most = most.clamp(1.0, 1e15);
        let power = 10_f64.powf((most / steps).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| step * steps >= most);
        let step = step.unwrap_or(10.0 * power);
        let ticks = (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step);
        Axis { ticks: ticks.collect(), is_logarithmic: false }
    }

    /// Powers of ten that span the values.
    pub fn logarithmic(least: f64, most: f64) -> Axis {
        let low = least.clamp(1e-3, 1e9).log10().floor() as i32;
        let high = (most.clamp(1e-3, 1e9).log10().ceil() as i32).max(low + 1);
        Axis { ticks: (low..=high).map(|power| 10_f64.powi(power)).collect(), is_logarithmic: true }
    }

    /// Only the two ends.
    pub fn bare(most: f64) -> Axis {
        Axis { ticks: vec![0.0, most.max(1.0)], is_logarithmic: false }
    }

    fn fraction(&self, value: f64) -> f64 {
        let (low, high) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let value = value.clamp(low, high);
        if self.is_logarithmic { (value / low).ln() / (high / low).ln() } else { value / high }
    }
}

pub struct Panel {
    axis: Axis,
    bottom: f64,
    height: f64,
}

impl Panel {
    fn y(&self, value: f64) -> f64 {
        self.bottom - self.height * self.axis.fraction(value)
    }
}

pub struct Curve<'a> {
    pub colour: &'a str,
    /// Across, up, and a label.
    pub points: Vec<(f64, f64, String)>,
}

pub struct Canvas {
    body: String,
    end_ms: f64,
    /// The foot of the last panel.
    bottom: f64,
    /// Where the last note ends, so that the next does not overprint it.
    note_end: f64,
}

/// Names come from users.
fn escaped(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// `0.1`, `250k`, `1.5M`.
fn brief(value: f64) -> String {
    let (unit, suffix) = [(1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| value >= *unit).unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / unit * 1e3).round() / 1e3)
}

fn text_width(text: &str) -> f64 {
    6.8 * text.chars().count() as f64
}

impl Canvas {
    pub fn new(title: &str, end_ms: f64) -> Canvas {
        let mut canvas = Canvas { body: String::new(), end_ms, bottom: TOP, note_end: 0.0 };
        canvas.text(LEFT, 26.0, r#"font-size="16" font-weight="bold""#, title);
        canvas
    }

    fn x(&self, ms: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * ms / self.end_ms
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>\n", escaped(text));
    }

    fn stroke(&mut self, path: &str, style: &str) {
        self.body += &format!("<path d=\"{path}\" fill=\"none\" {style}/>\n");
    }

    /// Starts a panel below the last. `legend` has a colour and a name for each series.
    pub fn panel(&mut self, heading: &str, height: f64, axis: Axis, legend: &[(&str, &str)]) -> Panel {
        let baseline = self.bottom + 22.0;
        self.text(LEFT, baseline, r#"font-weight="bold""#, heading);
        let mut x = RIGHT;
        for (colour, name) in legend.iter().rev() {
            x -= text_width(name) + 26.0;
            self.stroke(
                &format!("M{:.1} {:.1}h10", x + 10.0, baseline - 4.0),
                &format!(r#"stroke="{colour}" stroke-width="10""#),
            );
            self.text(x + 24.0, baseline, "", name);
        }
        self.bottom = baseline + 10.0 + height;
        let panel = Panel { axis, bottom: self.bottom, height };
        for &tick in &panel.axis.ticks {
            self.stroke(&format!("M{LEFT} {:.1}H{RIGHT}", panel.y(tick)), r##"stroke="#ddd""##);
            self.text(LEFT - 8.0, panel.y(tick) + 4.0, r#"text-anchor="end""#, &brief(tick));
        }
        panel
    }

    /// Joins values at their times, and leaves a gap where there is none.
    pub fn line(&mut self, panel: &Panel, colour: &str, points: impl Iterator<Item = (f64, Option<f64>)>) {
        let (mut path, mut pen) = (String::new(), 'M');
        for (ms, value) in points {
            if let Some(value) = value {
                path += &format!("{pen}{:.1} {:.1}", self.x(ms), panel.y(value));
            }
            pen = if value.is_some() { 'L' } else { 'M' };
        }
        self.stroke(&path, &format!(r#"stroke="{colour}" stroke-width="1.4" stroke-linejoin="round""#));
    }

    /// Fills the area under a value that holds until each time.
    pub fn area(&mut self, panel: &Panel, colour: &str, steps: impl Iterator<Item = (f64, f64)>) {
        let steps: Vec<_> = steps.collect();
        let changes = steps.chunk_by(|a, b| a.1 == b.1).map(|same| same[same.len() - 1]);
        let path: String = changes.map(|(ms, value)| format!("V{:.1}H{:.1}", panel.y(value), self.x(ms))).collect();
        self.body += &format!("<path d=\"M{LEFT} {0}{path}V{0}Z\" fill=\"{colour}\"/>\n", panel.bottom);
    }

    /// Draws a line through every panel so far, and labels it if there is room.
    pub fn note(&mut self, ms: f64, text: &str) {
        let x = self.x(ms);
        self.stroke(&format!("M{x:.1} {}V{}", TOP - 14.0, self.bottom), r##"stroke="#777" stroke-dasharray="3 3""##);
        let start = (x + 4.0).min(WIDTH - text_width(text));
        if start >= self.note_end {
            self.text(start, TOP - 4.0, r#"font-style="italic""#, text);
            self.note_end = start + text_width(text);
        }
    }

    /// Draws an axis across the foot of the last panel, and on that panel lines through labelled points.
    pub fn curves(&mut self, panel: &Panel, (name, axis): (&str, Axis), curves: &[Curve<'_>]) {
        let (centred, x) = (r#"text-anchor="middle""#, |value| LEFT + (RIGHT - LEFT) * axis.fraction(value));
        for &tick in &axis.ticks {
            self.stroke(&format!("M{:.1} {}v5", x(tick), self.bottom), r##"stroke="#777""##);
            self.text(x(tick), self.bottom + 19.0, centred, &brief(tick));
        }
        self.text((LEFT + RIGHT) / 2.0, self.bottom + 38.0, centred, name);
        self.bottom += 50.0;
        for Curve { colour, points } in curves {
            let places: Vec<_> =
                points.iter().map(|(across, up, _)| format!("{:.1} {:.1}", x(*across), panel.y(*up))).collect();
            self.stroke(&format!("M{}", places.join("L")), &format!(r#"stroke="{colour}" stroke-width="1.4""#));
            for ((across, up, label), place) in points.iter().zip(places) {
                self.stroke(
                    &format!("M{place}h0"),
                    &format!(r#"stroke="{colour}" stroke-width="7" stroke-linecap="round""#),
                );
                self.text(
                    x(*across),
                    panel.y(*up) - 8.0,
                    &format!(r#"{centred} fill="{colour}" font-size="10""#),
                    label,
                );
            }
        }
    }

    /// Draws the time axis, and gives the picture.
    pub fn finish(mut self) -> String {
        let (centred, end) = (r#"text-anchor="middle""#, self.end_ms / 1e3);
        for second in Axis::linear(end, 12.0).ticks.into_iter().filter(|&second| second <= end) {
            self.stroke(&format!("M{:.1} {}v5", self.x(second * 1e3), self.bottom), r##"stroke="#777""##);
            self.text(self.x(second * 1e3), self.bottom + 19.0, centred, &brief(second));
        }
        self.text((LEFT + RIGHT) / 2.0, self.bottom + 38.0, centred, "seconds");
        self.bottom += 50.0;
        self.into_svg()
    }

    pub fn into_svg(self) -> String {
        let (height, body) = (self.bottom, self.body);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</svg>\n"
        )
    }
}
