//! Finds in time the work that a wait is blamed on: the last passage through its stretch of code.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::{Item, Rank, Run};

use super::layout::Layout;
use crate::waits::{Stretch, Wait};

/// A thread, and when it was in a stretch.
pub type Passage = (ThreadId, Range<Nanos>);

/// The passage for each wait, where its rank is in the timeline.
pub fn locate(run: &Run, layout: &Layout<'_>, waits: &[Wait]) -> Vec<Option<Passage>> {
    let mut by_rank = BTreeMap::<WorldRank, Vec<(Nanos, Stretch, usize)>>::new();
    for (index, Wait { cause: (rank, stretch), span, .. }) in waits.iter().enumerate() {
        if layout.row(*rank, ThreadId(0)).is_some() {
            by_rank.entry(*rank).or_default().push((span.end, *stretch, index));
        }
    }
    let of_rank = |(rank, questions)| run.rank(rank).map_or_else(Vec::new, |rank| search(rank, questions));
    let found: Vec<_> = by_rank.into_par_iter().flat_map_iter(of_rank).collect();
    let mut passages = vec![None; waits.len()];
    found.into_iter().for_each(|(index, passage)| passages[index] = Some(passage));
    passages
}

/// Answers when a stretch was last passed before a time.
fn search(rank: &Rank, mut questions: Vec<(Nanos, Stretch, usize)>) -> Vec<(usize, Passage)> {
    questions.sort_unstable_by(|a, b| b.cmp(a));
    let mut latest: FxHashMap<Stretch, Option<Passage>> =
        questions.iter().map(|asked| (asked.1, None)).collect();
    let (mut answers, mut stream) = (Vec::new(), rank.stream());
    let mut previous = ((Function::Init, SiteId::NONE), rank.run_time().start);
    let mut pass = |event: Option<&Event<'_>>| {
        while let Some((_, stretch, index)) =
            questions.pop_if(|asked| event.is_none_or(|next| next.start > asked.0))
        {
            answers.extend(latest[&stretch].clone().map(|passage| (index, passage)));
        }
        if let Some(event) = event.filter(|event| event.shape.function.is_mpi() && !event.shape.failed_poll) {
            let call = (event.shape.function, event.shape.site);
            let (before, since) = std::mem::replace(&mut previous, (call, event.end));
            for (from, span) in
                [(Some(before), since.min(event.start)..event.start), (None, event.start..event.end)]
            {
                latest
                    .entry(Stretch { from, to: call })
                    .and_modify(|last| *last = Some((event.thread, span)));
            }
        }
        !questions.is_empty()
    };
    while let Some(item) = stream.next() {
        if matches!(item, Item::Event(event) if !pass(Some(&event))) {
            break;
        }
    }
    rank.open_calls().for_each(|event| _ = pass(Some(&event)));
    pass(None);
    answers
}
