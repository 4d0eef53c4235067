//! TLS settings from an address's `ca`, `cert` and `cert-key`.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::{Address, Error, Result};

pub type Chain = Vec<CertificateDer<'static>>;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider is a large build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::refused(format!("cannot set up TLS: {error}"))
}

fn certificates(address: &Address, option: &str) -> Result<Option<Chain>> {
    let Some(pem) = address.file(option)? else { return Ok(None) };
    match CertificateDer::pem_slice_iter(&pem).collect::<std::result::Result<Chain, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(Some(chain)),
        _ => Err(Error::refused(format!("the file of `{option}` does not hold PEM certificates"))),
    }
}

/// Those of `ca`, or else the system's.
pub fn authorities(address: &Address) -> Result<Chain> {
    Ok(certificates(address, "ca")?.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs))
}

fn roots(address: &Address) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(address)?);
    Ok(roots)
}

pub fn identity(address: &Address) -> Result<Option<(Chain, PrivateKeyDer<'static>)>> {
    let (Some(chain), Some(pem)) = (certificates(address, "cert")?, address.file("cert-key")?) else { return Ok(None) };
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| Error::refused("the file of `cert-key` does not hold an unencrypted PEM key"))?;
    Ok(Some((chain, key)))
}

pub fn client(address: &Address) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(unusable)?.with_root_certificates(roots(address)?);
    match identity(address)? {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(unusable),
        None => Ok(builder.with_no_client_auth()),
    }
}

/// With `ca`, clients need a certificate that it signed.
pub fn server(address: &Address) -> Result<Option<ServerConfig>> {
    let Some((chain, key)) = identity(address)? else { return Ok(None) };
    let verifier = match address.text("ca") {
        Some(_) => {
            WebPkiClientVerifier::builder_with_provider(roots(address)?.into(), provider()).build().map_err(unusable)?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let mut config = builder
        .map_err(unusable)?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .map_err(unusable)?;
    // A sender that closes with tickets unread resets the connection, which can cost its last lines.
    config.send_tls13_tickets = 0;
    Ok(Some(config))
}
