//! `tappet lsp`.

use std::process::ExitCode;

use clap::Args;
use tappet::Compiler;
use tappet::internal::language::SourceFile;
use tappet::internal::with_request;

use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// Many editors add this. There is no other way to connect
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn main(_: Arguments) -> Outcome {
    // Used files are found as every other command finds them.
    let nothing = SourceFile { name: String::new(), text: String::new() };
    with_request(&Compiler::new(), nothing, |request| tappet_editor::lsp::serve(request.loader))
        .map_err(Failure::Failed)?;
    Ok(ExitCode::SUCCESS)
}
