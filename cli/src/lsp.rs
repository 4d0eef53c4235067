//! `tappet lsp`.

use std::path::Path;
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
    let served = with_request(&Compiler::new(), nothing, |request| {
        tappet_editor::lsp::serve(&|user, written| {
            // Reading a pipe would stop the server, and `/dev/stdin` would take its messages.
            match Path::new(user).with_file_name(written).metadata() {
                Ok(found) if !found.is_file() => Err("it is not a regular file".to_owned()),
                _ => (request.loader)(user, written),
            }
        })
    });
    served.map_err(Failure::Failed)?;
    Ok(ExitCode::SUCCESS)
}
