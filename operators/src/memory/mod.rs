//! Values as native code holds them.
//!
//! A value is its [`Type::words`](tappet_events::Type::words). Long text and collections hold
//! addresses. The same words are either *owned*, and must be released once, or a *view*, which is
//! good until its owner changes. All zeros owns nothing.
//!
//! # Safety
//!
//! Every unsafe function here has one contract: the words that it is given hold a live value of the
//! shape or type that comes with them, and an owned one if the function changes or releases it.

#![allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]

pub mod budget;
mod compare;
mod convert;
mod decode;
mod ownership;
pub mod sequence;
mod shape;
mod table;
#[cfg(test)]
mod tests;

pub use compare::{encode_key, equal, order, same_key, text_bytes};
pub use convert::{collections_value_bytes, from_value, pack, put_wire, to_value, unpack, view_row};
pub use decode::{skip_wire, take_key, take_wire};
pub use ownership::{clear, own, release, replace};
pub use sequence::Sequence;
pub use shape::{Collection, Shape, TEXT};
pub use table::{LARGE, Table};
