//! Who misbehaves in a demonstration, and how.

use crate::trust::faults::{self, Kind, Named};

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    Replica(faults::Replica),
    Producer(faults::Producer),
    Consumer(faults::Consumer),
    /// A consumer tries to remove another's rule.
    Meddle,
}

impl Fault {
    /// Each, with its name and what it does.
    pub fn all() -> Vec<(Fault, String, &'static str)> {
        fn of<T: Kind>(role: &str, make: fn(Named<T>) -> Fault) -> Vec<(Fault, String, &'static str)> {
            T::ALL.iter().map(|&fault| (make(fault), format!("{role}:{}", fault.name), fault.deed)).collect()
        }
        let others = [
            (Fault::Meddle, "consumer:meddle".into(), "tries to remove another's rule"),
            (Fault::None, "none".into(), "nobody misbehaves"),
        ];
        [of("replica", Fault::Replica), of("producer", Fault::Producer), of("consumer", Fault::Consumer), others.into()]
            .concat()
    }

    pub fn parse(text: &str) -> Result<Fault, String> {
        let names = || Fault::all().into_iter().map(|(_, name, _)| name).collect::<Vec<_>>().join(", ");
        let found = Fault::all().into_iter().find(|(_, name, _)| name == text);
        found.map(|(fault, ..)| fault).ok_or_else(|| format!("the faults are {}", names()))
    }

    pub fn help() -> String {
        let lines = Fault::all().into_iter().map(|(_, name, deed)| format!("\n  {name:<22}{deed}"));
        format!("Faults:{}", lines.collect::<String>())
    }
}

/// The fault of each member, by its index among those of its role.
pub struct Cast {
    pub replicas: Vec<Option<faults::Replica>>,
    pub producers: Vec<Option<faults::Producer>>,
    /// Each is a consumer beside the one whose results are printed.
    pub consumers: Vec<faults::Consumer>,
    pub meddles: bool,
}

impl Cast {
    /// The group is as large as its faulty replicas need. They come first, so that they lead first.
    pub fn new(given: &[Fault], producer_count: usize) -> Result<Cast, String> {
        let (mut replicas, mut producers, mut consumers) = (Vec::new(), Vec::new(), Vec::new());
        for fault in given {
            match *fault {
                Fault::Replica(fault) => replicas.push(Some(fault)),
                Fault::Producer(fault) => producers.push(Some(fault)),
                Fault::Consumer(fault) => consumers.push(fault),
                Fault::None | Fault::Meddle => {}
            }
        }
        if producers.len() > producer_count {
            let cause = format!("{} producers are to be faulty, and the input has {producer_count}", producers.len());
            return Err(format!("{cause}\nthere is one for each value of the events' `producer` field"));
        }
        replicas.resize(3 * replicas.len().max(1) + 1, None);
        producers.resize(producer_count, None);
        producers.reverse();
        Ok(Cast { replicas, producers, consumers, meddles: given.iter().any(|fault| matches!(fault, Fault::Meddle)) })
    }
}
