//! Which contexts one output of a program has.

use std::collections::BTreeMap;

use tappet_events::Value;
use tappet_events::time::{DAY, duration_text};
use tappet_language::ir::{Machine, Node, Origin, Origins, Period, Program, Reach, StreamId};
use tappet_operators::functions::{Argument, library_function};
use tappet_trust::Placements;

/// The most windows of a `hopping` that one event may be in.
const WINDOWS_MAX: i64 = 1000;
const HOW_TO_BOUND: &str = "add `context by KEY per PERIOD`, such as `context by .user per 1h`, \
    so that machines start afresh in each period";

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// Each event is a context.
    Single,
    Periods(Period),
    Hopping {
        span: i64,
        every: i64,
    },
    /// Each event opens a context, of its key's events that are less than the span before it, after it, or both.
    Before(i64),
    After(i64),
    Around(i64),
}

/// One output, divided where contexts are formed.
pub struct Division {
    pub shape: Shape,
    /// For each node, whether it is a leading one, which takes each event by itself.
    pub is_leading: Vec<bool>,
    /// The leading streams that the rest reads, each with the fields of its key that make a context's key.
    pub taps: Vec<(StreamId, Vec<usize>)>,
    /// For a join, the side of each input that reaches only one.
    pub sides: Vec<Option<usize>>,
}

impl Shape {
    /// No context is longer.
    pub fn span(&self) -> i64 {
        match self {
            Shape::Single => 1,
            Shape::Periods(Period::Fixed(span)) | Shape::Hopping { span, .. } => *span,
            Shape::Before(span) | Shape::After(span) => *span,
            Shape::Around(span) => span.saturating_mul(2),
            // A day more than the longest, for clocks that change.
            Shape::Periods(Period::Calendar { unit, .. }) => match unit.as_str() {
                "day" => 2 * DAY,
                "week" => 8 * DAY,
                "month" => 32 * DAY,
                _ => 367 * DAY,
            },
        }
    }

    /// Opens the contexts of an event at `time`, which has just been put under its key.
    pub fn open(&self, time: i64, placements: &mut Placements) {
        match *self {
            Shape::Single => {}
            Shape::Periods(ref period) => {
                bounds(period, time).into_iter().for_each(|(start, end)| placements.window(start, end));
            }
            Shape::Hopping { span, every } => {
                let past = time.rem_euclid(every);
                for earlier in (0..=(span - 1 - past).div_euclid(every)).rev() {
                    let start = time.saturating_sub(past + earlier * every);
                    placements.window(start, start.saturating_add(span));
                }
            }
            Shape::Before(span) => placements.trigger(time.saturating_sub(span - 1), time.saturating_add(1)),
            Shape::After(span) => placements.trigger(time, time.saturating_add(span)),
            Shape::Around(span) => placements.trigger(time.saturating_sub(span - 1), time.saturating_add(span)),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Shape::Single => "each event".to_owned(),
            Shape::Periods(Period::Fixed(span)) => format!("each key and period of {}", duration_text(*span)),
            Shape::Periods(Period::Calendar { unit, zone }) => format!("each key and {unit} in {zone}"),
            Shape::Hopping { span, .. } => format!("each key and window of {}", duration_text(*span)),
            Shape::Before(span) => format!("each event and its key's {} before", duration_text(*span)),
            Shape::After(span) => format!("each event and its key's {} after", duration_text(*span)),
            Shape::Around(span) => format!("each event and its key's {} on either side", duration_text(*span)),
        }
    }
}

/// The start and end of the period that holds `time`, as the library's `start_of` and `end_of` give them.
fn bounds(period: &Period, time: i64) -> Option<(i64, i64)> {
    match period {
        Period::Fixed(length) => {
            let past = time.rem_euclid(*length);
            Some((time.saturating_sub(past), time.saturating_add(length - past)))
        }
        Period::Calendar { unit, zone } => {
            let arguments = [Argument::Value(Value::Time(time)), Argument::Text(unit), Argument::Text(zone)];
            let bound = |name| Some(library_function(name)?(&arguments).ok()?.into_value().to_word() as i64);
            bound("period_start").zip(bound("period_end"))
        }
    }
}

/// `origins` has those of each input. An error says why the output has no bounded contexts.
pub fn divide(program: &Program, origins: &[Vec<Option<Origins>>], output: StreamId) -> Result<Division, String> {
    let is_inside = program.leading_to([output]);
    let mut is_early = vec![false; program.streams.len()];
    program.inputs.iter().for_each(|input| is_early[input.stream] = true);
    let (mut is_leading, mut later) = (Vec::new(), Vec::new());
    for node in &program.nodes {
        let counts = node.products().iter().any(|&stream| is_inside[stream]);
        let is_stateless = !matches!(node, Node::Machine(machine) if !machine.is_stateless());
        let leads = counts && is_stateless && node.sources().iter().all(|&stream| is_early[stream]);
        node.products().iter().for_each(|&stream| is_early[stream] = leads);
        is_leading.push(leads);
        if let (Node::Machine(machine), true) = (node, counts && !leads) {
            later.push(machine);
        }
    }
    let stateful: Vec<&Machine> = later.iter().copied().filter(|machine| !machine.forgets_each_event()).collect();
    let shape = match (&program.context, &stateful[..]) {
        (_, []) => Shape::Single,
        (Some(context), _) => Shape::Periods(context.period.clone()),
        (None, _) => shape_of(program, origins, output, &stateful)?,
    };

    let read =
        |machine: &Machine| -> Vec<StreamId> { own_streams(machine).filter(|&stream| is_early[stream]).collect() };
    later.retain(|machine| !machine.forgets_each_event() || !read(machine).is_empty());
    let fields = if shape == Shape::Single { Vec::new() } else { common_fields(program, origins, &later) };
    let mut taps: Vec<_> = is_early[output].then(|| (output, Vec::new())).into_iter().collect();
    for (index, machine) in later.iter().enumerate() {
        taps.extend(read(machine).into_iter().map(|stream| (stream, fields.iter().map(|of| of[index]).collect())));
    }
    taps.sort();
    taps.dedup();
    let side = |of: &Vec<Option<Origins>>| match (&shape, stateful.first().map(|machine| &machine.ports[..])) {
        (Shape::Before(_) | Shape::Around(_), Some([left, right])) => {
            let [left, right] = [left, right].map(|port| of[port.stream].is_some());
            (left != right).then_some(usize::from(right))
        }
        _ => None,
    };
    Ok(Division { sides: origins.iter().map(side).collect(), shape, is_leading, taps })
}

