//! Reads JSON objects into rows.
//!
//! Most records have the same names in the same order as the one before. So the bytes from one value
//! to the next, `,"price":`, are remembered with what followed them, and one comparison passes them.

use super::builder::{Builder, State};
use super::convert;
use super::flaw::{Flaw, Outcome, nearest};
use super::plan::{Kind, Plan};
use crate::json::{Scanner, Token, Tree, fold};
use crate::values::{Marks, number};

/// The most lead-ins remembered for one object, and the longest.
const LEADS_MAX: usize = 256;
const LEAD_BYTES_MAX: usize = 128;

/// The place before an object's first member, where a lead has no comma.
const OPENING: usize = 0;
/// The place after a lead that is not remembered.
const UNKNOWN: usize = 1;

pub struct ObjectReader {
    /// The outermost object comes first.
    nodes: Vec<Node>,
    scratch: Vec<u8>,
    /// Names just met that differ from a slot's only in case or punctuation.
    pub lookalikes: Vec<(usize, String)>,
}

/// An object or array that holds something wanted.
struct Node {
    members: Vec<Member>,
    /// The first two are [`OPENING`] and [`UNKNOWN`], which match nothing.
    leads: Vec<Lead>,
}

#[derive(Default)]
struct Member {
    name: String,
    index: Option<usize>,
    slots: Vec<usize>,
    node: Option<usize>,
}

/// What comes between the end of one value and the start of the next.
struct Lead {
    bytes: Box<[u8]>,
    action: Action,
    /// The lead that followed this one last time.
    next: usize,
}

#[derive(Clone, Copy)]
enum Action {
    Skip,
    Fill(u32, Kind),
    /// The member fills several slots, or has members that do.
    Share(u32),
}

impl Node {
    fn new() -> Node {
        let nothing = || Lead { bytes: Box::new([]), action: Action::Skip, next: UNKNOWN };
        Node { members: Vec::new(), leads: vec![nothing(), nothing()] }
    }
}

/// `starts_with`, without a call for the usual lengths. Nothing starts with no bytes.
#[inline(always)]
fn leads_into(lead: &[u8], text: &[u8]) -> bool {
    let Some(text) = text.get(..lead.len()) else { return false };
    match lead.len() {
        8..=16 => lead.first_chunk::<8>() == text.first_chunk() && lead.last_chunk::<8>() == text.last_chunk(),
        4..8 => lead.first_chunk::<4>() == text.first_chunk() && lead.last_chunk::<4>() == text.last_chunk(),
        0 => false,
        _ => lead == text,
    }
}

impl ObjectReader {
    pub fn new(plan: &Plan) -> ObjectReader {
        let mut reader = ObjectReader { nodes: vec![Node::new()], scratch: Vec::new(), lookalikes: Vec::new() };
        for (index, slot) in plan.slots.iter().enumerate() {
            reader.member(&slot.path.0).slots.push(index);
            // Flattened JSON has the dots in its names.
            let flat = std::slice::from_ref(&slot.column);
            if slot.path.0 != flat && slot.kind != Kind::Record {
                reader.member(flat).slots.push(index);
            }
        }
        reader
    }

    fn member(&mut self, path: &[String]) -> &mut Member {
        let (name, parents) = path.split_last().expect("a path has a step");
        let node = if parents.is_empty() { 0 } else { self.child(parents) };
        let members = &mut self.nodes[node].members;
        match members.iter().position(|member| member.name == *name) {
            Some(known) => &mut members[known],
            None => members.push_mut(Member { name: name.clone(), index: name.parse().ok(), ..Member::default() }),
        }
    }

    fn child(&mut self, path: &[String]) -> usize {
        if let Some(node) = self.member(path).node {
            return node;
        }
        let node = self.nodes.len();
        self.nodes.push(Node::new());
        *self.member(path).node.insert(node)
    }

    /// Adds `record` to the builder's rows.
    #[inline]
    pub fn read(&mut self, record: &[u8], nesting_max: usize, builder: &mut Builder) -> Outcome {
        let mut scanner = Scanner::new(record, nesting_max);
        builder.begin();
        let read = if scanner.peek() == b'{' { self.object(0, &mut scanner, builder) } else { Err(not_an_object()) };
        let read = match read {
            Ok(()) if scanner.at < record.len() => scanner.end().map_err(Into::into),
            read => read,
        };
        builder.end(read).map_err(|flaw| explain(flaw, record, nesting_max, &builder.plan))
    }

