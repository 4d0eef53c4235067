//! A bounded cache for things that are slow to make from their name. Each thread has its own, so
//! workers share no lock, and a miss changes only the speed.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::HashMap;

pub struct Cache<T> {
    entries: HashMap<Box<str>, (Rc<T>, usize)>,
    weight: usize,
    weight_max: usize,
}

impl<T> Cache<T> {
    pub fn new(weight_max: usize) -> Cache<T> {
        Cache { entries: HashMap::default(), weight: 0, weight_max }
    }

    /// `make` gives the thing and its weight.
    pub fn get(&mut self, name: &str, make: impl FnOnce() -> Result<(T, usize), String>) -> Result<Rc<T>, String> {
        if let Some((found, _)) = self.entries.get(name) {
            return Ok(found.clone());
        }
        let (made, weight) = make()?;
        // Evicting at random keeps most hits when a program cycles through slightly too many names.
        let draw = self.entries.hasher().hash_one(name) as usize;
        while self.weight + weight > self.weight_max && !self.entries.is_empty() {
            let victim = self.entries.keys().nth(draw % self.entries.len()).expect("within the length").clone();
            self.weight -= self.entries.remove(&victim).expect("just found").1;
        }
        let made = Rc::new(made);
        self.entries.insert(name.into(), (made.clone(), weight));
        self.weight += weight;
        Ok(made)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_within_its_weight_and_keeps_the_newest() {
        let mut cache = Cache::new(10);
        for number in 0..100 {
            let name = number.to_string();
            assert_eq!(*cache.get(&name, || Ok((number, 1 + number % 4))).unwrap(), number);
            assert_eq!(*cache.get(&name, || Err("made twice".to_owned())).unwrap(), number);
            assert!(cache.entries.values().map(|(_, weight)| weight).sum::<usize>() <= 10);
        }
    }
}
