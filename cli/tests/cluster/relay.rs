//! A relay in front of a node's port, which can part the node from those who call it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use crate::nodes::Nodes;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Holds back the bytes of every connection but this many of the first.
    Stall {
        spared: usize,
    },
    /// Ends every connection.
    Reset,
}

pub struct Relay {
    fault: Mutex<Fault>,
    changed: Condvar,
    /// What has passed, in both directions.
    pub bytes: Mutex<Vec<u8>>,
}

impl Relay {
    /// Call before the node starts.
    pub fn before(nodes: &Nodes, node: usize) -> Arc<Relay> {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), nodes.listens_at(node));
        let lines = format!("\"{}\"\nlisten = \"{target}\"", listener.local_addr().unwrap());
        nodes.edit_file(|text| text.replace(&format!("\"{target}\""), &lines));
        let relay =
            Arc::new(Relay { fault: Mutex::new(Fault::None), changed: Condvar::new(), bytes: Mutex::default() });
        let shared = relay.clone();
        thread::spawn(move || {
            for (number, caller) in listener.incoming().flatten().enumerate() {
                let Ok(callee) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&caller, &callee), (&callee, &caller)] {
                    let (relay, from, to) = (shared.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || relay.carry(number, from, to));
                }
            }
        });
        relay
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
        self.changed.notify_all();
    }

    fn carry(&self, number: usize, mut from: TcpStream, mut to: TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let is_stalled = |fault: &mut Fault| matches!(*fault, Fault::Stall { spared } if number >= spared);
            let fault = *self.changed.wait_while(self.fault.lock().unwrap(), is_stalled).unwrap();
            if fault == Fault::Reset || to.write_all(&buffer[..length]).is_err() {
                break;
            }
            self.bytes.lock().unwrap().extend_from_slice(&buffer[..length]);
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}
