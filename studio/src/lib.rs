//! The studio: its page, and the routes that the page calls. `web/src/api` describes them. They change with the
//! page, and no release promises them.
//!
//! [`local`] is for `tappet studio`, where one user works on the files of one folder and deploys to a target.
//! [`served`] is for `tappet serve`, where each client has only the samples that it has uploaded.
//!
//! A path from a request reaches the disk only through a `Folder`. This crate is internal: only the API of `tappet`
//! is public.

#![forbid(unsafe_code)]

mod compose;
mod debug;
mod desk;
mod files;
mod folder;
pub mod limits;
mod page;
mod request;
mod samples;
mod source;
mod target;
pub mod testing;

use std::path::PathBuf;
use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use serde_json::json;
use tappet_server::{Client, Code, Guard, Refusal};

use self::desk::Desks;
pub use self::folder::Folder;
pub use self::page::page;
use self::target::Targets;

/// What `tappet studio` was asked for.
pub struct Options {
    pub folder: Folder,
    /// The path in the folder of the program to open.
    pub program: Option<String>,
    pub remote: Option<Client>,
    /// A Byzantine group's file.
    pub group: Option<PathBuf>,
    /// Serves the page from this folder, for work on the page itself.
    pub bundle: Option<PathBuf>,
}

/// Dropping it ends the service, the nodes and the load that the studio started.
pub struct Started(Arc<Targets>);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// All that `tappet studio` serves.
pub fn local(options: Options, guard: &Guard) -> (Router, Started) {
    let Options { folder, program, remote, group, bundle } = options;
    let session = json!({
        "mode": "studio",
        "folder": folder.name(),
        "program": program,
        "service": target::PREFIX,
        "group": group.is_some(),
    });
    let targets = Arc::new(Targets::new(remote));
    let own = files::routes().merge(target::routes(targets.clone(), group));
    let private = common(session, own, Desks::local(folder)).merge(target::proxy(targets.clone()));
    let unknown = async || Refusal::new(Code::NotFound, "there is no such path");
    (guard.private(private).merge(guard.public(page(bundle).fallback(unknown))), Started(targets))
}

/// The routes that `tappet serve` puts behind its guard. It serves [`page`] too, which needs no token.
pub fn served() -> Router {
    let session = json!({ "mode": "serve", "folder": null, "program": null, "service": "", "group": false });
    common(session, samples::removal(), Desks::served())
}

fn common(mut session: serde_json::Value, own: Router, desks: Desks) -> Router {
    session["version"] = env!("CARGO_PKG_VERSION").into();
    session["limits"] = json!({ "program_bytes": limits::PROGRAM_BYTES_MAX, "sample_bytes": desks.sample_bytes_max() });
    let wrong_method = async || Refusal::new(Code::MethodNotAllowed, "this path does not take that method");
    Router::new()
        .route("/studio/session", get(async move || Json(session)))
        .merge(compose::routes())
        .merge(debug::routes())
        .merge(samples::routes())
        .merge(own)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(Arc::new(desks), desk::seat))
}
