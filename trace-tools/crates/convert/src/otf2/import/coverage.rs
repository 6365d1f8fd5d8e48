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

    pub fn has_called(&self, functions: &[Function]) -> bool {
        functions.iter().any(|function| self.called.contains_key(function))
    }

    /// The untold functions. A rank whose records end early may well have had requests open.
    pub fn untold(self, is_cut: bool) -> BTreeSet<Function> {
        let is_untold = |&(function, has_record): &(Function, bool)| {
            is_beyond_otf2(function) || needs_record(function) && !has_record
        };
        let called = self.called.iter().map(|(&function, &has_record)| (function, has_record));
        let never_ended = |function: &Function| !is_cut || self.called.get(function) != Some(&true);
        let unended = self.unended.values().map(|function| function.base()).filter(never_ended);
        called
            .filter(is_untold)
            .map(|(function, _)| function)
            .chain(unended)
            .chain(self.mistold.iter().copied())
            .collect()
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
