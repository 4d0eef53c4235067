//! `tappet serve`. Everything that can be checked is checked before the state folder is touched.

mod arguments;
mod connectors;

use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tappet_server::{Guard, Listener, Tls};
use tappet_service::{Error, Service};

pub use self::arguments::Arguments;
use crate::console;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;

pub fn main(arguments: Arguments) -> Outcome {
    let signals = Signals::block();
    let (config, limits) = (arguments.config()?, arguments.server_limits()?);
    let (listener, guard) = listen(&arguments)?;
    arguments.logs.start();
    allow_open_files();
    if !listener.is_loopback() && arguments.tls_cert.is_none() {
        tracing::warn!("tokens and events cross the network unencrypted; `--tls-cert` and `--tls-key` turn TLS on");
    }

    let (service, url) = (Service::open(config)?, listener.url());
    let routes = tappet_server::api(&service, &guard, &limits, tappet_studio::served());
    let routes = routes.merge(guard.public(tappet_studio::page(None)));
    let served = listener.serve(routes, &limits).map(|server| {
        wait(signals, &service, &url);
        tracing::info!("stopping");
        server.stop();
    });
    service.stop()?;
    served?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn listen(arguments: &Arguments) -> Result<(Listener, Guard), Failure> {
    let address = &arguments.listen;
    let is_loopback = Listener::would_be_loopback(address)
        .map_err(|error| Failure::Usage(format!("cannot listen on {address}, which should be HOST:PORT: {error}")))?;
    let guard = match &arguments.tokens {
        Some(path) => Guard::with_tokens(path).map_err(Failure::Usage)?,
        None if is_loopback => Guard::open(),
        None => {
            let remedy = "`tappet token add CLIENT --tokens FILE` makes the file";
            return Err(Failure::Usage(format!(
                "other machines can reach {address}, so it needs `--tokens`; {remedy}"
            )));
        }
    };
    let files = arguments.tls_cert.as_ref().zip(arguments.tls_key.as_ref());
    let tls = files.map(|(chain, key)| Tls::read(chain, key)).transpose().map_err(Failure::Usage)?;
    Ok((Listener::bind(address, tls)?, guard))
}

/// Prints the URL once the service is ready, and returns at a signal.
fn wait(signals: Signals, service: &Service, url: &str) {
    let (tell, signalled) = mpsc::channel();
    thread::spawn(move || {
        signals.wait();
        tell.send(())
    });
    while !service.is_ready() {
        if signalled.recv_timeout(Duration::from_millis(5)).is_ok() {
            return;
        }
    }
    tracing::info!(url, version = env!("CARGO_PKG_VERSION"), "ready");
    // Nobody may be reading, which is no reason to stop.
    let _ = console::print(&format!("{url}\n"));
    let _ = signalled.recv();
}

/// The usual soft limit of 1,024 is less than the connections and programs that a service may have.
fn allow_open_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live local.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max.min(1 << 20).max(limit.rlim_cur);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        if let Error::Invalid(message) = error { Failure::Usage(message) } else { Failure::Failed(error.to_string()) }
    }
}
