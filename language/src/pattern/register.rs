//! A strict pattern of fixed length, as a shift register.
//!
//! Such an attempt is a run of the key's latest events, so there is at most one of each length. The
//! machine keeps a deadline for each length and the last few events, and allocates nothing.

use super::guard::{all_of, and_all};
use super::plan::{Kept, Plan, Step};
use super::text::{Writer, put};

/// The most events in a match. Each costs a variable, and a test for every event.
const LENGTH_MAX: i64 = 16;

/// The step that takes each event of a match, if the pattern has this form.
pub fn positions<'p, 'a>(plan: &'p Plan<'a>) -> Option<Vec<&'p Step<'a>>> {
    let length = plan.steps.iter().fold(0i64, |length, step| length.saturating_add(step.count.least));
    // A `not` between two steps ends only what `strict` would end anyway.
    let is_fixed = plan.steps.iter().all(|step| step.count.is_exact()) && plan.last().name.is_some();
    (is_fixed && length <= LENGTH_MAX && (plan.pattern.strict || length == 1))
        .then(|| plan.steps.iter().flat_map(|step| std::iter::repeat_n(step, step.count.least as usize)).collect())
}

pub fn write(plan: &Plan<'_>, positions: &[&Step<'_>], out: &mut Writer<'_>) {
    let register = Register { plan, positions };
    if let [only] = positions {
        put!(out, "on {} if {} {{", only.stream, all_of(&only.guard.of_event));
        register.bind(&plan.read_by(&only.guard.of_attempt), 0, false, out);
        put!(out, "if {} {{", all_of(&only.guard.of_attempt));
        register.bind(&plan.read_by_action(), 0, true, out);
        plan.write_action(out);
        return out.lines("}\n}");
    }
    register.variables(out);
    plan.streams.iter().for_each(|stream| register.handler(stream, out));
    let over: Vec<_> = (1..positions.len()).map(|length| format!("$deadline_{length} <= now")).collect();
    put!(out, "\nwhen {} -> done\nat $latest -> done\non end -> done", over.join(" and "));
}

struct Register<'p, 'a> {
    plan: &'p Plan<'a>,
    positions: &'p [&'p Step<'a>],
}

impl Register<'_, '_> {
    fn kept(&self, stream: &str) -> Kept {
        self.positions.iter().filter(|step| step.stream == stream).fold(Kept::Nothing, |all, step| all.with(&step.kept))
    }

    /// The variable that holds the stream's event of this age, from 1.
    fn held(&self, stream: &str, age: usize) -> String {
        let number = self.plan.streams.iter().take_while(|&&other| other != stream).count() + 1;
        if self.plan.streams.len() == 1 { format!("$held_{age}") } else { format!("$held_{number}_{age}") }
    }

    /// How many of the stream's events are held.
    fn depth(&self, stream: &str) -> usize {
        let earlier = self.positions[..self.positions.len() - 1].iter().filter(|step| step.stream == stream);
        earlier.skip_while(|step| step.kept == Kept::Nothing).count()
    }

    fn variables(&self, out: &mut Writer<'_>) {
        self.plan.write_span(out);
        out.lines("# The deadline of the attempt that has each number of events. One that has come means no attempt.");
        (1..self.positions.len()).for_each(|length| put!(out, "var $deadline_{length} = now"));
        out.lines("var $latest = now");
        for stream in self.plan.streams.iter().filter(|stream| self.depth(stream) > 0) {
            put!(out, "# The last events of {stream}, newest first.");
            let ty = self.kept(stream).ty(stream);
            (1..=self.depth(stream)).for_each(|age| put!(out, "var {}: {ty}", self.held(stream, age)));
        }
    }

