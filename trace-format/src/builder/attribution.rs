//! Stacks, regions, counters and pauses of a synthetic rank.

use super::RankBuilder;
use crate::*;

impl RankBuilder {
    /// Sets the site of the next calls to these functions of `app.c`, outermost first, in `region`.
    pub fn stack(&mut self, functions: &[&str], region: RegionId) -> &mut Self {
        let frame = |name: &&str| Frame::Source { function: (*name).into(), file: "app.c".into(), line: 1 };
        self.site(Site { frames: functions.iter().rev().map(frame).collect(), region, ..Site::default() })
    }

    /// The region with this name and parameter within `parent`.
    pub fn region(&mut self, parent: RegionId, name: &str, parameter: Option<Parameter>) -> RegionId {
        let (region, regions) = (Region { parent, name: name.into(), parameter }, &self.definitions.regions);
        let known = regions.iter().find(|(_, known)| **known == region).map(|(id, _)| *id);
        let id = known.unwrap_or(RegionId(regions.len() as u32 + 1));
        self.define(Definition::Region(id, region));
        id
    }

    /// Spends `times` in a region, with the calls that `inside` adds.
    pub fn within(
        &mut self,
        region: RegionId,
        times: std::ops::Range<u64>,
        inside: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let counts = std::mem::take(&mut self.counts);
        inside(self.stack(&[], region).at(times.start..times.start).call(Function::Region_begin, &[]));
        (self.counts, self.lasted) = (counts, Some(times.end - times.start));
        self.stack(&[], region).at(times.end..times.end).call(Function::Region_end, &[])
    }

    /// Adds a reading of the counter `name` to the next call, or to the end of the next region.
    pub fn counted(&mut self, name: &str, before: u64, inside: u64) -> &mut Self {
        let known = self.definitions.counters.iter().find(|(_, known)| *known == name).map(|(id, _)| *id);
        let counter = known.unwrap_or(CounterId(self.definitions.counters.len() as u8));
        self.counts.push(Action::Counted { counter, before, inside });
        self.define(Definition::Counter(counter, name.into()))
    }

    /// Accesses a plain file from the current site, for all of the call's times.
    pub fn plain_file(&mut self, function: Function, path: &str, bytes: u64) -> &mut Self {
        let (before, times) = (self.site, self.times.clone());
        let site = self.definitions.sites.get(&before).cloned().unwrap_or_default();
        let action =
            |direction| Action::Io { file: CommId::NONE, direction, bytes: Bytes(bytes), pending: false };
        self.lasted = Some(times.end - times.start);
        self.site(Site { data_file: Some(path.into()), ..site }).at(times.end..times.end);
        self.call(function, function.plain_direction().map(action).as_slice()).site = before;
        self
    }

    /// Calls `MPI_Pcontrol`: level 0 pauses and level 1 resumes.
    pub fn pcontrol(&mut self, level: i32) -> &mut Self {
        self.define(Definition::Switch(Ticks(self.times.end), level != 0));
        self.call(Function::Pcontrol, &[Action::Value(level)])
    }

    /// Notes `count` unrecorded sends to `peer`, receives from it, or collectives.
    pub fn skipped(&mut self, operation: Operation, peer: u32, count: i32) -> &mut Self {
        let message =
            if operation == Operation::Collective { Message::on(self.comm) } else { self.message(peer, 0) };
        let Message { comm, peer, tag, .. } = message;
        let skipped = Skipped { operation, comm, peer, tag, channel: 0, count };
        self.call(Function::Skipped, &[Action::Skipped(skipped)])
    }

    /// Adds a batch of OpenMP's sums.
    pub fn team_work(&mut self, work: TeamWork) -> &mut Self {
        self.team_work.push(work);
        self
    }

    /// Adds a batch of samples.
    pub fn samples(&mut self, samples: Samples) -> &mut Self {
        self.batches.push(samples);
        self
    }
}
