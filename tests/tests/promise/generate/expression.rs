//! Random expressions. Each is an atom or in parentheses, so precedence never matters.

use tappet::internal::events::Type;

use super::scope::Scope;
use super::{Generator, join};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

impl Generator {
    /// A value for a place whose type is known, where `null`, `[]` and widening need no help.
    pub fn stored(&self, ty: &Type, scope: &Scope, depth: usize) -> String {
        match ty {
            Type::Optional(_) if self.random.chance(12) => "null".to_owned(),
            Type::Optional(inner) if self.random.chance(50) => self.expression(inner, scope, depth),
            Type::Float if self.random.chance(10) => self.expression(&Type::Int, scope, depth),
            Type::List(_) if self.random.chance(10) => "[]".to_owned(),
            _ => self.expression(ty, scope, depth),
        }
    }

    /// A value of exactly `ty`, with operations nested up to `depth` deep.
    pub fn expression(&self, ty: &Type, scope: &Scope, depth: usize) -> String {
        if depth == 0 || self.random.chance(25) {
            return self.veil(self.atom(ty, scope));
        }
        let depth = depth - 1;
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let general = match self.random.below(16) {
            0 => Some(format!("(if {} {{ {} }} else {{ {} }})", self.condition(scope, depth), of(ty), of(ty))),
            1 => Some(format!("({} ?? {})", of(&ty.clone().optional()), of(ty))),
            2..5 => self.element(ty.required(), scope, depth).map(|found| match ty {
                Type::Optional(_) => self.cast(ty, &found),
                _ => format!("({found} ?? {})", of(ty)),
            }),
            5 | 6 => self.call(ty, scope, depth),
            7 => {
                let (name, inner) = (self.name("x"), self.any_type().required().clone());
                let then = self.expression(ty, &scope.with(&name, &inner), depth);
                Some(format!("(if let {name} = {} {{ {then} }} else {{ {} }})", of(&inner.optional()), of(ty)))
            }
            _ => None,
        };
        general.unwrap_or_else(|| match ty {
            Type::Int => self.int(scope, depth),
            Type::Float => self.float(scope, depth),
            Type::Bool => self.truth(scope, depth),
            Type::Text => self.text(scope, depth),
            Type::Time => format!("({} {} {})", of(ty), self.random.pick(&["+", "-"]), of(&Type::Duration)),
            Type::Duration => self.duration(scope, depth),
            Type::Optional(inner) => self.cast(ty, &self.nullable(inner, scope, depth)),
            Type::Record(_) => format!("({})", self.record(ty, scope, depth)),
            Type::List(element) => self.list(ty, element, scope, depth),
            _ => self.atom(ty, scope),
        })
    }

    /// A `bool`, or a `bool?`, which does not hold when it is null.
    pub fn condition(&self, scope: &Scope, depth: usize) -> String {
        if self.random.chance(12) { self.nullable(&Type::Bool, scope, depth) } else { self.truth(scope, depth) }
    }

    /// A record of `ty`, written out. One for an event mostly leaves out `time`.
    pub fn record(&self, ty: &Type, scope: &Scope, depth: usize) -> String {
        if let Some((whole, _)) = self.random.find(&scope.readable, |(_, found)| found == ty && self.random.chance(30))
            && let Some(field) = self.random.find(ty.fields(), |_| true)
        {
            return format!("{{ ..{whole}, {}: {} }}", field.name, self.expression(&field.ty, scope, depth));
        }
        let fields = join(ty.fields(), |field| format!("{}: {}", field.name, self.expression(&field.ty, scope, depth)));
        format!("{{ {fields} }}")
    }

    fn atom(&self, ty: &Type, scope: &Scope) -> String {
        let is_scalar = ty.fields().is_empty() && ty.element().is_none();
        let named = self.random.find(&scope.readable, |(_, found)| found.required() == ty.required());
        match named.filter(|_| self.random.chance(if is_scalar { 75 } else { 92 })) {
            Some((name, found)) if found == *ty => name,
            Some((name, _)) if ty.is_optional() => self.cast(ty, &name),
            Some((name, _)) => format!("({name} ?? {})", self.literal(ty, scope)),
            None => self.literal(ty, scope),
        }
    }

