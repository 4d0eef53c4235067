//! Kafka, through librdkafka.

mod client;
mod publisher;
mod reader;
mod watcher;

pub use publisher::Publisher;
pub use reader::Reader;
