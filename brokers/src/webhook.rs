//! A sink that posts over HTTP, with the headers of the Standard Webhooks convention.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::background::ANSWER_WITHIN;
use crate::outlet::{Sink, message_id};
use crate::warning::warn_capped;
use crate::{Address, Error, Message, Result, Stop, Writer, tls};

const RETRY_AFTER_MAX: Duration = Duration::from_secs(300);
/// A reply is read only so that its connection can be used again.
const REPLY_BYTES_MAX: u64 = 64 << 10;
/// The memo is saved only between deliveries, and posts are slow.
const POSTS_BUFFERED_MAX: usize = 64;

pub struct Poster {
    address: Address,
    writer: String,
    stop: Stop,
    session: Option<Session>,
    /// The pause that the receiver asked for.
    retry_after: Duration,
}

struct Session {
    agent: ureq::Agent,
    authorization: Option<String>,
    signing_key: Option<hmac::Key>,
}

fn tls_config(address: &Address) -> Result<TlsConfig> {
    let convert = |chain: tls::Chain| chain.iter().map(|der| Certificate::from_der(der).to_owned()).collect::<Vec<_>>();
    // This checks that the key fits the certificate, on which ureq would panic.
    tls::client(address)?;
    let identity = match (tls::identity(address)?, address.file("cert-key")?) {
        (Some((chain, _)), Some(pem)) => {
            let key = PrivateKey::from_pem(&pem).map_err(|_| Error::refused("cannot use the file of `cert-key`"))?;
            Some(ClientCert::new_with_certs(&convert(chain), key))
        }
        _ => None,
    };
    let roots = RootCerts::new_with_certs(&convert(tls::authorities(address)?));
    let builder = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider());
    Ok(builder.root_certs(roots).client_cert(identity).build())
}

fn signing_key(secret: String) -> Result<hmac::Key> {
    let bytes = match secret.strip_prefix("whsec_") {
        Some(coded) => {
            STANDARD.decode(coded).map_err(|_| Error::refused("`signature` is not Base64 after `whsec_`"))?
        }
        None => secret.into_bytes(),
    };
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn explain(error: ureq::Error) -> Error {
    match error {
        ureq::Error::Io(error) => Error::network(error),
        ureq::Error::Rustls(error) => Error::refused(format!("TLS: {error}")),
        // Their own text can quote the path or a header.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => Error::fatal("the address or a header is not valid in HTTP"),
        error => Error::transient(error),
    }
}

impl Poster {
    pub fn new(address: &Address, writer: &Writer, stop: &Stop) -> Poster {
        let (address, writer, stop) = (address.clone(), writer.id.clone(), stop.clone());
        Poster { address, writer, stop, session: None, retry_after: Duration::ZERO }
    }

    fn post(&mut self, id: &str, body: Vec<u8>, content_type: &str) -> Result<()> {
        match std::mem::take(&mut self.retry_after) {
            Duration::ZERO => self.stop.check()?,
            pause => self.stop.sleep(pause)?,
        }
        let session = self.session.as_ref().expect("the outlet connects first");
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut request = (session.agent.post(self.address.webhook_url()))
            .header("content-type", self.address.text("content-type").unwrap_or(content_type))
            .header("idempotency-key", id)
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds.to_string());
        if let Some(authorization) = &session.authorization {
            request = request.header("authorization", authorization);
        }
        if let Some(key) = &session.signing_key {
            let tag = hmac::sign(key, &[format!("{id}.{seconds}.").as_bytes(), &body].concat());
            request = request.header("webhook-signature", format!("v1,{}", STANDARD.encode(tag)));
        }
        let exchange = move || {
            let (head, mut reply) = request.send(body).map_err(explain)?.into_parts();
            let _ = reply.with_config().limit(REPLY_BYTES_MAX).read_to_vec();
            Ok(head)
        };
        // On another thread, so that a stop does not wait for the timeout.
        let reply = self.stop.run(async { tokio::task::spawn_blocking(exchange).await.map_err(Error::fatal)? })?;
        if reply.status.is_success() {
            return Ok(());
        }
        let asked = reply.headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        self.retry_after = Duration::from_secs(asked.unwrap_or(0)).min(RETRY_AFTER_MAX);
        let answer = format!("the receiver answered {} to message {id}", reply.status);
        match reply.status.as_u16() {
            408 | 409 | 425 | 429 | 500.. => Err(Error::transient(answer)),
            300..=399 | 401 | 403 | 404 | 405 | 407 | 410 => Err(Error::refused(answer)),
            _ if self.address.text("refused") == Some("skip") => {
                warn_capped!("{}: {answer}, which is skipped", self.address);
                Ok(())
            }
            _ => Err(Error::fatal(format!("{answer}; to pass over such messages, add `refused=skip` to the address"))),
        }
    }
}

impl Sink for Poster {
    fn connect(&mut self, _marks: Option<&[u64]>) -> Result<Vec<u64>> {
        let address = &self.address;
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would turn the post into a get, or take the message to another host.
            .max_redirects(0)
            .user_agent(concat!("tappet/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(address.span("timeout").unwrap_or(ANSWER_WITHIN)));
        if address.hosts[0].is_loopback() {
            config = config.proxy(None);
        }
        if address.uses_tls() {
            config = config.tls_config(tls_config(address)?);
        }
        let authorization = match (address.secret("bearer")?, address.text("user").zip(address.secret("password")?)) {
            (Some(token), _) => Some(format!("Bearer {token}")),
            (_, Some((user, password))) => Some(format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))),
            _ => None,
        };
        let signing_key = address.secret("signature")?.map(signing_key).transpose()?;
        self.session = Some(Session { agent: config.build().into(), authorization, signing_key });
        Ok(Vec::new())
    }

    fn deliver(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        let batch = self.address.count("batch");
        for group in messages.chunks(batch.unwrap_or(1)) {
            let id = message_id(&self.writer, group[0].offset);
            match batch {
                None => self.post(&id, group[0].payload.to_vec(), "application/json")?,
                Some(_) => {
                    let lines: Vec<&[u8]> = group.iter().flat_map(|message| [message.payload, b"\n"]).collect();
                    self.post(
                        &format!("{id}-{}", group[group.len() - 1].offset),
                        lines.concat(),
                        "application/x-ndjson",
                    )?;
                }
            }
            *done += group.len();
        }
        Ok(())
    }

    fn buffered_max(&self) -> usize {
        POSTS_BUFFERED_MAX * self.address.count("batch").unwrap_or(1)
    }
}