fn own_streams(machine: &Machine) -> impl Iterator<Item = StreamId> {
    machine.ports.iter().filter(|port| !port.shared).map(|port| port.stream)
}

fn shape_of(
    program: &Program,
    origins: &[Vec<Option<Origins>>],
    output: StreamId,
    stateful: &[&Machine],
) -> Result<Shape, String> {
    let refuse = |cause: String| {
        Err(format!("{cause}, so Byzantine mode cannot tell which events a result depends on\n{HOW_TO_BOUND}"))
    };
    if let Some(free) = stateful.iter().find(|machine| machine.reach == Reach::Unknown) {
        let others = "or use only `tumbling`, `hopping`, `sliding`, `join`, `left_join` or an `overlapping` pattern";
        return refuse(format!("`{}` may remember events for any time", free.name))
            .map_err(|text| format!("{text},\n{others}"));
    }
    let first = stateful[0];
    let is_same_tumbling = |other: &&&Machine| matches!(other.reach, Reach::Tumbling(_)) && other.reach == first.reach;
    if let Some(other) = stateful[1..].iter().find(|other| !is_same_tumbling(other)) {
        return refuse(format!("`{}` and `{}` look at different spans", first.name, other.name));
    }
    for machine in stateful {
        let arriving =
            || own_streams(machine).flat_map(|stream| origins.iter().filter_map(move |of| of[stream].as_ref()));
        let keeps_time = match &machine.reach {
            Reach::Tumbling(period) => arriving().all(|known| known.event.field(0).is_in_period(period)),
            Reach::Hopping { .. } => arriving().all(|known| known.event.field(0) == Origin::input_time()),
            _ => true,
        };
        if !keeps_time {
            return refuse(format!("the events' `time` is changed before `{}`", machine.name));
        }
    }
    if !matches!(first.reach, Reach::Tumbling(_)) && is_bypassed(program, first, output) {
        return refuse(format!("some events reach the output without passing through `{}`", first.name));
    }
    Ok(match first.reach.clone() {
        Reach::Hopping { span, every } if span / every > WINDOWS_MAX => {
            return Err(format!(
                "`{}` puts each event in over {WINDOWS_MAX} contexts; make `every` longer",
                first.name
            ));
        }
        Reach::Tumbling(period) => Shape::Periods(period),
        Reach::Hopping { span, every } => Shape::Hopping { span, every },
        Reach::Back(span) => Shape::Before(span),
        Reach::Forward(span) => Shape::After(span),
        Reach::Around(span) => Shape::Around(span),
        Reach::Unknown => unreachable!("it was refused"),
    })
}

fn is_bypassed(program: &Program, machine: &Machine, output: StreamId) -> bool {
    let mut reached = vec![false; program.streams.len()];
    program.inputs.iter().for_each(|input| reached[input.stream] = true);
    for node in program.nodes.iter().filter(|node| node.name() != machine.name) {
        let is_reached = match node {
            Node::By(by) => reached[by.from],
            Node::Machine(other) => own_streams(other).any(|stream| reached[stream]),
        };
        node.products().iter().for_each(|&stream| reached[stream] = is_reached);
    }
    reached[output]
}

/// The parts of the key that all the machines share, each as its position in each machine's key.
///
/// Such a part is a function of the input event alone. Leaving one out only makes contexts larger, so what cannot be
/// shown to be shared is left out.
fn common_fields(program: &Program, origins: &[Vec<Option<Origins>>], machines: &[&Machine]) -> Vec<Vec<usize>> {
    // For each input that reaches the machine, what this field of its key is.
    let names = |machine: &Machine, field: usize| -> Option<BTreeMap<usize, u128>> {
        let reached =
            origins.iter().enumerate().filter_map(|(input, of)| Some((input, of[machine.outputs[0]].as_ref()?)));
        reached.map(|(input, known)| Some((input, known.key.field(field).name()?))).collect()
    };
    let is_declared = |names: &BTreeMap<usize, u128>| {
        let Some(context) = &program.context else { return true };
        context.keyed.iter().any(|&(input, stream)| {
            let declared = origins[input][stream].as_ref().map(|known| known.key_names(&program.streams[stream].key));
            names.contains_key(&input)
                && declared.is_some_and(|declared| declared.contains(&names.get(&input).copied()))
        })
    };
    let follow = |field: usize| {
        let (mut known, mut positions) = (names(machines[0], field)?, vec![field]);
        for machine in &machines[1..] {
            let agrees =
                |names: &BTreeMap<_, _>| names.iter().all(|(input, name)| known.get(input).is_none_or(|it| it == name));
            let candidates = (0..machine.key.fields().len()).filter_map(|field| Some((field, names(machine, field)?)));
            let (position, more) = candidates.into_iter().find(|(_, names)| agrees(names))?;
            known.extend(more);
            positions.push(position);
        }
        is_declared(&known).then_some(positions)
    };
    (0..machines[0].key.fields().len()).filter_map(follow).collect()
}
