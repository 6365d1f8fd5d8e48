//! Handles that are made and never freed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::Rank;

use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::inspector::Inspector;
use crate::{Fault, Kind};

/// For each site that makes handles: how many are not freed, and the call that made the first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct HandleLeaks(BTreeMap<(HandleKind, SiteId), (i64, Option<CallRef>)>);

impl HandleLeaks {
    #[cold]
    #[inline(never)]
    fn count(&mut self, rank: &Rank, event: &Event<'_>, action: &Action) {
        match *action {
            Action::Make { kind, .. } => {
                let (open, first) = self.0.entry((kind, event.shape.site)).or_default();
                *open += 1;
                first.get_or_insert_with(|| CallRef::of(rank, event, None));
            }
            Action::Free { kind, made_at, .. } => self.0.entry((kind, made_at)).or_default().0 -= 1,
            _ => {}
        }
    }
}

impl Inspector for HandleLeaks {
    #[inline(always)]
    fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, _: &mut Collector<'_>) {
        if matches!(action, Action::Make { .. } | Action::Free { .. }) {
            self.count(rank, event, action);
        }
    }

    fn finish(ranks: &[(&Self, bool)], found: &mut Collector<'_>) {
        let whole = ranks.iter().filter(|(_, is_whole)| *is_whole);
        for (&(kind, _), &(open, first)) in whole.flat_map(|(own, _)| &own.0) {
            if let (Ok(open @ 1..), Some(call)) = (u64::try_from(open), first) {
                found.add_call(leak(kind), call, open, Fault::NeverFreed(kind, open));
            }
        }
    }
}

fn leak(kind: HandleKind) -> Kind {
    match kind {
        HandleKind::Communicator => Kind::CommunicatorLeak,
        HandleKind::Window => Kind::WindowLeak,
        HandleKind::File => Kind::FileLeak,
        HandleKind::Datatype => Kind::DatatypeLeak,
        HandleKind::PersistentRequest => Kind::PersistentRequestLeak,
        HandleKind::Group => Kind::GroupLeak,
        HandleKind::Op => Kind::OpLeak,
        HandleKind::Info => Kind::InfoLeak,
        HandleKind::Errhandler => Kind::ErrhandlerLeak,
        HandleKind::Keyval => Kind::KeyvalLeak,
        HandleKind::Session => Kind::SessionLeak,
    }
}
