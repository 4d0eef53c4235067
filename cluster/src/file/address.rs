//! Addresses as `host:port`, in cluster files and group files alike.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, TcpListener};
use std::ops::Range;

use super::{NODES_MAX, is_word};

/// Below the ports that systems give to outgoing connections, one of which could take a stopped node's.
const LOCAL_PORTS: Range<u16> = 20_000..32_000;

/// The host and port of `host:port` or `[ipv6]:port`.
pub fn split(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let is_host = match host.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']')?.parse::<Ipv6Addr>().is_ok(),
        None => is_word(host),
    };
    Some((host, port.parse().ok().filter(|&port| is_host && port != 0)?))
}

pub fn is_loopback(address: &str) -> bool {
    split(address).is_some_and(|(host, _)| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// The address for `host[:port]`, if it is that. A host that is listed again without a port gets the next one.
pub fn complete(place: &str, usual_port: u16, is_taken: impl Fn(&str) -> bool) -> Option<String> {
    let free = (usual_port..=u16::MAX).map(|port| format!("{place}:{port}")).find(|address| !is_taken(address));
    [place.to_owned()].into_iter().chain(free).find(|address| split(address).is_some())
}

/// What to bind so as to be reached at `address`.
pub fn to_listen(address: &str) -> String {
    // A machine often knows its own name as a loopback address, and its public address not at all.
    match split(address).filter(|_| !is_loopback(address)) {
        Some((host, port)) if host.starts_with('[') => format!("[::]:{port}"),
        Some((_, port)) => format!("0.0.0.0:{port}"),
        None => address.to_owned(),
    }
}

pub fn free_on_loopback(count: usize) -> Result<Vec<String>, String> {
    let (mut addresses, mut failure) = (Vec::new(), io::Error::from(ErrorKind::AddrInUse));
    for _ in 0..16 * NODES_MAX {
        // At random, because another cluster's ports are also free until it is started.
        let offset = getrandom::u32().map_err(|error| error.to_string())? % LOCAL_PORTS.len() as u32;
        let address = format!("127.0.0.1:{}", LOCAL_PORTS.start + offset as u16);
        match TcpListener::bind(&address) {
            Ok(_) if addresses.contains(&address) => {}
            Ok(_) => addresses.push(address),
            Err(error) => failure = error,
        }
        if addresses.len() == count {
            return Ok(addresses);
        }
    }
    Err(format!("cannot find free ports: {failure}"))
}
