//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{Accept, TlsAcceptor};

use super::stall::Impatient;

pub struct Tls(TlsAcceptor);

impl Tls {
    /// Both files are PEM. The first holds the server's certificate, and then those that lead to its authority.
    pub fn read(chain: &Path, key: &Path) -> Result<Tls, String> {
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("private key", key, error))?;
        let certificates = certificates(chain)?;
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, secret))
            .map_err(|error| format!("cannot use {} with the key {}: {error}", chain.display(), key.display()))?;
        Ok(Tls(Arc::new(config).into()))
    }

    pub(super) fn accept(&self, stream: Impatient) -> Accept<Impatient> {
        self.0.accept(stream)
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider is a large build")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// At least one.
pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let some = all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) });
    some.map_err(|error| unreadable("certificate", path, error))
}

/// The parser's other errors quote the file, which may hold a key.
fn unreadable(what: &str, path: &Path, error: pem::Error) -> String {
    match error {
        pem::Error::Io(error) => format!("cannot read {}: {error}", path.display()),
        _ => format!("{} holds no {what} in PEM form", path.display()),
    }
}
