//! The front end alone: text in, IR or diagnostics out.

mod contexts;
mod diagnostics;
mod growth;
mod hostile;
mod lowering;
mod mutation;
mod newcomers;

use tappet_language::{Compiled, Diagnostics, Request, SourceFile};

/// Compiles `text` as `main.flow`, with these files to `use` and these overridden params.
fn compile_with(text: &str, files: &[(&str, &str)], params: &[(&str, &str)]) -> Result<Compiled, Diagnostics> {
    let loader = |_: &str, path: &str| match files.iter().find(|(name, _)| *name == path) {
        Some((name, text)) => Ok(SourceFile { name: (*name).into(), text: (*text).into() }),
        None => Err("there is no such file".to_owned()),
    };
    tappet_language::compile(&Request {
        program: SourceFile { name: "main.flow".into(), text: text.into() },
        loader: &loader,
        library: tappet_operators::LIBRARY,
        evaluate: &tappet_operators::functions::evaluate,
        params: &params.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect::<Vec<_>>(),
    })
}

fn compile(text: &str) -> Result<Compiled, Diagnostics> {
    compile_with(text, &[], &[])
}

fn titles(result: Result<Compiled, Diagnostics>) -> Vec<String> {
    result.err().iter().flat_map(Diagnostics::iter).map(|error| error.title.clone()).collect()
}
