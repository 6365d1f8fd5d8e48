//! Requests that a rank that finished never completed.

use trace_load::Rank;

use crate::collector::Collector;
use crate::replay::Replay;
use crate::{Fault, Kind, hang};

/// Reports those of the ranks that have dropped events, from their checkpoints.
pub(crate) fn report_from_checkpoints(found: &mut Collector<'_>) {
    let has_dropped = |rank: &&Rank| rank.is_complete() && rank.trace.header.dropped.count() > 0;
    for (call, times) in found.run.ranks.iter().filter(has_dropped).flat_map(hang::unended_requests) {
        found.add_call(Kind::RequestLeak, call, times, Fault::NeverCompleted);
    }
}

/// Reports those that a replay has left open. An operation that has no partner either is reported for that alone.
pub(crate) fn report(replay: &mut Replay<'_, '_>) {
    let players = replay.run.ranks.iter().zip(&replay.players);
    for (_, player) in players.filter(|(rank, player)| rank.is_complete() && !player.gapped) {
        let operations =
            player.requests.iter().map(|(request, &id)| (request, &replay.operations[id as usize]));
        let matched = operations
            .filter(|(_, operation)| operation.met)
            .map(|(request, operation)| (request, &operation.call));
        let mut open: Vec<_> = matched.chain(&player.local_requests).collect();
        open.retain(|(request, _)| !player.ended_early.contains(request));
        open.sort_by_key(|(request, _)| **request);
        open.dedup_by_key(|(request, call)| (request.thread, call.start, call.function, call.site));
        for (_, &call) in open {
            replay.found.add_call(Kind::RequestLeak, call, 1, Fault::NeverCompleted);
        }
    }
}
