//! Numbers: exact integers, decimal commas and grouped thousands.

use super::shown;
use crate::DecimalMark;

/// How to take `1.234` and `1,234`, which are numbers with either decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// An option, or other numbers in the file, settled it.
    Known(DecimalMark),
    /// Files of this kind tend to have this mark. A number with the other one is ambiguous.
    Usual(DecimalMark),
    /// The file gives reason to doubt both readings.
    Unsettled,
}

impl Marks {
    pub const JSON: Marks = Marks::Known(DecimalMark::Point);

    #[inline]
    fn favours_point(self) -> bool {
        matches!(self, Marks::Known(DecimalMark::Point) | Marks::Usual(DecimalMark::Point))
    }

    /// Whether a point in `text` is surely a decimal point.
    #[inline]
    fn trusts_point(self, text: &[u8]) -> bool {
        self.favours_point() || text.len() < 5 || text[text.len() - 4] != b'.'
    }
}

/// A number in the plain form `-12.5e3`, kept as its digits so that nothing is rounded.
pub struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Decimal<'a>> {
        let (negative, rest) = split_sign(text);
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => {
                let (negative, rest) = split_sign(rest);
                let (digits @ [_, ..], []) = split_digits(rest) else { return None };
                let size = digits.iter().fold(0, |sum: i64, digit| (sum * 10 + i64::from(digit - b'0')).min(1 << 40));
                if negative { -size } else { size }
            }
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Decimal { negative, whole, fraction, exponent })
    }

    /// The number times ten to the `power`, cut to an integer, and whether nothing was cut off.
    pub fn scaled(&self, power: u32) -> Option<(i64, bool)> {
        let mut places = self.whole.len() as i64 + self.exponent + i64::from(power);
        let (mut size, mut exact) = (0u64, true);
        for digit in self.whole.iter().chain(self.fraction) {
            if places > 0 {
                size = size.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
            } else {
                exact &= *digit == b'0';
            }
            places -= 1;
        }
        if size != 0 && places > 0 {
            size = size.checked_mul(10u64.checked_pow(places.try_into().ok()?)?)?;
        }
        let signed = if self.negative { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() };
        Some((signed?, exact))
    }
}

/// Up to 18 digits, which cannot overflow, with or without a minus.
#[inline]
pub fn short_int(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let size =
        digits.iter().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0')))?;
    Some(if digits.len() < text.len() { -size } else { size })
}

#[inline]
pub fn read_int(text: &[u8], marks: Marks) -> Result<i64, String> {
    short_int(text).map_or_else(|| read_spelt_int(text, marks), Ok)
}

fn read_spelt_int(text: &[u8], marks: Marks) -> Result<i64, String> {
    let marks = match marks {
        // In what is declared whole, `12,000` is grouped, and `12.000` is as likely to be as not.
        Marks::Usual(DecimalMark::Point) if text.contains(&b'.') => Marks::Unsettled,
        Marks::Usual(DecimalMark::Point) => Marks::JSON,
        _ => marks,
    };
    let respelt;
    let decimal = match Decimal::parse(text).filter(|_| marks.trusts_point(text)) {
        Some(decimal) => decimal,
        None => {
            respelt = plain(text, marks, "an int")?;
            Decimal::parse(respelt.as_bytes()).expect("a respelt number is plain")
        }
    };
    match decimal.scaled(0) {
        Some((number, true)) => Ok(number),
        Some(_) => Err(format!("expected an int, found {}; declare the field as `float`", shown(text))),
        None => Err(format!("{} does not fit in an int; declare the field as `text` or `float`", shown(text))),
    }
}

#[inline]
pub fn read_float(text: &[u8], marks: Marks) -> Result<f64, String> {
    let number: f64 = match fast_float2::parse(text) {
        Ok(number) if marks.trusts_point(text) => number,
        _ => fast_float2::parse(plain(text, marks, "a number")?).expect("a respelt number is plain"),
    };
    if number.is_infinite() && text.iter().any(u8::is_ascii_digit) {
        return Err(format!("{} is too large for a float", shown(text)));
    }
    Ok(number)
}

/// What one value says of its file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    NotANumber,
    /// It is the same number with either mark.
    Neutral,
    /// It is another number with each mark.
    Ambiguous,
    Proves(DecimalMark),
}

pub fn evidence(text: &[u8]) -> Evidence {
    if short_int(text).is_some() {
        return Evidence::Neutral;
    }
    match (respell(text, DecimalMark::Point), respell(text, DecimalMark::Comma)) {
        (None, None) => Evidence::NotANumber,
        (Some(_), None) => Evidence::Proves(DecimalMark::Point),
        (None, Some(_)) => Evidence::Proves(DecimalMark::Comma),
        (point, comma) if point == comma => Evidence::Neutral,
        _ => Evidence::Ambiguous,
    }
}

/// `text` in the plain form.
#[cold]
pub fn plain(text: &[u8], marks: Marks, wanted: &str) -> Result<String, String> {
    match (respell(text, DecimalMark::Point), respell(text, DecimalMark::Comma)) {
        (None, None) => Err(format!("expected {wanted}, found {}", shown(text))),
        (Some(only), None) | (None, Some(only)) => Ok(only),
        (Some(point), Some(comma)) => match marks {
            _ if point == comma => Ok(point),
            Marks::Known(DecimalMark::Point) => Ok(point),
            Marks::Known(DecimalMark::Comma) => Ok(comma),
            Marks::Usual(DecimalMark::Point) if point.contains('.') => Ok(point),
            Marks::Usual(DecimalMark::Comma) if comma.contains('.') => Ok(comma),
            Marks::Usual(_) | Marks::Unsettled => Err(format!(
                "{} is ambiguous: it is {point} with `--decimal point`, and {comma} with `--decimal comma`",
                shown(text)
            )),
        },
    }
}

/// The plain form of `text`, if it is a number when `mark` is its decimal mark.
fn respell(text: &[u8], mark: DecimalMark) -> Option<String> {
    let text = str::from_utf8(text).ok()?.trim();
    let negative = text
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let size = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, rest) = size.split_at(size.find([decimal, 'e', 'E']).unwrap_or(size.len()));

    let mut plain = String::from(if negative.is_some() { "-" } else { "" });
    let separator = whole.chars().find(|c| !c.is_ascii_digit());
    match separator {
        None => plain.push_str(whole),
        Some(separator) if separator == grouping || " \u{a0}\u{202f}\u{2009}'\u{2019}".contains(separator) => {
            let last = whole.matches(separator).count();
            for (index, group) in whole.split(separator).enumerate() {
                let sound = match index {
                    0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
                    // In India all groups but the last have two digits.
                    _ => group.len() == 3 || group.len() == 2 && index < last && separator == ',',
                };
                if !sound || !group.bytes().all(|byte| byte.is_ascii_digit()) || rest.contains(['e', 'E']) {
                    return None;
                }
                plain.push_str(group);
            }
        }
        Some(_) => return None,
    }
    match rest.strip_prefix(decimal) {
        Some(fraction) => plain.extend([".", fraction]),
        None => plain.push_str(rest),
    }
    Decimal::parse(plain.as_bytes()).is_some().then_some(plain)
}
