//! Names and texts as a program must write them.

use std::path::Path;

/// The language allows 256, which leaves room for a prefix or a number.
const NAME_BYTES_MAX: usize = 200;

const RESERVED: [&str; 9] = ["if", "else", "and", "or", "not", "in", "true", "false", "null"];

/// Words that can name a field, but that would read badly or not at all as an input.
const TAKEN: [&str; 22] = [
    "event", "input", "output", "let", "param", "fn", "extern", "machine", "pattern", "operator", "use", "context",
    "test", "stdin", "by", "now", "key", "end", "var", "time", "nothing", "stream",
];

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !RESERVED.contains(&name)
        && name.len() <= NAME_BYTES_MAX
}

pub fn can_name_input(name: &str) -> bool {
    is_name(name) && name.starts_with(|c: char| c.is_ascii_lowercase()) && !TAKEN.contains(&name)
}

/// `Order ID` and `orderId` are `order_id`.
pub fn snake_case(text: &str) -> String {
    let (mut name, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        let starts_word = !previous.is_alphanumeric() || previous.is_lowercase() && c.is_uppercase();
        if c.is_alphanumeric() {
            name.extend((starts_word && !name.is_empty()).then_some('_'));
            name.extend(c.to_lowercase().filter(|c| c.is_alphanumeric()));
        }
        previous = c;
    }
    name.truncate(name.floor_char_boundary(NAME_BYTES_MAX));
    name
}

/// A name for the field at the end of `path` that is not `taken`, with as little of the path as will do.
pub fn field_name(path: &[String], taken: &dyn Fn(&str) -> bool) -> String {
    let mut name = String::new();
    for start in (0..path.len()).rev() {
        name = match &path[start..] {
            [only] if is_name(only) && !only.starts_with(char::is_uppercase) => only.clone(),
            steps => snake_case(&steps.join(" ")),
        };
        if is_name(&name) && !taken(&name) {
            return name;
        }
    }
    let stem = if is_name(&name) { name } else { format!("field_{name}").trim_end_matches('_').to_owned() };
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    [stem.clone()].into_iter().chain(numbered).find(|name| !taken(name)).expect("the numbers do not end")
}

pub fn input_name(file: &str) -> String {
    let file = Path::new(file).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let name = snake_case(file.split('.').next().unwrap_or_default());
    if can_name_input(&name) { name } else { "events".to_owned() }
}

/// `btc_trades` holds `BtcTrade`s.
pub fn event_name(input: &str) -> String {
    let singular = match input.strip_suffix('s') {
        Some(stem) if stem.len() > 3 && stem.ends_with("ie") => format!("{}y", &stem[..stem.len() - 2]),
        Some(stem) if stem.len() > 2 && !stem.ends_with(['s', 'u', 'i']) => stem.to_owned(),
        _ => input.to_owned(),
    };
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    singular.split('_').map(capitalised).collect::<Vec<String>>().concat()
}

/// `text` as a literal of the language.
pub fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '{' | '}' => literal.extend(['\\', c]),
            _ => literal.push_str(&crate::printable(c.encode_utf8(&mut [0; 4]))),
        }
    }
    literal + "\""
}
