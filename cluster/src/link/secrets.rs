//! The keys that links derive from the cluster's.
//!
//! TLS uses a raw public key (RFC 7250) that every member derives alike, so there is no certificate to issue or renew.

use std::sync::Arc;

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use ring::{hkdf, hmac};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::sign::any_eddsa_type;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};

use crate::file::Key;

/// What precedes an Ed25519 seed in PKCS #8, and a public key in SubjectPublicKeyInfo (RFC 8410).
const PRIVATE_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub struct Secrets {
    pub proofs: hmac::Key,
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
}

impl Secrets {
    pub fn derive(key: &Key) -> Secrets {
        let seed = expand(key, b"tls identity");
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
        let public = [PUBLIC_PREFIX, pair.public_key().as_ref()].concat();
        let signer = any_eddsa_type(&PrivatePkcs8KeyDer::from([PRIVATE_PREFIX, &seed].concat()));
        let certified = CertifiedKey::new(vec![public.clone().into()], signer.expect("the key is well formed"));

        #[allow(deprecated, reason = "it has no post-quantum key exchange, but builds wherever a C compiler does")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("ring has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(PinnedKey(public)))
            .with_no_client_auth();
        client.resumption = Resumption::disabled();
        client.enable_sni = false;
        // The client is authenticated by its proof, which is bound to the session.
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("ring has TLS 1.3")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(Arc::new(certified))));
        server.send_tls13_tickets = 0;

        let proofs = hmac::Key::new(hmac::HMAC_SHA256, &expand(key, b"proofs"));
        Secrets { proofs, client: Arc::new(client), server: Arc::new(server) }
    }
}

fn expand(key: &Key, purpose: &[u8]) -> [u8; 32] {
    let mut derived = [0; 32];
    let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"tappet cluster").extract(&key.0);
    root.expand(&[purpose], hkdf::HKDF_SHA256).and_then(|bytes| bytes.fill(&mut derived)).expect("one block");
    derived
}

/// Accepts the one public key, as SubjectPublicKeyInfo.
#[derive(Debug)]
struct PinnedKey(Vec<u8>);

impl ServerCertVerifier for PinnedKey {
    fn verify_server_cert(
        &self,
        offered: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if offered.as_ref() == self.0 {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("links use TLS 1.3 only".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match UnparsedPublicKey::new(&ED25519, &self.0[PUBLIC_PREFIX.len()..]).verify(message, signed.signature()) {
            Ok(()) => Ok(HandshakeSignatureValid::assertion()),
            Err(_) => Err(CertificateError::BadSignature.into()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