    #[inline(always)]
    fn object(&mut self, node: usize, scanner: &mut Scanner<'_>, builder: &mut Builder) -> Outcome {
        scanner.enter()?;
        let mut last = OPENING;
        loop {
            if scanner.next_byte() == b'}' {
                scanner.leave();
                return Ok(());
            }
            let leads = &self.nodes[node].leads;
            let guess = leads[last].next;
            let action = if leads_into(&leads[guess].bytes, scanner.rest()) {
                scanner.at += leads[guess].bytes.len();
                last = guess;
                leads[guess].action
            } else {
                match self.learn(node, &mut last, scanner, &builder.plan)? {
                    Some(action) => action,
                    None => return Ok(()),
                }
            };
            match action {
                Action::Skip => scanner.skip_value()?,
                Action::Fill(slot, kind) => self.fill(slot as usize, kind, scanner, builder)?,
                Action::Share(member) => self.share(node, member as usize, scanner, builder)?,
            }
        }
    }

    /// Passes the next member's name the slow way, and remembers it. `None` at the object's end.
    #[inline(never)]
    fn learn(
        &mut self,
        node: usize,
        last: &mut usize,
        scanner: &mut Scanner<'_>,
        plan: &Plan,
    ) -> Outcome<Option<Action>> {
        let start = scanner.at;
        if !scanner.next_member(*last == OPENING)? {
            return Ok(None);
        }
        let name = scanner.string(&mut self.scratch)?;
        scanner.colon()?;
        scanner.peek();
        let bytes = &scanner.bytes[start..scanner.at];
        let Node { members, leads } = &mut self.nodes[node];
        let action = match members.iter().position(|member| member.name.as_bytes() == name) {
            None => Action::Skip,
            Some(member) => match (&members[member].slots[..], members[member].node) {
                ([slot], None) => Action::Fill(*slot as u32, plan.slots[*slot].kind),
                _ => Action::Share(member as u32),
            },
        };
        let known = leads.iter().position(|lead| lead.bytes.len() == bytes.len() && leads_into(&lead.bytes, bytes));
        let lead = match known {
            Some(lead) => lead,
            None if leads.len() < LEADS_MAX && bytes.len() <= LEAD_BYTES_MAX => {
                if let Action::Skip = action {
                    let name = String::from_utf8_lossy(name);
                    let folded = fold(&name);
                    let alike = members.iter().filter(|member| fold(&member.name) == folded);
                    self.lookalikes.extend(alike.flat_map(|it| &it.slots).map(|slot| (*slot, name.to_string())));
                }
                leads.push(Lead { bytes: bytes.into(), action, next: UNKNOWN });
                leads.len() - 1
            }
            None => UNKNOWN,
        };
        leads[*last].next = lead;
        *last = lead;
        Ok(Some(action))
    }

    #[inline(always)]
    fn fill(&mut self, slot: usize, kind: Kind, scanner: &mut Scanner<'_>, builder: &mut Builder) -> Outcome {
        match (kind, scanner.next_byte()) {
            (Kind::Text, b'"') => return builder.put_text(slot, scanner.string(&mut self.scratch)?),
            (Kind::Int, _) => {
                if let Some(number) = scanner.short_int() {
                    return builder.put(slot, [number as u64]);
                }
            }
            (Kind::Float, b'-' | b'0'..=b'9') => {
                let number = number::read_float(scanner.number()?, Marks::JSON);
                return builder.put(slot, [number.map_err(|cause| builder.invalid(slot, cause))?.to_bits()]);
            }
            (Kind::Time, b'"') => {
                let text = &scanner.rest()[1..];
                if let Some((time, length)) = builder.clocks[slot].rfc_3339(text)
                    && text.get(length) == Some(&b'"')
                {
                    scanner.at += length + 2;
                    return builder.put(slot, [time as u64]);
                }
            }
            _ => {}
        }
        self.fill_slowly(slot, kind, scanner, builder)
    }

    #[inline(never)]
    fn fill_slowly(&mut self, slot: usize, kind: Kind, scanner: &mut Scanner<'_>, builder: &mut Builder) -> Outcome {
        let token = match (kind, scanner.peek()) {
            (Kind::Collection, _) => return builder.put_tree(slot, &Tree::read(scanner)?),
            (Kind::Record, b'{') => {
                scanner.skip_value()?;
                return builder.put(slot, []);
            }
            (_, b'{') => return Err(builder.invalid(slot, convert::mismatch(kind, "an object"))),
            (_, b'[') => return Err(builder.invalid(slot, convert::mismatch(kind, "an array"))),
            (_, b'"') => Token::Text(scanner.string(&mut self.scratch)?),
            _ => scanner.bare()?,
        };
        builder.put_token(slot, token)
    }

