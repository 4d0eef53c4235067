//! librdkafka's mock cluster, with one broker. It keeps the last 5 MB of each partition.
//!
//! rdkafka's wrapper is not used, since it cannot cross threads, delete records or advertise another port.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use rdkafka::ClientConfig;
use rdkafka::bindings as native;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaMockCluster, RDKafkaRespErr};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{Certificates, PATIENCE};
use crate::background::{Task, block_on};

const BROKER: i32 = 1;

pub struct MockKafka {
    cluster: *mut RDKafkaMockCluster,
    _owner: BaseProducer,
}

// SAFETY: the cluster has a thread of its own, and the calls made here lock it or pass it a message.
unsafe impl Send for MockKafka {}
// SAFETY: as for `Send`.
unsafe impl Sync for MockKafka {}

/// Ends TLS in front of the mock, for as long as it is kept.
pub struct TlsFront {
    pub port: u16,
    _serving: Task,
}

fn check(code: RDKafkaRespErr) {
    assert_eq!(code, RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
}

impl MockKafka {
    pub(super) fn start() -> MockKafka {
        let owner: BaseProducer = ClientConfig::new().create().unwrap();
        // SAFETY: the client outlives the cluster, which `drop` destroys first.
        let cluster = unsafe { native::rd_kafka_mock_cluster_new(owner.client().native_ptr(), 1) };
        assert!(!cluster.is_null());
        MockKafka { cluster, _owner: owner }
    }

    pub(super) fn port(&self) -> u16 {
        // SAFETY: the cluster is alive, and owns the string.
        let host = unsafe { CStr::from_ptr(native::rd_kafka_mock_cluster_bootstraps(self.cluster)) };
        host.to_str().unwrap().rsplit(':').next().unwrap().parse().unwrap()
    }

    pub(super) fn create(&self, topic: &str, partitions: usize) {
        let topic = CString::new(topic).unwrap();
        // SAFETY: the cluster is alive, and copies the name.
        check(unsafe { native::rd_kafka_mock_topic_create(self.cluster, topic.as_ptr(), partitions as i32, 1) });
    }

    pub(super) fn set_up(&self, up: bool) {
        let set = if up { native::rd_kafka_mock_broker_set_up } else { native::rd_kafka_mock_broker_set_down };
        // SAFETY: the cluster is alive.
        check(unsafe { set(self.cluster, BROKER) });
    }

    /// Does what retention does.
    pub fn delete_before(&self, topic: &str, partition: i32, offset: i64) {
        let topic = CString::new(topic).unwrap();
        // SAFETY: the cluster is alive, and copies the name.
        check(unsafe {
            native::rd_kafka_mock_partition_delete_records(self.cluster, topic.as_ptr(), partition, offset)
        });
    }

    /// Says that a topic does not exist. The mock otherwise makes any that is asked about.
    pub fn deny(&self, topic: &str) {
        let (topic, error) = (CString::new(topic).unwrap(), RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
        // SAFETY: the cluster is alive, and copies the name.
        unsafe { native::rd_kafka_mock_topic_set_error(self.cluster, topic.as_ptr(), error) }
    }

    /// Answers the next few requests of a kind with these errors.
    pub fn fail(&self, call: RDKafkaApiKey, errors: &[RDKafkaRespErr]) {
        let call = call.into();
        // SAFETY: the cluster is alive, and copies that many errors.
        unsafe { native::rd_kafka_mock_push_request_errors_array(self.cluster, call, errors.len(), errors.as_ptr()) }
    }

    /// From now on clients are sent to a port that demands TLS and a certificate.
    pub fn behind_tls(&self, certificates: &Certificates) -> TlsFront {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, plain_port) = (listener.local_addr().unwrap().port(), self.port());
        let acceptor = TlsAcceptor::from(Arc::new(certificates.server_config()));
        // SAFETY: the cluster is alive, and copies the name.
        unsafe { native::rd_kafka_mock_broker_set_host_port(self.cluster, BROKER, c"127.0.0.1".as_ptr(), port.into()) };
        let serving = Task::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let handshake = acceptor.accept(socket);
                tokio::spawn(async move {
                    let (mut client, mut broker) =
                        (handshake.await?, TcpStream::connect(("127.0.0.1", plain_port)).await?);
                    tokio::io::copy_bidirectional(&mut client, &mut broker).await
                });
            }
        });
        TlsFront { port, _serving: serving }
    }

    pub(super) fn publish(&self, topic: &str, partition: usize, messages: impl IntoIterator<Item: AsRef<[u8]>>) {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", format!("127.0.0.1:{}", self.port())).set("enable.idempotence", "true");
        let producer: BaseProducer = config.set("queue.buffering.max.messages", "0").create().unwrap();
        for message in messages {
            let record = BaseRecord::<(), _>::to(topic).partition(partition as i32).payload(message.as_ref());
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }
}

impl Drop for MockKafka {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { native::rd_kafka_mock_cluster_destroy(self.cluster) }
    }
}
