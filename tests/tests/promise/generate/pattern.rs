//! Random patterns.

use std::sync::Arc;

use tappet::internal::events::Type;

use super::pipe::Stream;
use super::scope::Scope;
use super::{Generator, braces, join};

impl Generator {
    /// Declares a pattern over `streams`, which have one key, and gives its matches.
    pub fn pattern(&self, streams: &[Stream]) -> Stream {
        let mut scope = Scope::default();
        let mut body = String::new();
        let mut seen = Vec::new();
        let mut follows_not = false;
        let steps = self.random.between(2, 4);
        for step in 0..steps {
            let port = self.random.below(streams.len());
            let event = &streams[port].event;
            let guard = match self.random.chance(70) {
                true => format!(" if {}", self.condition(&scope.with(&format!("in{port}"), event), 1)),
                false => String::new(),
            };
            follows_not = step > 0 && !follows_not && self.random.chance(20);
            if follows_not {
                body += &format!("not in{port}{guard}\n");
                continue;
            }
            let name = self.name("step");
            let repeat =
                self.random.pick(&["", "", "", "", "+", "{2}", "{2,}", "{1,3}", if step > 0 { "?" } else { "" }]);
            body += &format!("{name}: in{port}{repeat}{guard}\n");
            scope.bind(
                &name,
                &if repeat.is_empty() { event.clone() } else { Type::List(Arc::new(event.clone())) },
                false,
            );
            seen.push(name);
        }
        let event = self.event_type();
        let fields = join(&event.fields()[1..], |field| match &*field.name {
            "s" => format!("s: \"{}\"", join(&seen, |name| format!("{{{name}}}"))),
            name => format!("{name}: {}", self.expression(&field.ty, &scope, 1)),
        });
        body += &format!("emit {{ {fields} }}\n");

        let ports = join(streams.iter().enumerate(), |(index, stream)| {
            format!("in{index}: {}", self.event_name(&stream.event))
        });
        let (name, mode) = (self.name("Pattern"), self.random.pick(&["", "", " strict", " overlapping"]));
        self.declare(format!(
            "pattern {name}({ports}) within {}{mode} {}",
            self.random.pick(&["2s", "10s"]),
            braces(&body)
        ));
        Stream {
            text: format!("{name}({})", join(streams, |stream| stream.text.clone())),
            event,
            key: streams[0].key.clone(),
        }
    }
}
