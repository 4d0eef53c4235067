//! Fills one input's rows, a record at a time, in whatever order its fields come.

use std::sync::Arc;

use tappet_events::{Rows, Value, text};

use super::convert;
use super::flaw::{Flaw, Outcome};
use super::plan::{Kind, Plan};
use crate::json::{Scanner, Token, Tree};
use crate::values::{self, Clock, Marks};

/// The most that the nulls within one collection may take, with the text and collections before it in its record.
const NULL_BYTES_MAX: usize = 128 << 20;

pub struct Builder {
    pub plan: Arc<Plan>,
    pub rows: Rows,
    /// One for each slot.
    pub clocks: Vec<Clock>,
    pub marks: Marks,
    nesting_max: usize,
    /// For each slot, the last record that had it and what it held, so that nothing needs clearing.
    seen: Vec<(u64, State)>,
    record: u64,
    filled: usize,
    /// Where the record starts in the words and in the heap.
    base: usize,
    heap_base: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Missing,
    /// An empty cell.
    Empty,
    Null,
    Filled,
}

impl Builder {
    pub fn new(plan: Arc<Plan>, nesting_max: usize) -> Builder {
        Builder {
            rows: Rows::new(plan.width),
            clocks: plan.slots.iter().map(|slot| slot.clock.clone()).collect(),
            marks: Marks::JSON,
            nesting_max,
            seen: vec![(0, State::Missing); plan.slots.len()],
            record: 0,
            filled: 0,
            base: 0,
            heap_base: 0,
            plan,
        }
    }

    #[inline(always)]
    pub fn begin(&mut self) {
        (self.base, self.heap_base) = (self.rows.words.len(), self.rows.heap.len());
        self.record += 1;
        self.filled = 0;
        if self.rows.width <= 8 {
            // A copy of known length needs no call.
            self.rows.words.extend_from_slice(&[0; 8]);
            self.rows.words.truncate(self.base + self.rows.width);
        } else {
            self.rows.words.resize(self.base + self.rows.width, 0);
        }
    }

    /// Ends the record, and takes it back unless `read` and what is left to fill are sound.
    #[inline(always)]
    pub fn end(&mut self, read: Outcome) -> Outcome {
        let outcome = if read.is_ok() && self.filled < self.seen.len() { self.fill_gaps() } else { read };
        if outcome.is_err() {
            self.rows.words.truncate(self.base);
            self.rows.heap.truncate(self.heap_base);
        }
        outcome
    }

    pub fn state(&self, slot: usize) -> State {
        let (record, state) = self.seen[slot];
        if record == self.record { state } else { State::Missing }
    }

    #[inline(always)]
    pub fn mark(&mut self, slot: usize, state: State) -> Outcome {
        let seen = &mut self.seen[slot];
        if seen.0 == self.record {
            return Err(self.invalid(slot, "it appears twice".to_owned()));
        }
        *seen = (self.record, state);
        self.filled += usize::from(state == State::Filled);
        Ok(())
    }

    #[cold]
    pub fn invalid(&self, slot: usize, cause: String) -> Box<Flaw> {
        Flaw::invalid(&self.plan.slots[slot].name, cause)
    }