    fn literal(&self, ty: &Type, scope: &Scope) -> String {
        let pick = |choices: &[&str]| self.random.pick(choices).to_owned();
        match ty {
            Type::Int if self.random.chance(4) => {
                pick(&["9223372036854775807", "(-9223372036854775807 - 1)", "4294967296"])
            }
            Type::Int => pick(&["0", "1", "1", "2", "2", "3", "4", "7", "(-1)", "(-3)", "100"]),
            Type::Float => pick(&["0.0", "(-0.0)", "0.1", "0.5", "1.0", "2.5", "(-7.25)", "1e16", "1e308"]),
            Type::Bool => pick(&["true", "false"]),
            Type::Text => pick(&[
                r#""""#,
                r#""a""#,
                r#""b""#,
                r#""é\n\"""#,
                "'fifteen bytes..'",
                "'sixteen bytes...'",
                "'a longer text, number 1'",
            ]),
            Type::Time if scope.returns.is_none() => "now".to_owned(),
            Type::Duration => pick(&["0s", "250ms", "500ms", "1s", "2s", "5s", "(-1s)", "1m"]),
            Type::Optional(_) if self.random.chance(30) => self.cast(ty, "null"),
            Type::Optional(inner) => self.cast(ty, &self.literal(inner, scope)),
            Type::Record(_) => format!("({})", self.record(ty, scope, 0)),
            Type::List(element) => format!("[{}]", join(0..self.random.between(1, 3), |_| self.atom(element, scope))),
            _ => self.zero(ty),
        }
    }

    fn int(&self, scope: &Scope, depth: usize) -> String {
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let int = || of(&Type::Int);
        let collection = self.random.find(&scope.readable, |(_, ty)| ty.element().is_some());
        match (self.random.below(20), collection) {
            (0..4, Some((name, _))) => format!("{name}.len()"),
            (4, _) => format!("{}.len()", of(&Type::Text)),
            (5, _) => format!("(-{})", int()),
            (6, _) => format!("{}({}, {})", self.random.pick(&["min", "max"]), int(), int()),
            (7, _) => format!("int({})", of(&self.random.pick(&[Type::Float, Type::Bool]))),
            (8, _) => format!("{}({})", self.random.pick(&["abs", "halve"]), int()),
            (9, _) => format!("({} // {})", of(&Type::Duration), self.divisor(&Type::Duration, "2s", scope, depth)),
            (10..14, _) => {
                let divisor =
                    self.divisor(&Type::Int, self.random.pick(&["2", "3", "(-4)", "5", "(-1)"]), scope, depth);
                format!("({} {} {divisor})", int(), self.random.pick(&["//", "%", "%"]))
            }
            _ => format!("({} {} {})", int(), self.random.pick(&["+", "+", "-", "*"]), int()),
        }
    }

    /// Mostly `usual`, so that most events get past the division.
    fn divisor(&self, ty: &Type, usual: &str, scope: &Scope, depth: usize) -> String {
        if self.random.chance(25) { self.expression(ty, scope, depth) } else { self.veil(usual.to_owned()) }
    }

    fn float(&self, scope: &Scope, depth: usize) -> String {
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let float = || of(&Type::Float);
        match self.random.below(14) {
            0 => format!("({} / {})", of(&Type::Int), self.divisor(&Type::Int, "3", scope, depth)),
            1 => format!("({} / {})", of(&Type::Duration), self.divisor(&Type::Duration, "1s", scope, depth)),
            2 => format!("float({})", of(&Type::Int)),
            3 => format!("(-{})", float()),
            4 => format!("{}({}, {})", self.random.pick(&["min", "max"]), float(), float()),
            5 => format!("abs({})", float()),
            6..9 => {
                let divisor = self.divisor(&Type::Float, self.random.pick(&["0.3", "(-2.0)"]), scope, depth);
                format!("({} {} {divisor})", float(), self.random.pick(&["/", "//", "%"]))
            }
            9 => format!("({} + {})", of(&Type::Int), float()),
            _ => format!("({} {} {})", float(), self.random.pick(&["+", "-", "*"]), float()),
        }
    }

