//! A rule as it travels: a program's text, and the outside state that goes with it.

use tappet_engine::Executable;
use tappet_engine::checkpoint::Recipe;
use tappet_events::wire;
use tappet_operators::LIBRARY;

const FORMAT: u8 = 1;
/// Replicas wait for the compiler, so a rule is far smaller than a program may be.
const SOURCE_BYTES_MAX: usize = 128 << 10;

/// A program with the files that it uses. It has no library: each replica brings its own.
#[derive(Clone, Debug)]
pub struct Source {
    recipe: Recipe,
    /// For a replay: when its input ends. The clock stops there, as it does in a run.
    pub input_ends: Option<i64>,
}

impl Source {
    pub fn new(mut recipe: Recipe) -> Source {
        (recipe.library, recipe.step_budget) = (Vec::new(), None);
        Source { recipe, input_ends: None }
    }

    /// Reads no file, and supplies no `extern fn`.
    pub fn compile(&self) -> Result<Executable, String> {
        let mut recipe = self.recipe.clone();
        let texts = recipe.files.iter().chain(&recipe.params).map(|(name, text)| name.len() + text.len());
        if texts.sum::<usize>() > SOURCE_BYTES_MAX {
            return Err(format!("a rule and the files that it uses have at most {} KiB", SOURCE_BYTES_MAX >> 10));
        }
        recipe.library = LIBRARY.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
        recipe.compile()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![FORMAT];
        wire::put_word(self.input_ends.unwrap_or(i64::MAX) as u64, &mut bytes);
        bytes.extend(self.recipe.to_bytes());
        bytes
    }

    /// The bytes need not be trusted.
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Source, String> {
        if let Some(format) = bytes.split_off_first().filter(|&&format| format != FORMAT) {
            return Err(format!("the rule has format {format}, and this Tappet reads format {FORMAT}"));
        }
        let ends = wire::take_word(&mut bytes).map_err(|_| "the rule is damaged")? as i64;
        Ok(Source {
            input_ends: Some(ends).filter(|&ends| ends != i64::MAX),
            ..Source::new(Recipe::from_bytes(bytes)?)
        })
    }
}

/// Appends an event to some outside state, or to a producer's recording. Two such lists can be joined end to end.
pub fn put_event(time: i64, body: &[u8], list: &mut Vec<u8>) {
    wire::put_word(time as u64, list);
    wire::put_text(body, list);
}

/// Takes what [`put_event`] wrote.
pub fn take_event<'a>(list: &mut &'a [u8]) -> Result<(i64, &'a [u8]), wire::Malformed> {
    let (time, length) = (wire::take_word(list)?, wire::take_word(list)?);
    Ok((time as i64, wire::take_bytes(usize::try_from(length).map_err(|_| wire::Malformed)?, list)?))
}
