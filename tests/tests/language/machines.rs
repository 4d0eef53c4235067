use crate::passes;

#[test]
fn a_passing_state_reads_the_event_that_led_to_it() {
    passes(
        "machine Halve(n: { value: int }) {
           var left = 0
           state Wait { on n -> Count { left = n.value } }
           state Count { when left > 1 { left //= 2; emit { n.value, left } }  always -> Finish }
           state Finish { always -> done { emit { n.value, left: null } } }
         }
         input numbers: { time: time, value: int, unused: text? }
         output steps = numbers | Halve()
         test \"each step knows the event\" {
           send numbers { value: 4 }
           expect steps { value: 4, left: 2 }  expect steps { left: 1 }  expect steps { value: 4, left: null }
           expect nothing
         }",
    );
}

#[test]
fn a_template_keeps_a_summary_of_each_stream() {
    passes(
        "machine Compare(bids: stream, asks: stream, of_bids: summary, of_asks: summary) {
           var bought = of_bids
           var sold = of_asks
           on bids { bought.add(bids) }
           on asks { sold.add(asks); emit { gap: sold.value() - bought.value() } }
         }
         input bids: { time: time, bid: int }
         input asks: { time: time, ask: float }
         output gaps = Compare(bids, asks, max(.bid), min(.ask))
         test \"gap\" { send bids { bid: 3 }  send bids { bid: 5 }  send asks { ask: 7.5 }  expect gaps { gap: 2.5 } }",
    );
}

#[test]
fn a_summary_is_dropped_from_through_a_function() {
    passes(
        "fn step(var n: int) -> bool { n += 1; n > 2 }
         machine LastTwo(sample: { value: int }) {
           let fresh = { total: sum(.value) }
           var totals = fresh
           var seen = 0
           on sample if sample.value == 0 { totals = fresh; seen = 0 }
           on sample { totals.add(sample); if step(seen) { totals.drop_oldest() }; emit totals.value() }
         }
         input samples: { time: time, value: int }
         output sums = samples | LastTwo()
         test \"two\" {
           send samples { value: 1 }  send samples { value: 2 }  send samples { value: 4 }
           expect sums { total: 1 }  expect sums { total: 3 }  expect sums { total: 6 }
           send samples { value: 0 }  send samples { value: 8 }  expect sums { total: 8 }
         }",
    );
}

#[test]
fn a_named_summary_serves_streams_of_different_types() {
    passes(
        "let totals = { n: count(), total: sum(.value) }
         input ints: { time: time, value: int }
         output whole = ints | running(totals)
         output halves = ints | map({ value: .value / 2 }) | recent(1, { ..totals, most: max(.value) })
         test \"both\" {
           send ints { value: 1 }  send ints { value: 3 }
           expect whole { n: 1 }  expect whole { n: 2, total: 4 }
           expect halves { total: 0.5 }  expect halves { n: 1, total: 1.5, most: 1.5 }
         }",
    );
}

#[test]
fn outputs_shared_streams_and_operators() {
    passes(
        "event Limit { limit: int }
         event Reading { time: time, sensor: text, value: int = 1 }
         machine Split(reading: Reading, shared rule: Limit) -> (high: { sensor: text, over: int }, low: Reading) {
           shared var limit = 10
           shared on rule { limit = rule.limit }
           on reading if reading.value > limit -> done { emit high { key.sensor, over: reading.value - limit } }
           on reading -> done { emit low reading }
         }
         operator scaled(s: stream, amount: fn, factor: int = 2) = s | map({ ..., value: amount(.) * factor })
         input rules: Limit
         input readings: Reading
         output both = merge(split.high | map({ value: .over / 2 }), split.low | map({ .value }))
         let split = Split(readings | scaled(.value) | by .sensor, rules)
         test \"the limit changes\" {
           send readings { sensor: \"a\" }  expect both { value: 2.0 }
           send rules { limit: 1 }  send readings { sensor: \"b\" }  expect both { value: 0.5 }
         }",
    );
}

#[test]
fn a_function_can_emit_and_an_action_can_return() {
    passes(
        "fn alert(level: int) { emit { level } }
         machine Alerts(e: { level: int }) {
           state Calm { on e -> Raised { if e.level == 0 { return }; alert(e.level) } }
           state Raised { after 1s -> done { alert(-1) } }
         }
         input events: { time: time, level: int }
         output alerts = events | Alerts()
         test \"return still moves\" {
           send events { time: \"2024-05-01T00:00:00Z\", level: 0 }  expect nothing
           wait 1s  expect alerts { time: \"2024-05-01T00:00:01Z\", level: -1 }
           send events { level: 2 }  expect alerts { level: 2 }
         }",
    );
}
