//! Which messages the open receives of a stuck rank have taken.
//!
//! The trace does not say that of a wildcard that was never completed. But the rank goes on waiting,
//! so the wildcards chose in a way that leaves a receive empty, and most likely the last.

use rustc_hash::FxHashSet;
use trace_base::order::Order;
use trace_format::WorldRank;

/// The search compares about so many pairs of a receive and a message.
const EFFORT: usize = 100_000;

/// The message that each receive takes, if any.
type Deal = Vec<Option<usize>>;

/// Deals messages, which are from `senders` and each one's in order, to `receives` receives in the order
/// of their posting. Of equal deals, it gives the one that takes the earliest messages.
pub(crate) fn deal(receives: usize, senders: &[WorldRank], fits: impl Fn(usize, usize) -> bool) -> Deal {
    let Some(last) = receives.checked_sub(1) else { return Vec::new() };
    let wanted: FxHashSet<_> =
        (0..senders.len()).filter(|&message| fits(last, message)).map(|message| senders[message]).collect();
    // Gives a deal, and the number of senders that each receive could choose from.
    let deal_by = |picks: &[usize]| -> (Deal, Vec<usize>) {
        let mut taken = vec![false; senders.len()];
        let take = |receive: usize| {
            let mut seen = FxHashSet::default();
            let mut choices: Vec<_> = (0..senders.len())
                .filter(|&message| !taken[message] && fits(receive, message) && seen.insert(senders[message]))
                .collect();
            // Among thousands of senders the search gets no further than the likeliest.
            choices.order_by_key(|&message| !wanted.contains(&senders[message]));
            let choice = choices.get(picks[receive]).copied();
            if let Some(message) = choice {
                taken[message] = true;
            }
            (choice, choices.len())
        };
        (0..receives).map(take).unzip()
    };
    let hunger = |deal: &Deal| deal.iter().rev().map(Option::is_none).collect::<Vec<_>>();
    let mut picks = vec![0; receives];
    let (mut best, mut widths) = deal_by(&picks);
    for _ in 0..EFFORT / (receives * senders.len()).max(1) {
        let turn = (0..last).rfind(|&receive| picks[receive] + 1 < widths[receive]);
        let Some(turn) = turn.filter(|_| best[last].is_some()) else { break };
        picks[turn] += 1;
        picks[turn + 1..].fill(0);
        let next;
        (next, widths) = deal_by(&picks);
        if hunger(&next) > hunger(&best) {
            best = next;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Deals one message from each of several senders to wildcards. Both are given by their tags.
    fn by_tags(asked: &[Option<u8>], sent: &[u8]) -> Deal {
        let senders: Vec<_> = (0..sent.len() as u32).map(WorldRank).collect();
        deal(asked.len(), &senders, |receive, message| asked[receive].is_none_or(|tag| tag == sent[message]))
    }

    #[test]
    fn wildcards_take_what_the_last_receive_needs() {
        assert_eq!(by_tags(&[None, Some(1)], &[0, 1]), [Some(1), None]);
        assert_eq!(by_tags(&[None, Some(1), None], &[1, 0]), [Some(1), Some(0), None]);
    }

    #[test]
    fn a_receive_that_must_have_a_message_gets_one() {
        assert_eq!(by_tags(&[None, Some(1)], &[1, 1]), [Some(0), Some(1)]);
    }
}
