//! Each form of pattern, and random ones, give what the model gives.

use tappet::Compiler;
use tappet_seeds::Random;

use crate::form::{Form, REPEATS, Takes};
use crate::harness::{ENGINES, Item, PLAIN_PIPES, compile_with, run};
use crate::model;

const USERS: i64 = 2;

/// Sends each event a second late and from a timer, so that it comes before the pattern's own timer of that instant.
const DELAYED_PIPES: &str = "
machine Delay(item: Item) {
  var held: queue<Item>
  on item { held.push_back(item) }
  at held[0].time + 1s { if let first = held.pop_front() { emit { ..first, time: now } } }
}
let late = items | Delay()
output matches = P(late | filter(.side == 0) | by .user, late | filter(.side == 1) | by .user)
";

/// Stretches that favour one stream or kind let attempts pile up, so that the indexes come into play.
fn stream(random: &mut Random, length: i64) -> Vec<Item> {
    let (mut second, pace, values) = (-20, random.pick(&[5, 20, 60]), random.pick(&[3, 8, 20]));
    let mut favoured = Item::default();
    let item = |n| {
        if n % 40 == 0 || random.chance(3) {
            favoured = Item { side: random.below(3), kind: random.below(4), user: random.below(USERS), ..favoured };
        }
        second += if random.chance(pace) { random.pick(&[1, 1, 1, 2, 5]) } else { 0 };
        let mut lean = |to: i64, bound| if to < bound && random.chance(85) { to } else { random.below(bound) };
        let (side, kind, user) = (lean(favoured.side, 2), lean(favoured.kind, 3), lean(favoured.user, USERS));
        let v = (!random.chance(10)).then(|| random.below(values));
        let w = if random.chance(10) { random.pick(&[f64::NAN, -0.0]) } else { random.below(2 * values) as f64 / 2.0 };
        Item { second, n, side, user, kind, v, w }
    };
    (0..length).map(item).collect()
}

/// Gives the number of matches.
fn agree(form: &Form, random: &mut Random) -> usize {
    let delayed = random.chance(30);
    let program = compile_with(Compiler::new(), &form.to_string(), if delayed { DELAYED_PIPES } else { PLAIN_PIPES });
    let mut count = 0;
    for _ in 0..2 {
        let seed = random.0;
        let items = stream(random, 250);
        let end = items[items.len() - 1].second + i64::from(delayed) + random.pick(&[0, 0, 2, 100]);
        let mut seen = items.clone();
        if delayed {
            // Within one step, a machine takes its first stream's events first.
            seen.iter_mut().for_each(|item| item.second += 1);
            seen.sort_by_key(|item| (item.second, item.side));
        }
        let of_user = |user| seen.iter().copied().filter(|item| item.user == user).collect::<Vec<_>>();
        let expected: Vec<_> = (0..USERS).flat_map(|user| model::matches(form, &of_user(user), end)).collect();
        let [interpreted, compiled] = ENGINES.map(|engine| run(&program, engine, &items, Some(end)));
        let context = format!("\n{form}delayed: {delayed}, stream seed: {seed}");
        assert_eq!(interpreted.rejects, [], "{context}");
        assert_eq!(interpreted.matches, compiled.matches, "{context}");
        let mut found = compiled.matches;
        found.sort_by_key(|(_, shown)| shown.as_bytes()[2]);
        let same = found.iter().zip(&expected).take_while(|(found, expected)| found == expected).count();
        assert_eq!(found.get(same), expected.get(same), "match {same}{context}");
        count += expected.len();
    }
    count
}

fn all_agree(seed: u64, forms: impl Fn(&mut Random) -> Vec<Form>) {
    let mut random = Random(seed);
    let forms = forms(&mut random);
    let matching = forms.iter().filter(|form| agree(form, &mut random) > 0).count();
    assert!(matching * 2 > forms.len(), "only {matching} of {} patterns ever matched", forms.len());
}

#[test]
fn each_repeat_agrees_first_last_and_between() {
    all_agree(1, |random| {
        let first = REPEATS[..7].iter().flat_map(|&it| [vec![it], vec![it, Takes::One]]);
        let later = REPEATS.iter().flat_map(|&it| [vec![Takes::One, it], vec![Takes::One, it, Takes::One]]);
        first.chain(later).map(|takes| Form::with_steps(&takes, random.chance(30), random)).collect()
    });
}

#[test]
fn not_agrees_between_and_last() {
    all_agree(2, |random| {
        let shapes = [Takes::One, REPEATS[0], REPEATS[6]].into_iter().flat_map(|first| {
            let after = [vec![], vec![Takes::One], vec![Takes::Not], vec![REPEATS[7]]];
            after.map(|after| [vec![first, Takes::Not], after].concat())
        });
        shapes.map(|takes| Form::with_steps(&takes, random.chance(15), random)).collect()
    });
}

#[test]
fn strict_patterns_of_fixed_length_agree() {
    all_agree(3, |random| {
        let form = |_| {
            let exact = [Takes::One, Takes::One, REPEATS[1], REPEATS[2], REPEATS[3]];
            let mut takes: Vec<_> = (0..=random.below(3)).map(|_| random.pick(&exact)).collect();
            if takes.len() > 1 && random.chance(20) {
                takes.insert(1, Takes::Not);
            }
            Form::with_steps(&takes, true, random)
        };
        (0..25).map(form).collect()
    });
}

/// `TAPPET_PATTERN_SEEDS=2000` tries more.
#[test]
fn random_patterns_agree() {
    let count = std::env::var("TAPPET_PATTERN_SEEDS").map_or(30, |count| count.parse().unwrap());
    all_agree(4, |random| (0..count).map(|_| Form::random(random)).collect());
}