    fn duration(&self, scope: &Scope, depth: usize) -> String {
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let span = || of(&Type::Duration);
        match self.random.below(9) {
            0 | 1 => format!("({} - {})", of(&Type::Time), of(&Type::Time)),
            2 => format!("({} * {})", span(), of(&Type::Int)),
            3 => format!("grid({} * {})", span(), of(&Type::Float)),
            4 => format!("grid({} {} 3)", span(), self.random.pick(&["/", "//"])),
            5 => format!("({} % 2s)", of(&self.random.pick(&[Type::Time, Type::Duration]))),
            6 => format!("(-{})", span()),
            _ => format!("({} {} {})", span(), self.random.pick(&["+", "-"]), span()),
        }
    }

    fn truth(&self, scope: &Scope, depth: usize) -> String {
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let collection = self.random.find(&scope.readable, |(_, ty)| ty.element().is_some());
        let set = self.random.find(&scope.writable, |(_, ty)| scope.effects && matches!(ty, Type::Set(_)));
        match (self.random.below(16), collection, set) {
            (0 | 1, Some((name, ty)), _) => format!("({} in {name})", of(ty.element().expect("a collection"))),
            (2, Some((name, _)), _) => format!("{name}.is_empty()"),
            (3, Some((name, Type::List(element) | Type::Queue(element) | Type::Set(element))), _)
                if !scope.is_dotted =>
            {
                let test = self.lambda(&element, &Type::Bool, scope, depth);
                format!("{name}.{}({test})", self.random.pick(&["any", "all"]))
            }
            (4, _, Some((name, Type::Set(element)))) => {
                format!("{name}.{}({})", self.random.pick(&["insert", "remove"]), of(&element))
            }
            (5, ..) => format!("(not {})", of(&Type::Bool)),
            (6 | 7, ..) => format!("({} {} {})", of(&Type::Bool), self.random.pick(&["and", "or"]), of(&Type::Bool)),
            (8 | 9, ..) => {
                let ty = self.any_type();
                format!("({} {} {})", of(&ty), self.random.pick(&["==", "!="]), of(&ty))
            }
            (10 | 11, ..) => format!("({} % {} != 0)", of(&Type::Int), self.random.between(2, 4)),
            _ => {
                let ty = self.key_type().required().clone();
                format!("({} {} {})", of(&ty), self.random.pick(&COMPARISONS), of(&ty))
            }
        }
    }

    fn text(&self, scope: &Scope, depth: usize) -> String {
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let hole = || self.random.find(&scope.readable, |_| true).map_or("1".to_owned(), |(name, _)| name);
        match self.random.below(6) {
            0 | 1 => format!("clip({} + {})", of(&Type::Text), of(&Type::Text)),
            2 => format!("clip(text({}))", of(&self.scalar_type())),
            3 => format!("{}({})", self.random.pick(&["upper", "trim"]), of(&Type::Text)),
            4 => format!("clip(\"{{{}}}\")", hole()),
            _ => format!("clip(\"{{{}}} and {{{}}}\")", hole(), hole()),
        }
    }

    /// An operation on values that may be null, which gives a `ty` or null.
    fn nullable(&self, ty: &Type, scope: &Scope, depth: usize) -> String {
        let maybe = |ty: &Type| self.expression(&ty.clone().optional(), scope, depth);
        let either = |ty: &Type| if self.random.chance(50) { maybe(ty) } else { self.expression(ty, scope, depth) };
        match (ty, self.random.below(4)) {
            (Type::Int | Type::Float, 0 | 1) => {
                format!("({} {} {})", maybe(ty), self.random.pick(&["+", "-", "*"]), either(ty))
            }
            (Type::Time, 0 | 1) => format!("({} + {})", maybe(ty), either(&Type::Duration)),
            (Type::Text, 0) => format!("label({}, {})", self.expression(ty, scope, depth), maybe(&Type::Float)),
            (Type::Bool, 0) => format!("({} {} {})", maybe(ty), self.random.pick(&["and", "or"]), either(ty)),
            (Type::Bool, 1) => format!("(not {})", maybe(ty)),
            (Type::Bool, _) => {
                let compared = self.scalar_type();
                format!("({} {} {})", either(&compared), self.random.pick(&COMPARISONS), maybe(&compared))
            }
            (_, 2) => format!("if {} {{ {} }} else {{ null }}", self.condition(scope, depth), either(ty)),
            _ => self.expression(ty, scope, depth),
        }
    }

