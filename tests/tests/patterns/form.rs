//! A pattern as data, which can be drawn at random, written as text, and handed to the model.

use std::fmt;

use tappet_seeds::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Not,
    One,
    Repeat(i64, Option<i64>),
}

#[derive(Clone, Copy, Debug)]
pub enum Field {
    Kind,
    /// May be null.
    V,
    /// A float, which may be NaN.
    W,
}

/// A number or null. A step is given by its index.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Number(i64),
    Event(Field),
    First(usize, Field),
    Last(usize, Field),
    Length(usize),
    /// The seconds since the step's first event, through a function that reads the clock.
    Age(usize),
}

#[derive(Clone, Debug)]
pub enum Test {
    Compare(Operand, &'static str, Operand),
    IsEmpty(usize),
    Either(Box<Test>, Box<Test>),
}

/// How much of a step the `emit` shows, which decides how much the machine keeps.
#[derive(Clone, Copy, Debug)]
pub enum Shown {
    Nothing,
    Ends,
    All,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub side: i64,
    pub takes: Takes,
    pub guard: Vec<Test>,
    pub shown: Shown,
}

#[derive(Clone, Debug)]
pub struct Form {
    pub within: i64,
    pub strict: bool,
    pub overlapping: bool,
    pub steps: Vec<Step>,
}

pub const REPEATS: [Takes; 10] = [
    Takes::Repeat(1, None),
    Takes::Repeat(1, Some(1)),
    Takes::Repeat(2, Some(2)),
    Takes::Repeat(3, Some(3)),
    Takes::Repeat(2, None),
    Takes::Repeat(1, Some(2)),
    Takes::Repeat(2, Some(4)),
    // Only these cannot come first.
    Takes::Repeat(0, Some(1)),
    Takes::Repeat(0, Some(2)),
    Takes::Repeat(0, None),
];

impl Form {
    pub fn random(random: &mut Random) -> Form {
        let mut takes = vec![if random.chance(50) { Takes::One } else { random.pick(&REPEATS[..7]) }];
        for _ in 0..random.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4]) {
            let repeat = random.pick(&REPEATS);
            takes.push(random.pick(&[Takes::One, Takes::One, Takes::Not, repeat, repeat]));
        }
        Form::with_steps(&takes, random.chance(25), random)
    }

    /// Draws all but how many events each step takes.
    pub fn with_steps(takes: &[Takes], strict: bool, random: &mut Random) -> Form {
        let (sides, correlated) = (if random.chance(if strict { 70 } else { 40 }) { 1 } else { 2 }, random.chance(65));
        let mut step = |index: usize| {
            let is_list = matches!(takes[index], Takes::Repeat(..));
            let visible: Vec<_> = (0..index + usize::from(is_list)).filter(|&it| takes[it] != Takes::Not).collect();
            let mut guard = Vec::new();
            if random.chance(70) {
                let operator = if takes[index] == Takes::Not { "==" } else { random.pick(&["==", "!=", "!=", "<="]) };
                guard.push(Test::Compare(Operand::Event(Field::Kind), operator, Operand::Number(random.below(3))));
            }
            for _ in 0..if correlated && !visible.is_empty() { random.pick(&[0, 1, 1, 1, 2]) } else { 0 } {
                let read = random.pick(&visible);
                let test = correlation(read, takes[read] != Takes::One, read == index, random);
                guard.insert(random.below(guard.len() as i64 + 1) as usize, test);
            }
            let shown = random.pick(&[Shown::All, Shown::All, Shown::Ends, Shown::Ends, Shown::Nothing]);
            Step { side: random.below(sides), takes: takes[index], guard, shown }
        };
        let steps = (0..takes.len()).map(&mut step).collect();
        Form { within: random.pick(&[1, 3, 6, 15, 40]), strict, overlapping: random.chance(30), steps }
    }

    fn operand(&self, operand: Operand, stream: &str) -> String {
        let name = |field| format!("{field:?}").to_lowercase();
        let event = |step: usize, of_list: &str| match self.steps[step].takes {
            Takes::One => format!("s{step}"),
            _ => format!("s{step}{of_list}"),
        };
        match operand {
            Operand::Number(number) => number.to_string(),
            Operand::Event(field) => format!("{stream}.{}", name(field)),
            Operand::First(step, field) => format!("{}.{}", event(step, "[0]"), name(field)),
            Operand::Last(step, field) => format!("{}.{}", event(step, ".last()"), name(field)),
            Operand::Length(step) => format!("s{step}.len()"),
            Operand::Age(step) => format!("age({}.time)", event(step, ".first()")),
        }
    }

    fn test(&self, test: &Test, stream: &str) -> String {
        match test {
            Test::Compare(left, operator, right) => {
                format!("{} {operator} {}", self.operand(*left, stream), self.operand(*right, stream))
            }
            Test::IsEmpty(step) => format!("s{step}.is_empty()"),
            Test::Either(left, right) => format!("({} or {})", self.test(left, stream), self.test(right, stream)),
        }
    }
}

