//! The rules of which `tappet trust consume` has heard nothing. Each may be still to come, or misspelt.

use std::collections::BTreeSet;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tappet::internal::group::absence::{self, Absence};
use tappet::internal::group::evidence::rule_title;
use tappet::internal::group::file::GroupFile;
use tappet::internal::group::protocol::{Identity, RuleId};

use crate::console::{self, listed};

const ASK_INTERVAL: Duration = Duration::from_secs(1);
const ANSWER_TIME_MAX: Duration = Duration::from_secs(3);

pub struct Unheard<'a> {
    file: &'a GroupFile,
    identity: Identity,
    rules: BTreeSet<RuleId>,
    /// Those that the user has been told are not deployed.
    awaited: BTreeSet<RuleId>,
    /// On a thread, so that a replica that does not answer holds up no other rule's results.
    asking: Option<JoinHandle<Vec<(RuleId, Absence)>>>,
    ask_at: Instant,
}

impl<'a> Unheard<'a> {
    pub fn new(file: &'a GroupFile, identity: Identity, rules: BTreeSet<RuleId>) -> Unheard<'a> {
        Unheard { file, identity, rules, awaited: BTreeSet::new(), asking: None, ask_at: Instant::now() + ASK_INTERVAL }
    }

    pub fn hear(&mut self, rule: &RuleId) {
        if self.rules.remove(rule) && self.awaited.remove(rule) {
            console::say(&format!("`{}` is deployed", rule_title(self.file, rule)));
        }
    }

    /// Tells the user of those that are not deployed, and gives those that can no longer have a result by `end`.
    pub fn review(&mut self, end: i64) -> Vec<RuleId> {
        if self.asking.is_none() && !self.rules.is_empty() && self.ask_at <= Instant::now() {
            let (file, identity, rules) = (self.file.clone(), self.identity.clone(), self.rules.clone());
            let ask = move |rule| absence::confirm(&file, &identity, &rule, ANSWER_TIME_MAX).map(|found| (rule, found));
            self.asking = Some(thread::spawn(|| rules.into_iter().filter_map(ask).collect()));
        }
        let Some(asked) = self.asking.take_if(|asking| asking.is_finished()) else { return Vec::new() };
        self.ask_at = Instant::now() + ASK_INTERVAL;
        let mut hopeless = Vec::new();
        for (rule, Absence { sealed, others }) in asked.join().expect("asking does not panic") {
            let (title, others) = (rule_title(self.file, &rule), self.describe(&others));
            if sealed >= end && self.rules.remove(&rule) {
                let cause = if sealed == i64::MAX { "every producer has ended" } else { "`--until` has passed" };
                console::error(&format!("`{title}` is not deployed, and {cause}\n{others}"));
                hopeless.push(rule);
            } else if self.rules.contains(&rule) && self.awaited.insert(rule) {
                console::warning(&format!("waiting for `{title}`, which is not deployed\n{others}"));
            }
        }
        hopeless
    }

    fn describe(&self, others: &[RuleId]) -> String {
        let titles: Vec<_> = others.iter().map(|rule| rule_title(self.file, rule)).collect();
        match titles.is_empty() {
            true => "the group has no rule; `tappet trust deploy` registers one".to_owned(),
            false => format!("the group's rules include {}", listed(titles.iter().map(String::as_str))),
        }
    }
}