    /// Looks in a collection for a `ty`. The result may be null.
    fn element(&self, ty: &Type, scope: &Scope, depth: usize) -> Option<String> {
        let holds = |(_, found): &(String, Type)| match found.required() {
            Type::Map(keys, values) => keys.required() == ty || values.required() == ty,
            other => other.element().is_some_and(|element| element.required() == ty),
        };
        let takes = scope.effects && self.random.chance(30);
        let (name, found) = match takes {
            true => self.random.find(&scope.writable, |entry| holds(entry) && !entry.1.is_optional())?,
            false => self.random.find(&scope.readable, holds)?,
        };
        let of = |ty: &Type| self.expression(ty, scope, depth);
        let method = match (found.required(), self.random.below(5)) {
            (Type::Map(keys, values), choice) if values.required() == ty => match choice {
                _ if takes => format!(".remove({})", of(keys)),
                0 => format!(".get({})", of(keys)),
                _ => format!("[{}]", of(keys)),
            },
            (Type::Map(keys, _) | Type::Set(keys), 0..3) => {
                format!(".{}({})", self.random.pick(&["key_after", "key_before"]), of(keys))
            }
            (Type::Map(..) | Type::Set(_), _) => self.random.pick(&[".first_key()", ".last_key()"]).to_owned(),
            (_, 0) if takes => format!(".remove({})", self.position(scope, depth)),
            _ if takes => self.random.pick(&[".pop_front()", ".pop_back()", ".pop()"]).to_owned(),
            (_, 0 | 1) => format!("[{}]", self.position(scope, depth)),
            (_, 2) if ty.is_key() => self.random.pick(&[".min()", ".max()"]).to_owned(),
            _ => self.random.pick(&[".front()", ".back()"]).to_owned(),
        };
        Some(if takes { name } else { self.veil(name) } + &method)
    }

    pub fn position(&self, scope: &Scope, depth: usize) -> String {
        self.divisor(&Type::Int, self.random.pick(&["0", "0", "1", "2"]), scope, depth)
    }

    fn list(&self, ty: &Type, element: &Type, scope: &Scope, depth: usize) -> String {
        let Some((name, found)) = self.random.find(&scope.readable, |(_, found)| found.element().is_some()) else {
            return self.literal(ty, scope);
        };
        let from = found.element().expect("a collection");
        match (&found, self.random.below(5)) {
            (Type::Map(_, values), _) if **values == *element => format!("{name}.values()"),
            (Type::Map(..), _) if from == element => format!("{name}.keys()"),
            (Type::Map(..), _) => self.literal(ty, scope),
            (_, 0) if from == element && element.is_key() => format!("{name}.sorted()"),
            (_, 1) if from == element => format!("{name}.reversed()"),
            _ if scope.is_dotted => format!("[{}]", self.expression(element, scope, depth)),
            (_, 2) if from == element => format!("{name}.filter({})", self.lambda(from, &Type::Bool, scope, depth)),
            (_, 3) if from == element => {
                format!("{name}.sorted_by({})", self.lambda(from, &self.key_type(), scope, depth))
            }
            _ => format!("{name}.map({})", self.lambda(from, element, scope, depth)),
        }
    }

    pub fn lambda(&self, parameter: &Type, result: &Type, scope: &Scope, depth: usize) -> String {
        let name = self.name("x");
        format!("({name}) => {}", self.expression(result, &scope.pure().with(&name, parameter), depth))
    }

    /// Calls one of the program's functions that gives `ty`, if its `var` arguments can be found.
    pub fn call(&self, ty: &Type, scope: &Scope, depth: usize) -> Option<String> {
        let function = self.random.find(&self.functions, |function| function.result == *ty)?;
        let arguments = function.parameters.iter().map(|(ty, is_var)| match is_var {
            true => self.random.find(&scope.writable, |(_, found)| scope.effects && found == ty).map(|(name, _)| name),
            false => Some(self.stored(ty, scope, depth)),
        });
        Some(format!("{}({})", function.name, arguments.collect::<Option<Vec<_>>>()?.join(", ")))
    }
}
