//! A program as the page sends it, and compiling it with no file from outside the desk.

use std::collections::BTreeMap;

use serde::Deserialize;
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::language::{Compiled, SourceFile};
use tappet::{Compiler, Program, internal};
use tappet_editor::Document;
use tappet_server::Refusal;

use crate::desk::Desk;
use crate::folder::{check_length, shortest};
use crate::request::unfit;

#[derive(Clone, Deserialize)]
pub struct Source {
    pub path: String,
    pub text: String,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    #[serde(default)]
    pub params: BTreeMap<String, String>,
}

impl Source {
    pub fn with_document<T>(&self, desk: &Desk, work: impl FnOnce(&Document<'_>) -> T) -> Result<T, Refusal> {
        let name = shortest(&self.path)?;
        check_length(&name, self.text.len())?;
        let loader =
            |user: &str, written: &str| self.used(desk, &name, user, written).map_err(|refusal| refusal.message);
        let params: Vec<_> = self.params.clone().into_iter().collect();
        Ok(work(&Document { name: &name, text: &self.text, loader: &loader, params: &params }))
    }

    /// The file that `use "written"` means in the file `user`.
    fn used(&self, desk: &Desk, own: &str, user: &str, written: &str) -> Result<SourceFile, Refusal> {
        let name = match user.rsplit_once('/') {
            Some((folder, _)) if !written.starts_with('/') => shortest(&format!("{folder}/{written}"))?,
            _ => shortest(written)?,
        };
        let sent = self.files.iter().find(|(path, _)| shortest(path).is_ok_and(|path| path == name));
        let text = match sent {
            _ if name == own => self.text.clone(),
            Some((_, text)) => check_length(&name, text.len()).map(|()| text.clone())?,
            None if desk.is_served => return Err(unfit("it did not come with the program")),
            None => desk.folder.read(&name)?.0,
        };
        Ok(SourceFile { name, text })
    }

    /// Compiles as far as the IR, and gives all that it was compiled from too.
    pub fn lower(&self, desk: &Desk) -> Result<(Compiled, Recipe), Refusal> {
        let lowered =
            self.with_document(desk, |document| document.with_request(|request| Recipe::record(request, None)))?;
        lowered.map_err(|errors| unfit(errors.render(false)))
    }

    pub fn compile(&self, desk: &Desk) -> Result<Program, Refusal> {
        internal::link(&Compiler::new(), self.lower(desk)?.0).map_err(|error| unfit(error.to_string()))
    }
}
