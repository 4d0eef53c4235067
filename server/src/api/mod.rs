//! The routes that `openapi.json` describes.

mod account;
mod events;
mod feeds;
mod health;
mod metrics;
mod programs;
#[cfg(test)]
mod released;
mod request;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::middleware;
use axum::routing::{MethodRouter, get, post};
use tappet_service::Service;

use self::account::Accounts;
pub(crate) use self::programs::{Instances, Programs};
use crate::{Code, Guard, Limits, Refusal};

pub const DESCRIPTION: &str = include_str!("../../openapi.json");

struct Api {
    service: Service,
    guard: Guard,
    limits: Limits,
    accounts: Accounts,
}

type Routes = Vec<(&'static str, MethodRouter<Arc<Api>>)>;

fn public_routes() -> Routes {
    vec![
        ("/health", get(health::health)),
        ("/ready", get(health::ready)),
        ("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], DESCRIPTION))),
    ]
}

fn private_routes() -> Routes {
    vec![
        ("/metrics", get(metrics::scrape)),
        ("/v1/status", get(programs::status)),
        ("/v1/programs", get(programs::list)),
        ("/v1/programs/{name}", get(programs::get).put(programs::deploy).delete(programs::remove)),
        ("/v1/programs/{name}/outputs", get(feeds::outputs)),
        ("/v1/programs/{name}/rejects", get(feeds::rejects)),
        ("/v1/programs/{name}/recording", get(feeds::recording)),
        ("/v1/programs/{name}/state", get(programs::key_state)),
        ("/v1/streams/{stream}/events", post(events::post)),
    ]
}

/// The whole API, for a [`Listener`](crate::Listener). `more` gets the same guard, and counts against the same rates.
pub fn api(service: &Service, guard: &Guard, limits: &Limits, more: Router) -> Router {
    let api = Arc::new(Api {
        service: service.clone(),
        guard: guard.clone(),
        limits: *limits,
        accounts: Accounts::default(),
    });
    let router = |routes: Routes| {
        let wrong_method = async || Refusal::new(Code::MethodNotAllowed, "this path does not take that method");
        let router = routes.into_iter().fold(Router::new(), |router, (path, methods)| router.route(path, methods));
        router.method_not_allowed_fallback(wrong_method).with_state(api.clone())
    };
    let private =
        router(private_routes()).merge(more).layer(middleware::from_fn_with_state(api.clone(), account::admit));
    let unknown = async || Refusal::new(Code::NotFound, "there is no such path; `/openapi.json` lists them");
    guard.private(private).merge(guard.public(router(public_routes()))).fallback(unknown)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;

    /// The tests of the binary hold the methods, statuses and bodies to the description.
    #[test]
    fn the_description_has_the_same_paths_and_says_which_need_no_token() {
        let description: Value = serde_json::from_str(DESCRIPTION).unwrap();
        let paths = description["paths"].as_object().unwrap();
        let described: BTreeSet<_> =
            paths.iter().map(|(path, item)| (path.as_str(), item["get"]["security"].is_array())).collect();
        let routed = |routes: Routes, is_public| routes.into_iter().map(move |(path, _)| (path, is_public));
        assert_eq!(described, routed(public_routes(), true).chain(routed(private_routes(), false)).collect());
    }
}
