//! Which functions an archive leaves untold: it has their calls, and not all that they did.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use trace_format::{Family, Function};

/// The evidence of one rank.
#[derive(Default)]
pub struct Coverage {
    /// For each function that was called, whether any call had a record. One to `MPI_PROC_NULL` need not have any.
    called: BTreeMap<Function, bool>,
    /// Those with a record that cannot be used as it is.
    mistold: BTreeSet<Function>,
    /// The requests that have no end so far, each with the function that started it.
    pub unended: FxHashMap<u64, Function>,
}

impl Coverage {
    pub fn note_call(&mut self, function: Function, has_record: bool) {
        *self.called.entry(function.base()).or_default() |= has_record;
    }

    pub fn note_mistold(&mut self, function: Function) {
        self.mistold.insert(function.base());
    }

    /// Sums the evidence up. A rank whose records end early may well have had requests open.
    pub fn finish(self, is_cut: bool) -> Told {
        let never_ended = |function: &Function| !is_cut || self.called.get(function) != Some(&true);
        let unended = self.unended.values().map(|function| function.base()).filter(never_ended);
        let mut untold = self.mistold;
        untold.extend(unended);
        untold.extend(self.called.keys().filter(|&&function| is_beyond_otf2(function)));
        // Calls before the first record may be missing too.
        let beginnings = [Function::Init, Function::Init_thread, Function::Session_init];
        if !beginnings.iter().any(|function| self.called.contains_key(function)) {
            untold.insert(Function::Init);
        }
        Told { called: self.called, untold }
    }
}

/// What an archive tells of one rank's calls.
#[derive(Clone, Default)]
pub struct Told {
    /// For each function that was called, whether any call had a record.
    called: BTreeMap<Function, bool>,
    /// The functions that are untold whatever the other ranks' records say.
    untold: BTreeSet<Function>,
}

impl Told {
    /// The functions that have a record on this rank.
    pub fn recorded(&self) -> impl Iterator<Item = Function> {
        self.called.iter().filter(|(_, has_record)| **has_record).map(|(&function, _)| function)
    }

    /// The untold functions, given those that have a record on any rank. A rank at the edge of a grid may call one
    /// only with `MPI_PROC_NULL`.
    pub fn untold(&self, recorded: &BTreeSet<Function>) -> BTreeSet<Function> {
        let lacks_records = |function: &&Function| needs_record(**function) && !recorded.contains(function);
        self.called.keys().filter(lacks_records).chain(&self.untold).copied().collect()
    }
}

/// Whether a function's requests match or complete in a way for which OTF2 has no record.
fn is_beyond_otf2(function: Function) -> bool {
    use Function as F;
    matches!(function, F::Bsend_init | F::Psend_init | F::Precv_init)
        || function.family() == Family::Collective && function.name().ends_with("_init")
}

/// Whether a function deals with other ranks.
fn needs_record(function: Function) -> bool {
    use Function as F;
    match function.family() {
        Family::PointToPoint => function <= F::Isendrecv_replace,
        Family::Probe => matches!(function, F::Probe | F::Mprobe),
        Family::Request => matches!(function, F::Start | F::Startall),
        Family::Collective => true,
        Family::Communicator => {
            function < F::Comm_free || (F::Intercomm_create..=F::Comm_join).contains(&function)
        }
        Family::OneSided => (F::Put..=F::Win_unlock_all).contains(&function) && function != F::Win_test,
        _ => false,
    }
}
