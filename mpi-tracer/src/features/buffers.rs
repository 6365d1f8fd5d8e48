//! `MPITRACE_CHECK=buffers`: records where each call's buffers lie, and whether the data that an operation
//! sends is still the same when it ends.

use std::sync::{LazyLock, Mutex, Once};

use trace_format::sums::lent::{Lent, Loan};
use trace_format::{Action, Direction, Function, Head, RequestId, SiteId, Verb};

use super::selection;
use crate::handles::Placement;
use crate::sys::messages::say;
use crate::sys::process::keeping_errno;
use crate::sys::{lock, memory};

/// The data that pending operations send, whichever thread has started them.
static OUTGOING: LazyLock<Mutex<Lent<Outgoing>>> = LazyLock::new(Mutex::default);

struct Outgoing {
    placement: Placement,
    checksum: u64,
    /// The call that has started the operation.
    function: Function,
    site: SiteId,
}

impl Outgoing {
    fn change(&self) -> Option<Action> {
        let has_changed = checksum(&self.placement).is_some_and(|now| now != self.checksum);
        has_changed.then_some(Action::Changed { function: self.function, site: self.site })
    }
}

/// The checksum of a buffer, unless it cannot be read, as in a device's memory.
fn checksum(placement: &Placement) -> Option<u64> {
    let error = match keeping_errno(|| memory::checksum(placement.addresses())) {
        Ok(checksum) => return Some(checksum),
        Err(error) => error,
    };
    if error.raw_os_error() != Some(libc::EFAULT) {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            say(format!("changes of buffers are not seen, since process_vm_readv fails: {error}"))
        });
    }
    None
}

/// The changes in the buffers of the one-sided accesses that a call is about to complete. Once it has, other
/// ranks may rightly write to a buffer that lies in a window.
pub fn before(actions: impl Iterator<Item = Action>, next: RequestId) -> Vec<Action> {
    let synchronisations = actions.filter(|action| !matches!(action, Action::Request(_)));
    let ended = Vec::from_iter(synchronisations.flat_map(|action| lock(&OUTGOING).take_ended(&action, next)));
    // A call that was left out may have completed them long ago.
    ended.iter().filter(|_| !selection::is_in_use()).filter_map(Outgoing::change).collect()
}

/// Adds to the `actions` of a call that has returned: its `placements`, and the changes in the buffers of the
/// requests that it has completed. `next` is the first request that it starts.
pub fn after(head: Head, placements: &[Placement], actions: &mut Vec<Action>, next: RequestId) {
    let mut added = Vec::new();
    for action in actions.iter() {
        if let Action::Request(news) = action {
            let ended = lock(&OUTGOING).take_ended(action, next);
            let is_comparable = news.verb == Verb::Completed && !selection::is_in_use();
            added.extend(ended.iter().filter(|_| is_comparable).filter_map(Outgoing::change));
        }
    }
    let has_failed = matches!(actions.last(), Some(Action::Failure { .. }));
    for placement in placements.iter().filter(|_| !has_failed) {
        added.push(Action::Buffer(placement.buffer));
        if placement.buffer.direction == Direction::Out
            && let Some(loan) = Loan::of(&placement.buffer, actions, next, !selection::is_in_use())
            && let Some(checksum) = checksum(placement)
        {
            let (function, site) = (head.with(&[]).function, head.site());
            lock(&OUTGOING).add(loan, Outgoing { placement: placement.clone(), checksum, function, site });
        }
    }
    actions.extend(added);
}
