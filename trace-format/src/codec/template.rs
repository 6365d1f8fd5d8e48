//! Templates: shapes that stand for every call that differs from them only in tags and sizes.
//!
//! Such a call is a *variant*: its template, and a [`TagAndSize`] for each action. An action without a
//! tag ignores that half, and one without a size both.

use crate::codec::words::{self, actions_of, pair};
use crate::{Action, Bytes, Head, TagAndSize};

/// Gives the actions of `shape` the tags and sizes of a variant.
pub(crate) fn vary(shape: &mut [u64], variant: impl IntoIterator<Item = TagAndSize>) {
    let mut rest = shape.get_mut(1..).unwrap_or_default();
    for value in variant {
        let Some(action) = rest.first().copied().and_then(|lead| rest.split_off_mut(..words::width(lead)))
        else {
            return;
        };
        if let [lead, address, size, ..] = action {
            if words::has_message(*lead) {
                *address = pair(*address as u32, value.tag().0 as u32);
            }
            if words::has_message(*lead) || words::has_blocks(*lead) {
                *size = value.size_like(Bytes(*size)).0;
            }
        }
    }
}

/// A shape that is recorded again and again. It remembers its number in the open segment of one ring.
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub(crate) words: Vec<u64>,
    /// How many requests it starts.
    pub(crate) requests: u32,
    /// The segment that has it, or 0.
    pub(crate) generation: u64,
    pub(crate) placed: Placed,
    is_changed: bool,
}

/// What stands for a template in the segment that has it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Placed {
    pub number: u16,
    /// The first word of its variants' records, and of a frame that refers to it.
    pub variant_lead: u64,
    pub frame_lead: u64,
}

impl Template {
    /// The template of a call with these actions.
    pub fn new(head: Head, actions: &[Action]) -> Self {
        let mut template = Self::default();
        template.set(head, actions);
        template
    }

    /// Makes this the template of a call with these actions.
    pub fn set(&mut self, head: Head, actions: &[Action]) {
        self.words.clear();
        self.words.push(head.0);
        actions.iter().for_each(|action| action.encode(&mut self.words));
        self.changed(words::requests_started(&self.words));
    }

    /// Makes this `other` with one more action, which starts no request.
    pub fn set_to_extension(&mut self, other: &Self, action: &Action) {
        self.words.clone_from(&other.words);
        action.encode(&mut self.words);
        self.changed(other.requests);
    }

    /// Notes that it has new words, which start so many `requests`.
    #[inline(always)]
    pub(crate) fn changed(&mut self, requests: u32) {
        (self.requests, self.generation, self.is_changed) = (requests, 0, true);
    }

    /// Its first word.
    #[inline(always)]
    pub fn head(&self) -> Head {
        Head(self.words.first().copied().unwrap_or(0))
    }

    /// How many requests it starts.
    #[inline(always)]
    pub fn requests(&self) -> u32 {
        self.requests
    }

    /// The actions of one of its variants. With an empty `variant` they are the template's own.
    #[inline]
    pub fn actions<'a>(&'a self, variant: &'a [TagAndSize]) -> impl Iterator<Item = Action> + 'a {
        let mut values = variant.iter();
        actions_of(&self.words).filter_map(move |words| {
            let mut action = Action::decode(words)?;
            values.next().inspect(|&&value| action.set_tag_and_size(value));
            Some(action)
        })
    }

    /// Says whether it has changed since this was last asked.
    #[inline(always)]
    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.is_changed)
    }

    #[inline]
    fn replace_from<const N: usize>(&mut self, place: usize, words: [u64; N]) {
        self.words.truncate(place);
        self.words.extend(words);
        self.changed(0);
    }

    /// Begins to replace the actions from one on, with ones that start no request. Those before it have four words.
    #[inline(always)]
    pub fn rewrite_from(&mut self, action: usize) -> Rewriter<'_> {
        Rewriter { template: self, length: 1 + 4 * action }
    }
}

/// Replaces a template's actions. If they come out as they were, as in a loop, it keeps its number.
pub struct Rewriter<'a> {
    template: &'a mut Template,
    length: usize,
}

impl Rewriter<'_> {
    /// Adds an action, as its words.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, action: [u64; N]) {
        let before = self.template.words[self.length..].first_chunk::<N>();
        if before != Some(&action) {
            self.template.replace_from(self.length, action);
        }
        self.length += N;
    }

    /// Drops the old actions that are left over.
    #[inline(always)]
    pub fn finish(self) {
        if self.template.words.len() != self.length {
            self.template.replace_from(self.length, []);
        }
    }
}
