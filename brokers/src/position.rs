//! A place in a source, in a form that callers can store.

use serde::{Deserialize, Serialize};

use crate::{Address, Error, Result};

const VERSION: u32 = 1;

/// Where an inlet has got to. The default is no place: opening there is like opening with none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(Vec<u8>);

/// What a position holds, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    version: u32,
    /// Without the hosts, which may change while the topic stays.
    source: String,
    pub offsets: Vec<u64>,
    /// The MQTT client's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl Position {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn from_bytes(bytes: &[u8]) -> Position {
        Position(bytes.to_vec())
    }
}

/// Reads a stored JSON object that has a `version`, which is checked before its other fields are.
pub(crate) fn read_versioned<T: for<'a> Deserialize<'a>>(bytes: &[u8], newest: u32, what: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |error| Error::fatal(format!("{what} is damaged: {error}"));
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > newest {
        return Err(Error::fatal(format!("{what} has format {version}, and this release reads up to {newest}")));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

impl Place {
    pub fn new(address: &Address, offsets: Vec<u64>) -> Place {
        Place { version: VERSION, source: address.topic_identity(), offsets, session: None }
    }

    pub fn read(address: &Address, position: Option<&Position>) -> Result<Option<Place>> {
        let Some(position) = position.filter(|position| !position.0.is_empty()) else { return Ok(None) };
        let place: Place = read_versioned(&position.0, VERSION, "the stored position")?;
        if place.source != address.topic_identity() {
            return Err(Error::fatal(format!("the stored position belongs to another source, {}", place.source)));
        }
        Ok(Some(place))
    }

    /// One of the offsets, or 0.
    pub fn offset(&self, index: usize) -> u64 {
        self.offsets.get(index).copied().unwrap_or(0)
    }

    pub fn position(&self) -> Position {
        Position(serde_json::to_vec(self).expect("a place is plain data"))
    }
}

/// Messages were lost before they were read: an error, unless the address has `gaps=skip`.
pub(crate) fn report_gap(address: &Address, what: &str) -> Result<()> {
    if address.text("gaps") != Some("skip") {
        return Err(Error::fatal(format!("{what}; to go on regardless, add `gaps=skip` to the address")));
    }
    tracing::warn!("{address}: {what}; going on");
    Ok(())
}
