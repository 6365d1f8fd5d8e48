//! Puts breaches into the trace, once for each site, argument and flaw.

use std::mem::{Discriminant, discriminant};
use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Answer, Breach, Definition, Flaw, Function, Gravity, Head, Objection, SiteId};

use crate::state::RECORDER;
use crate::sys::{clock, lock};

/// What makes two breaches the same objection.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    function: Function,
    site: SiteId,
    argument: Option<String>,
    flaw: Discriminant<Flaw>,
    is_suspicion: bool,
}

/// The number of each objection so far, and the answer that the trace has for it.
static TOLD: LazyLock<Mutex<FxHashMap<Key, (u32, Answer)>>> = LazyLock::new(Mutex::default);

/// Notes a breach by the call with `head`, unless the trace has it already with such an answer. Says whether it was news.
#[cold]
pub fn object(head: Head, breach: Breach, answer: Answer, producer: &mut Producer) -> bool {
    let Some(recorder) = RECORDER.get() else { return false };
    let (function, site) = (head.function(), head.site());
    let argument = breach.culprit.as_ref().map(|culprit| culprit.name.clone());
    let is_suspicion = breach.gravity == Gravity::Suspect;
    let key = Key { function, site, argument, flaw: discriminant(&breach.flaw), is_suspicion };
    let mut told = lock(&TOLD);
    let number = match told.get(&key) {
        Some(&(_, earlier)) if earlier >= answer => return false,
        Some(&(number, _)) => number,
        None => told.len() as u32,
    };
    told.insert(key, (number, answer));
    drop(told);
    let (thread, at) = (producer.next_request().thread, clock::now(recorder.clock));
    producer.define(&Definition::Objection(number, Objection { function, site, thread, at, answer, breach }));
    true
}