    /// Names the steps of the attempt that had `length` events, with the current one if it is `taken`.
    fn bind(&self, steps: &[&Step<'_>], length: usize, taken: bool, out: &mut Writer<'_>) {
        for step in steps {
            let (name, stream, kept) = (step.name.unwrap_or_default(), step.stream, self.kept(step.stream));
            let own = (0..length + usize::from(taken)).filter(|&at| self.positions[at].number == step.number);
            let event = |at: usize| match self.positions[at..length].iter().filter(|it| it.stream == stream).count() {
                0 => kept.value(stream),
                age => self.held(stream, age),
            };
            match own.map(event).collect::<Vec<_>>().join(", ") {
                events if step.is_list => put!(out, "let {name}: list<{}> = [{events}]", kept.ty(stream)),
                // The name is only that of something inside the guard.
                nothing if nothing.is_empty() => {}
                event => put!(out, "let {name} = {event}"),
            }
        }
    }

    fn handler(&self, stream: &str, out: &mut Writer<'_>) {
        let (first, last) = (self.plan.first(), self.positions.len());
        match (first.stream == stream, first.guard.of_event.is_empty()) {
            (true, true) => put!(out, "\non {stream} {{"),
            (true, false) => put!(out, "\non {stream} if $latest > now or {} {{", all_of(&first.guard.of_event)),
            (false, _) => put!(out, "\non {stream} if $latest > now {{"),
        }
        for step in self.plan.steps.iter().filter(|step| step.stream == stream && step.name.is_some()) {
            self.test(step, out);
        }
        if first.stream == stream {
            out.lines("let $deadline = if $reaches_1 { now + $span } else { now }");
        }
        let finishes = self.positions[last - 1].stream == stream;
        if finishes {
            put!(out, "if $reaches_{last} {{");
            self.bind(&self.plan.read_by_action(), last - 1, true, out);
            self.shift(stream, self.plan.pattern.overlapping, out);
            self.plan.write_action(out);
            out.lines("} else {");
        }
        self.shift(stream, true, out);
        out.lines(if finishes { "}\n}" } else { "}" });
    }

    /// Works out whether each attempt that waits for `step` takes the event. It changes nothing, so
    /// that a fault leaves the event out.
    fn test(&self, step: &Step<'_>, out: &mut Writer<'_>) {
        let lengths: Vec<_> =
            (0..self.positions.len()).filter(|&at| self.positions[at].number == step.number).collect();
        put!(out, "# The event and {}.", step.title());
        lengths.iter().for_each(|length| put!(out, "var $reaches_{} = false", length + 1));
        let open: Vec<_> = lengths.iter().map(|length| format!("$deadline_{length} > now")).collect();
        match step.number {
            1 if step.guard.of_event.is_empty() => out.lines("if true {"),
            // With no attempt open, the transition's guard has already held.
            1 => put!(out, "if $latest <= now or {} {{", all_of(&step.guard.of_event)),
            _ => put!(out, "if {} {{", and_all(&format!("({})", open.join(" or ")), &step.guard.of_event)),
        }
        for (&length, open) in lengths.iter().zip(&open) {
            let (open, next) = (if length == 0 { "true" } else { open }, length + 1);
            if step.guard.of_attempt.is_empty() {
                put!(out, "$reaches_{next} = {open}");
                continue;
            }
            put!(out, "if {open} {{");
            let mut read = self.plan.read_by(&step.guard.of_attempt);
            read.retain(|it| it.number <= step.number);
            self.bind(&read, length, false, out);
            put!(out, "if {} {{ $reaches_{next} = true }}\n}}", all_of(&step.guard.of_attempt));
        }
        out.lines("}");
    }

    /// Moves each attempt on by one event or ends it. Unless `others_live`, only a new one is left.
    fn shift(&self, stream: &str, others_live: bool, out: &mut Writer<'_>) {
        for length in (1..self.positions.len()).rev() {
            let before = length - 1;
            match self.positions[before].stream == stream {
                true if length == 1 => out.lines("$deadline_1 = $deadline\nif $reaches_1 { $latest = $deadline }"),
                true if others_live => {
                    put!(out, "$deadline_{length} = if $reaches_{length} {{ $deadline_{before} }} else {{ now }}");
                }
                _ => put!(out, "$deadline_{length} = now"),
            }
        }
        for age in (1..=self.depth(stream)).rev() {
            let newer = if age == 1 { self.kept(stream).value(stream) } else { self.held(stream, age - 1) };
            put!(out, "{} = {newer}", self.held(stream, age));
        }
    }
}
