//! The two plain messages that open a connection.
//!
//! Every release must keep their sizes, and the places of the magic and the version, so that any two releases can
//! tell each other what they are.

use std::io;

const GREETING_MAGIC: &[u8; 8] = b"TAPPET?\n";
const ANSWER_MAGIC: &[u8; 8] = b"TAPPET!\n";
const VERSION: std::ops::Range<usize> = 8..40;
const FLAG: usize = 40;
const PROCESS: std::ops::Range<usize> = 41..49;
const NONCE: std::ops::RangeFrom<usize> = 49..;

pub const BYTES: usize = 81;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Proceed = 0,
    OtherVersion = 1,
    NoSuchProcess = 2,
    MustEncrypt = 3,
}

/// A greeting or an answer. Nothing in it is trusted until the proofs, which cover both, have been checked.
#[derive(Clone, Copy)]
pub struct Opening(pub [u8; BYTES]);

impl Opening {
    pub fn greeting(version: &str, encrypt: bool, process: u64) -> io::Result<Opening> {
        Opening::new(GREETING_MAGIC, version, encrypt.into(), process)
    }

    pub fn answer(version: &str, verdict: Verdict) -> io::Result<Opening> {
        Opening::new(ANSWER_MAGIC, version, verdict as u8, 0)
    }

    fn new(magic: &[u8; 8], version: &str, flag: u8, process: u64) -> io::Result<Opening> {
        let mut bytes = [0; BYTES];
        bytes[..magic.len()].copy_from_slice(magic);
        pad(&mut bytes[VERSION], version);
        bytes[FLAG] = flag;
        bytes[PROCESS].copy_from_slice(&process.to_le_bytes());
        getrandom::fill(&mut bytes[NONCE]).map_err(io::Error::other)?;
        Ok(Opening(bytes))
    }

    pub fn version(&self) -> String {
        unpad(&self.0[VERSION])
    }

    pub fn encrypts(&self) -> bool {
        self.0[FLAG] != 0
    }

    pub fn process(&self) -> u64 {
        u64::from_le_bytes(self.0[PROCESS].try_into().expect("eight bytes"))
    }

    pub fn verdict(&self) -> Verdict {
        match self.0[FLAG] {
            0 => Verdict::Proceed,
            2 => Verdict::NoSuchProcess,
            3 => Verdict::MustEncrypt,
            _ => Verdict::OtherVersion,
        }
    }
}

pub fn may_start_greeting(bytes: &[u8]) -> bool {
    bytes.iter().zip(GREETING_MAGIC).all(|(byte, magic)| byte == magic)
}

pub fn may_start_answer(bytes: &[u8]) -> bool {
    bytes.iter().zip(ANSWER_MAGIC).all(|(byte, magic)| byte == magic)
}

/// Writes `text` at the start of a field of zeros.
pub fn pad(field: &mut [u8], text: &str) {
    field[..text.len()].copy_from_slice(text.as_bytes());
}

/// The text in a field, made safe to print.
pub fn unpad(field: &[u8]) -> String {
    let text = field.iter().take_while(|&&byte| byte != 0);
    text.map(|&byte| if byte.is_ascii_graphic() { byte as char } else { '?' }).collect()
}
