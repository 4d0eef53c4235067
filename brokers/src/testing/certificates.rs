//! An authority, and a certificate from it that serves for either end of a connection on loopback.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::Address;

pub struct Certificates {
    pub ca: String,
    pub cert: String,
    pub key: String,
    _folder: TempDir,
}

impl Certificates {
    pub fn generate() -> Certificates {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, pem: String| {
            std::fs::write(folder.path().join(name), pem).unwrap();
            folder.path().join(name).display().to_string()
        };
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
        let cert = write("cert.pem", names.signed_by(&key, &authority).unwrap().pem());
        Certificates {
            ca: write("ca.pem", authority.pem()),
            cert,
            key: write("key.pem", key.serialize_pem()),
            _folder: folder,
        }
    }

    /// The options by which an address trusts the authority and shows the certificate.
    pub fn options(&self) -> String {
        format!("ca={}&cert={}&cert-key={}", self.ca, self.cert, self.key)
    }

    /// For a server that shows the certificate and demands one.
    pub fn server_config(&self) -> rustls::ServerConfig {
        let address: Address = format!("tcp://:0?{}", self.options()).parse().unwrap();
        crate::tls::server(&address).unwrap().unwrap()
    }
}
