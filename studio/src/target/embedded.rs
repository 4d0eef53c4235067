//! A service inside the studio's process. It has a port and a token of its own, and is reached like any other.

use axum::Router;
use tappet::internal::cluster::driver::Settings;
use tappet_server::{Client, Guard, Limits, Listener, Running, api, new_secret};
use tappet_service::{Config, Service};
use tempfile::TempDir;

use super::nodes::Nodes;
use crate::folder::private_folder;

pub struct Embedded {
    pub client: Client,
    server: Option<Running>,
    service: Service,
    pub nodes: Option<Nodes>,
    /// Its journal, and the cluster's file and key.
    _folder: TempDir,
}

impl Embedded {
    /// With `nodes`, programs run on a local cluster of that size.
    pub fn start(nodes: Option<usize>) -> Result<Embedded, String> {
        let cannot = |error: &dyn std::fmt::Display| format!("cannot start the studio's service: {error}");
        let folder = private_folder().map_err(|error| cannot(&error))?;
        let nodes = nodes.map(|count| Nodes::launch(folder.path(), count)).transpose()?;
        let mut config = Config::new(folder.path().join("state"));
        config.cluster = nodes.as_ref().map(|nodes| (nodes.cluster.clone(), Settings::default()));
        let listener = Listener::bind("127.0.0.1:0", None).map_err(|error| cannot(&error))?;
        let (secret, limits) = (new_secret().map_err(|error| cannot(&error))?, Limits::default());
        let guard = Guard::with_token(&secret);
        let client = Client::new(&listener.url(), Some(secret), None)?;
        let service = Service::open(config).map_err(|error| cannot(&error))?;
        let routes = api(&service, &guard, &limits, Router::new());
        let mut embedded = Embedded { client, server: None, service, nodes, _folder: folder };
        embedded.server = Some(listener.serve(routes, &limits).map_err(|error| cannot(&error))?);
        Ok(embedded)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.server = None;
        // Its state is about to be deleted, so it does not matter whether it was saved.
        let _ = self.service.stop();
    }
}