/// A test that reads the step `read`.
fn correlation(read: usize, is_list: bool, is_own: bool, random: &mut Random) -> Test {
    let field = random.pick(&[Field::V, Field::V, Field::W, Field::Kind]);
    let mut earlier = random.pick(&[Operand::First(read, field), Operand::Last(read, field)]);
    if random.chance(20) {
        earlier = if is_list && random.chance(70) { Operand::Length(read) } else { Operand::Age(read) };
    }
    let other = match random.below(10) {
        0 => Operand::Number(random.below(4)),
        1 => Operand::Event(random.pick(&[Field::V, Field::W])),
        _ => Operand::Event(field),
    };
    let operator = random.pick(&["==", "==", "!=", "<", "<=", ">", ">="]);
    let (left, right) = if random.chance(50) { (earlier, other) } else { (other, earlier) };
    let test = Test::Compare(left, operator, right);
    match () {
        () if is_list && random.chance(if is_own { 85 } else { 15 }) => {
            Test::Either(Test::IsEmpty(read).into(), test.into())
        }
        () if random.chance(10) => Test::Either(test.into(), correlation(read, is_list, false, random).into()),
        () => test,
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [strict, overlapping] = [(self.strict, "strict "), (self.overlapping, "overlapping ")]
            .map(|(is_set, word)| if is_set { word } else { "" });
        writeln!(f, "pattern P(a: Item, b: Item) within {}s {strict}{overlapping}{{", self.within)?;
        let mut shown = vec!["[key.user]".to_owned()];
        for (index, step) in self.steps.iter().enumerate() {
            let stream = ["a", "b"][step.side as usize];
            match step.takes {
                Takes::Not => write!(f, "  not {stream}")?,
                Takes::One => write!(f, "  s{index}: {stream}")?,
                Takes::Repeat(0, Some(1)) => write!(f, "  s{index}: {stream}?")?,
                Takes::Repeat(1, None) => write!(f, "  s{index}: {stream}+")?,
                Takes::Repeat(least, None) => write!(f, "  s{index}: {stream}{{{least},}}")?,
                Takes::Repeat(least, Some(most)) if least == most => write!(f, "  s{index}: {stream}{{{least}}}")?,
                Takes::Repeat(least, Some(most)) => write!(f, "  s{index}: {stream}{{{least},{most}}}")?,
            }
            let tests: Vec<_> = step.guard.iter().map(|test| self.test(test, stream)).collect();
            writeln!(f, "{}{}", if tests.is_empty() { "" } else { " if " }, tests.join(" and "))?;
            shown.extend(match (step.takes, step.shown) {
                (Takes::Not, _) | (_, Shown::Nothing) => None,
                (Takes::One, Shown::Ends) => Some(format!("[1, s{index}.n, s{index}.n]")),
                (Takes::One, Shown::All) => Some(format!("[s{index}].map(.n)")),
                (_, Shown::Ends) => Some(format!("[s{index}.len(), s{index}[0].n ?? -1, s{index}.last().n ?? -1]")),
                (_, Shown::All) => Some(format!("s{index}.map(.n)")),
            });
        }
        writeln!(f, "  emit {{ shown: [{}] }}\n}}", shown.join(", "))?;
        writeln!(f, "fn age(since: time?) -> int? {{ (now - since) // 1s }}")
    }
}