    /// Stores the words of a value. A record has none of its own.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, slot: usize, words: [u64; N]) -> Outcome {
        let place = &self.plan.slots[slot];
        let at = self.base + place.offset;
        if place.optional {
            self.rows.words[at - 1] = 1;
        }
        self.rows.words[at..at + N].copy_from_slice(&words);
        self.mark(slot, State::Filled)
    }

    #[inline(always)]
    pub fn put_text(&mut self, slot: usize, text: &[u8]) -> Outcome {
        let words = text::store(text, &mut self.rows.heap);
        self.put(slot, words)
    }

    #[inline]
    pub fn put_token(&mut self, slot: usize, token: Token<'_>) -> Outcome {
        let kind = self.plan.slots[slot].kind;
        let converted = match (kind, token) {
            (_, Token::Null) => return self.mark(slot, State::Null),
            (Kind::Text, _) => return self.put_text(slot, convert::text(token)),
            _ => convert::word(kind, token, self.marks, &mut self.clocks[slot]),
        };
        let place = &self.plan.slots[slot];
        match (converted, token) {
            (Ok(word), _) => self.put(slot, [word]),
            (_, Token::Text(text)) if !place.required && values::means_nothing(text) => self.mark(slot, State::Null),
            (Err(cause), _) => Err(self.invalid(slot, cause)),
        }
    }

    pub fn put_tree(&mut self, slot: usize, tree: &Tree) -> Outcome {
        if *tree == Tree::Null {
            return self.mark(slot, State::Null);
        }
        let nulls = 8 * convert::null_words(&self.plan.slots[slot].ty, tree);
        if nulls > 0 && nulls + self.rows.heap.len() - self.heap_base > NULL_BYTES_MAX {
            let cause = format!("with its null and missing values it would take more than {NULL_BYTES_MAX} bytes");
            return Err(self.invalid(slot, cause));
        }
        let value = convert::value(&self.plan.slots[slot].ty, tree, self.marks, &mut self.clocks[slot]);
        self.put_value(slot, &value.map_err(|cause| self.invalid(slot, cause))?);
        self.mark(slot, State::Filled)
    }

    /// Stores a cell of a table, or a group of a regular expression.
    #[inline(always)]
    pub fn put_cell(&mut self, slot: usize, cell: &[u8]) -> Outcome {
        let usual = match self.plan.slots[slot].kind {
            _ if cell.is_empty() => return self.mark(slot, State::Empty),
            Kind::Text => return self.put_text(slot, cell),
            Kind::Int => values::number::short_int(cell),
            Kind::Time => self.clocks[slot].rfc_3339(cell).filter(|it| it.1 == cell.len()).map(|(time, _)| time),
            _ => None,
        };
        match usual {
            Some(word) => self.put(slot, [word as u64]),
            None => self.put_other_cell(slot, cell),
        }
    }

    fn put_other_cell(&mut self, slot: usize, cell: &[u8]) -> Outcome {
        match self.plan.slots[slot].kind {
            Kind::Collection if !values::means_nothing(cell) => {
                let mut scanner = Scanner::new(cell, self.nesting_max);
                match Tree::read(&mut scanner).and_then(|tree| scanner.end().map(|()| tree)) {
                    Ok(tree) => self.put_tree(slot, &tree),
                    Err(syntax) => Err(self.invalid(slot, syntax.cause(cell, self.nesting_max))),
                }
            }
            _ => self.put_token(slot, Token::Text(cell)),
        }
    }

    fn put_value(&mut self, slot: usize, value: &Value) {
        let (place, end) = (&self.plan.slots[slot], self.rows.words.len());
        self.rows.push_value(&place.ty, value);
        self.rows.words.copy_within(end.., self.base + place.offset - usize::from(place.optional));
        self.rows.words.truncate(end);
    }

    /// Gives the fields without a value their default or null, or finds the first that needs one.
    fn fill_gaps(&mut self) -> Outcome {
        let mut slot = 0;
        while let Some(place) = self.plan.slots.get(slot) {
            let (state, end) = (self.state(slot), place.end);
            if state == State::Filled {
                slot += 1;
                continue;
            }
            if (slot + 1..end).any(|field| self.state(field) == State::Filled) {
                // A table has columns for a record's fields, but none for the record.
                if place.optional {
                    self.rows.words[self.base + place.offset - 1] = 1;
                }
                slot += 1;
                continue;
            }
            match (&place.default, state) {
                (None, _) | (_, State::Null) if place.optional => {}
                (Some(default), _) => self.put_value(slot, &default.clone()),
                _ if place.kind == Kind::Record => {
                    slot += 1;
                    continue;
                }
                (_, State::Empty) if place.kind == Kind::Text => {}
                (_, State::Missing) => return Err(Box::new(Flaw::Missing { slot })),
                _ => {
                    let found = if state == State::Null { "null" } else { "empty" };
                    return Err(self.invalid(slot, format!("it is {found}; {}", self.plan.remedy(slot))));
                }
            }
            slot = end;
        }
        Ok(())
    }
}
