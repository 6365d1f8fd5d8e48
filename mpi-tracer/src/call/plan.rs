//! All that is needed to record the calls from one path with the same key.

use std::ffi::c_int;

use trace_format::{Bytes, RegionId, Tag, TagAndSize, Template};

use super::completion::{Ended, Listing};
use super::describe::{Scale, Steps};
use super::row::Row;
use crate::abi::{Arguments, KEY_WORDS, Role, SeenArray};
use crate::features::Treatment;
use crate::features::selection::Omission;
use crate::handles::{CommInfo, Pending};
use crate::sites::{Footprint, PathId};
use crate::sys::rarely;

/// The most actions whose tags and sizes can follow a call's arguments.
pub const MOST_VARIED: usize = 3;

/// One argument of a key. Its mask is zero if the description never read it, as for one that MPI ignores.
#[derive(Clone, Copy, Default)]
pub struct KeyWord {
    pub value: u64,
    pub mask: u64,
}

/// A plan. What every call reads comes first.
#[derive(Default)]
#[repr(C)]
pub struct Plan {
    /// The address of the symbol that was called; 0 in a plan that no call may find.
    pub symbol: usize,
    pub path: PathId,
    pub region: RegionId,
    /// The next plan with the same hash, or 0.
    pub next: u16,
    /// The plan of the call that came after the last one with this plan. In a loop it does so again.
    pub successor: u16,
    /// The stack of that last call, unless its words do not tell its path.
    pub footprint: Footprint,
    /// Whether there is more to do after a call than its row's effect.
    pub is_unusual: bool,
    /// Whether the tags and sizes of the template's actions follow the arguments.
    pub varies: bool,
    /// A call with a higher tag misses, and so is judged.
    pub highest_tag: u32,
    /// The source that `outcome` has, if it is that of a receive.
    pub source: Option<c_int>,
    pub template: Template,
    pub scales: [Scale; MOST_VARIED],
    pub key: [KeyWord; KEY_WORDS],
    /// The operation that a call starts, if its effect is to make a request.
    pub started: Pending,
    /// The latest event, where that has other actions than the call in progress.
    pub outcome: Template,
    /// The requests that the latest wait or test was given, and those that it has ended.
    pub awaited: Listing,
    pub ended: Ended,
    pub arrays: Vec<SeenArray>,
    pub comm: CommInfo,
    pub steps: Steps,
    /// Whether a handle was unknown, and could not safely be asked about.
    pub needs_second_look: bool,
    pub treatment: Treatment,
    /// For whichever of `template` and `outcome` its calls end with.
    pub omission: Omission,
    /// Which of the template's actions is the target of a one-sided access.
    pub target_place: Option<usize>,
}

/// The tags and sizes of one call, with room for one more from its status.
pub type Values = [TagAndSize; MOST_VARIED + 1];

impl Plan {
    /// Whether a call has this plan's key, but for its path and region.
    #[inline(always)]
    pub fn fits(&self, args: &Arguments<'_>) -> bool {
        if self.symbol != std::ptr::from_ref(args.raw.symbol()).addr() {
            return false;
        }
        for (&role, word) in args.signature().key().iter().zip(&self.key) {
            if (args.key_word(role) ^ word.value) & word.mask != 0 {
                return false;
            }
        }
        for seen in if args.signature().describes_by_arrays { &self.arrays[..] } else { &[] } {
            if !args.repeats(seen) {
                return false;
            }
        }
        true
    }

    /// How many values a call has.
    #[inline(always)]
    pub fn values(&self, row: &Row) -> usize {
        row.values().unwrap_or(if self.varies { MOST_VARIED } else { 0 })
    }

    /// Works out a call's tags and sizes, and says whether the tags are valid and the sizes all from 0 to 4 GiB.
    #[inline(always)]
    pub fn vary(&self, row: &Row, args: &Arguments<'_>, values: &mut Values) -> bool {
        if args.has(Role::Displacement) {
            return self.vary_access(row, args, values);
        }
        let ((first, first_is_valid), (second, second_is_valid)) =
            (self.tag(args, Role::Tag), self.tag(args, Role::ReceiveTag));
        let (tags, mut all_bits) = ([first, second, Tag::ANY], 0);
        for index in 0..row.values().unwrap_or(MOST_VARIED) {
            let bytes = self.scales[index].bytes(*args);
            values[index] = TagAndSize::new(tags[index], Bytes(bytes));
            all_bits |= bytes;
        }
        first_is_valid && second_is_valid && all_bits >> 32 == 0
    }

    /// One of a call's tags, and whether it is valid.
    #[inline(always)]
    fn tag(&self, args: &Arguments<'_>, role: Role) -> (Tag, bool) {
        let (tag, is_of_send) = (args.int(role), role == Role::Tag && args.has(Role::Destination));
        if !args.has(role) {
            (Tag::ANY, true)
        } else if tag as u32 <= self.highest_tag {
            (Tag(tag), true)
        } else if !is_of_send && tag == args.abi.predefined.any_tag {
            (Tag::ANY, true)
        } else {
            rarely();
            (args.abi.tag(tag), false)
        }
    }

    /// The same for a one-sided access, whose target has the lower half of its displacement for a tag.
    #[inline(always)]
    fn vary_access(&self, row: &Row, args: &Arguments<'_>, values: &mut Values) -> bool {
        let (count, mut all_bits) = (row.values().unwrap_or(MOST_VARIED), 0);
        for (index, value) in values[..count].iter_mut().enumerate() {
            // Only a call that also fetches can lack one of the actions before its target.
            let is_target = if count == 2 { index == 1 } else { self.target_place == Some(index) };
            let tag = if is_target { Tag(args.int(Role::Displacement)) } else { Tag::ANY };
            let bytes = self.scales[index].accessed_bytes(*args, is_target);
            *value = TagAndSize::new(tag, Bytes(bytes));
            all_bits |= bytes;
        }
        all_bits >> 32 == 0
    }
}
