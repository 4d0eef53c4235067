//! A program as text that needs nothing else, for a checkpoint or another process.

use std::sync::{Mutex, PoisonError};

use rkyv::rancor::Error as RkyvError;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use tappet_language::{Compiled, Diagnostics, Request, SourceFile};
use tappet_operators::functions::{evaluate, library_function};

use crate::Executable;

/// All that a program is compiled from. With the library's text in it, a release with another library can resume it.
///
/// The order and types of its fields are part of checkpoint format 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Recipe {
    /// The name and text of the program, and then of each file that it uses.
    pub files: Vec<(String, String)>,
    /// For each `use`: the name of the file that holds it, the path as written, and the name of the file that it finds.
    uses: Vec<(String, String, String)>,
    pub library: Vec<(String, String)>,
    pub params: Vec<(String, String)>,
    pub step_budget: Option<u64>,
}

impl Recipe {
    /// Compiles as far as the IR, and notes all that is read.
    pub fn record(request: &Request<'_>, step_budget: Option<u64>) -> Result<(Compiled, Recipe), Diagnostics> {
        let recipe = Mutex::new(Recipe {
            files: vec![(request.program.name.clone(), request.program.text.clone())],
            uses: Vec::new(),
            library: request.library.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect(),
            params: request.params.to_vec(),
            step_budget,
        });
        let loader = |user: &str, written: &str| {
            let file = (request.loader)(user, written)?;
            let mut recipe = recipe.lock().unwrap_or_else(PoisonError::into_inner);
            recipe.uses.push((user.to_owned(), written.to_owned(), file.name.clone()));
            if recipe.file(&file.name).is_none() {
                recipe.files.push((file.name.clone(), file.text.clone()));
            }
            Ok(file)
        };
        let mut compiled =
            tappet_language::compile(&Request { program: request.program.clone(), loader: &loader, ..*request })?;
        if let Some(budget) = step_budget {
            // Native code counts the budget in a signed word.
            compiled.program.step_budget = budget.min(i64::MAX as u64);
        }
        Ok((compiled, recipe.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    fn file(&self, name: &str) -> Option<SourceFile> {
        let (name, text) = self.files.iter().find(|(known, _)| known == name)?.clone();
        Some(SourceFile { name, text })
    }

    /// Compiles it again, reading no file. It must not declare an `extern fn` of its own.
    pub fn compile(&self) -> Result<Executable, String> {
        let program = self.files.first().and_then(|(name, _)| self.file(name)).ok_or("there is no program")?;
        let loader = |user: &str, written: &str| {
            let found = self.uses.iter().find(|(holder, path, _)| holder == user && path == written);
            found.and_then(|(.., name)| self.file(name)).ok_or_else(|| "it did not come with the program".to_owned())
        };
        let library: Vec<_> = self.library.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        let request =
            Request { program, loader: &loader, library: &library, evaluate: &evaluate, params: &self.params };
        let (Compiled { program, .. }, _) =
            Recipe::record(&request, self.step_budget).map_err(|errors| errors.render(false))?;
        let functions = program.externs.iter().map(|declared| {
            let function = library_function(&declared.name).filter(|_| declared.library);
            function.ok_or_else(|| format!("nothing supplies `extern fn {}`", declared.name))
        });
        let functions = functions.collect::<Result<_, _>>()?;
        Ok(Executable::new(program, functions))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        rkyv::to_bytes::<RkyvError>(self).expect("text always serialises").to_vec()
    }

    /// The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Recipe, String> {
        let mut aligned = AlignedVec::<16>::new();
        aligned.extend_from_slice(bytes);
        rkyv::from_bytes::<Recipe, RkyvError>(&aligned).map_err(|error| format!("the program is damaged: {error}"))
    }
}