    #[inline(never)]
    fn share(&mut self, node: usize, member: usize, scanner: &mut Scanner<'_>, builder: &mut Builder) -> Outcome {
        let (opening, start) = (scanner.peek(), scanner.at);
        for index in 0..self.nodes[node].members[member].slots.len() {
            let slot = self.nodes[node].members[member].slots[index];
            scanner.at = start;
            match builder.plan.slots[slot].kind {
                Kind::Record if opening == b'{' => builder.put(slot, [])?,
                kind => self.fill(slot, kind, scanner, builder)?,
            }
        }
        match (self.nodes[node].members[member].node, opening) {
            (Some(inner), b'{') => {
                scanner.at = start;
                self.object(inner, scanner, builder)
            }
            (Some(inner), b'[') => {
                scanner.at = start;
                self.array(inner, scanner, builder)
            }
            _ if scanner.at == start => Ok(scanner.skip_value()?),
            _ => Ok(()),
        }
    }

    fn array(&mut self, node: usize, scanner: &mut Scanner<'_>, builder: &mut Builder) -> Outcome {
        scanner.enter()?;
        let mut index = 0;
        while scanner.next_element(index == 0)? {
            match self.nodes[node].members.iter().position(|member| member.index == Some(index)) {
                Some(member) => self.share(node, member, scanner, builder)?,
                None => scanner.skip_value()?,
            }
            index += 1;
        }
        Ok(())
    }

    /// The lookalikes whose slot the record just read did not have.
    pub fn take_lookalikes(&mut self, builder: &Builder) -> Vec<(usize, String)> {
        self.lookalikes.drain(..).filter(|(slot, _)| builder.state(*slot) == State::Missing).collect()
    }
}

/// The value of `record`'s member `stream`.
#[inline]
pub fn stream_of<'a>(record: &'a [u8], nesting_max: usize, scratch: &'a mut Vec<u8>) -> Outcome<&'a [u8]> {
    let mut scanner = Scanner::new(record, nesting_max);
    if scanner.peek() != b'{' {
        return Err(not_an_object());
    }
    scanner.enter()?;
    let mut first = true;
    while scanner.next_member(first)? {
        let is_stream = scanner.string(scratch)? == b"stream";
        scanner.colon()?;
        if is_stream && scanner.peek() == b'"' {
            return Ok(scanner.string(scratch)?);
        }
        scanner.skip_value()?;
        first = false;
    }
    Ok(b"")
}

fn not_an_object() -> Box<Flaw> {
    Flaw::malformed("expected a JSON object")
}

/// `flaw`, unless the record is not even JSON.
#[cold]
pub fn syntax_first(flaw: Box<Flaw>, record: &[u8], nesting_max: usize) -> Box<Flaw> {
    if matches!(*flaw, Flaw::Syntax(_) | Flaw::Malformed(_)) {
        return flaw;
    }
    let mut scanner = Scanner::new(record, nesting_max);
    scanner.skip_value().and_then(|()| scanner.end()).map_or_else(Into::into, |()| flaw)
}

/// Adds to a missing field the name that the record may have for it.
#[cold]
fn explain(flaw: Box<Flaw>, record: &[u8], nesting_max: usize, plan: &Plan) -> Box<Flaw> {
    let Flaw::Missing { slot } = *flaw else { return syntax_first(flaw, record, nesting_max) };
    let slot = &plan.slots[slot];
    let (wanted, parents) = slot.path.0.split_last().expect("a path has a step");
    let tree = Tree::read(&mut Scanner::new(record, nesting_max)).unwrap_or_default();
    let is_free = |name: &&str| plan.slots.iter().all(|slot| slot.path.0.last().is_none_or(|step| step != name));
    let names = tree.at(parents).map_or(&[][..], Tree::members).iter().map(|(name, _)| name.as_str());
    match nearest(wanted, names.filter(is_free)) {
        Some(name) if !slot.name.contains('.') => {
            let path = crate::values::shown(crate::json::Path(parents.to_vec()).child(name).to_string().as_bytes());
            Flaw::invalid(&slot.name, format!("it is missing; did you mean `from {path}`?"))
        }
        _ => flaw,
    }
}
