//! One rank's sums of work, set beside its calls of MPI.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_base::units;
use trace_format::{Frame, Nanos, SiteId, Ticks};
use trace_load::symbols::Call;
use trace_load::{Filter, Rank, Run};
use trace_replay::Walk;

use super::serial::{SerialCode, SerialTimes};
use super::{PARALLEL, ParallelRegion, ThreadTime};
use crate::regions::Stopwatch;
use crate::waits::timeline::{Counted, Piece, Timeline};

/// The threads of one rank.
pub(crate) struct RankThreads<'a> {
    pub rank: &'a Rank,
    pub threads: u32,
    /// The one with most idling first.
    pub regions: Vec<ParallelRegion>,
    /// The time within regions for which any thread is in MPI.
    held_by_mpi: Nanos,
    /// The time within regions that plain files take from the rank's computation.
    held_by_files: Nanos,
    serial: SerialTimes,
}

/// What the tracer has summed for one site of a region.
#[derive(Default)]
struct Sums {
    visits: f64,
    threads: u32,
    time: Nanos,
    busy: BTreeMap<u32, Nanos>,
}

/// The calls of MPI and the accesses to plain files within the regions that have one body.
#[derive(Clone, Copy, Default)]
struct Calls {
    /// The calls' time, and that for which any thread is in one.
    summed: Nanos,
    elapsed: Nanos,
    /// The accesses' time, and the part of it that is taken from the rank's computation.
    files_summed: Nanos,
    files_elapsed: Nanos,
}

pub(super) fn scaled(time: Nanos, share: f64) -> Nanos {
    Nanos((time.0 as f64 * share).round() as u64)
}

/// The place of the parallel region with this site.
pub(super) fn region_at(run: &Run, rank: &Rank, site: SiteId) -> Call {
    Call { function: PARALLEL, path: run.path(rank, site).clone() }
}

/// What the sites of one region have in common, whichever path opens it.
fn body_of(rank: &Rank, region: SiteId) -> Option<&Frame> {
    rank.trace.definitions.sites.get(&region)?.frames.first()
}

impl<'a> RankThreads<'a> {
    pub fn of(run: &Run, rank: &'a Rank, filter: &Filter) -> Self {
        let (regions, held_by_mpi, held_by_files, serial) = Default::default();
        let mut own = Self { rank, threads: 1, regions, held_by_mpi, held_by_files, serial };
        if !rank.trace.team_work.is_empty() {
            let counted = Counted::new(rank, &filter.window());
            let named_regions = Filter { region: filter.region.clone(), ..Filter::default() };
            let sums = own.read_sums(run, &counted, &named_regions);
            let calls = own.read_calls(run, &counted, &named_regions);
            own.make_regions(run, sums, &calls);
        }
        own
    }

    /// A slice that counts only in part is taken to be the same throughout.
    fn read_sums(&mut self, run: &Run, counted: &Counted, filter: &Filter) -> BTreeMap<SiteId, Sums> {
        let (timebase, kept) = (self.rank.timebase, filter.on(run, self.rank));
        let is_kept = |site| kept.keeps_call(trace_format::Function::Region_end, site, None);
        let mut regions = BTreeMap::<SiteId, Sums>::new();
        for batch in self.rank.team_work() {
            self.threads = self.threads.max(batch.most_threads);
            for slice in batch.slices {
                let span = timebase.time(slice.start)..timebase.time(slice.end);
                let share = units::share(counted.within(&span).0, (span.end - span.start).0);
                if share == 0.0 {
                    continue;
                }
                let part = |time: Ticks| scaled(timebase.duration(time), share);
                for (site, time) in slice.work.into_iter().filter(|(site, _)| is_kept(*site)) {
                    *regions.entry(site).or_default().busy.entry(slice.member).or_default() += part(time);
                }
                for opened in slice.opened.into_iter().filter(|opened| is_kept(opened.region)) {
                    let sums = regions.entry(opened.region).or_default();
                    sums.visits += opened.visits as f64 * share;
                    sums.threads = sums.threads.max(opened.threads);
                    sums.time += part(opened.time);
                    self.serial.add_region(&opened, part(opened.lead), part(opened.time));
                }
            }
        }
        regions
    }

    fn read_calls(&mut self, run: &Run, counted: &Counted, filter: &Filter) -> FxHashMap<&'a Frame, Calls> {
        let rank = self.rank;
        let body_around = |site| body_of(rank, *rank.trace.definitions.in_parallel.get(&site)?);
        let (kept, mut calls) = (filter.on(run, rank), FxHashMap::<_, Calls>::default());
        let mut stopwatch = (!filter.is_empty()).then(|| Stopwatch::new(filter.on(run, rank)));
        let (mut walk, mut timeline) = (Walk::new(rank), Timeline::new(rank));
        while let Some(step) = walk.step() {
            let (event, body) = (&step.event, body_around(step.event.shape.site));
            let mut sums =
                body.filter(|_| kept.keeps_shape(&event.shape)).map(|body| calls.entry(body).or_default());
            if step.enters {
                stopwatch.iter_mut().for_each(|stopwatch| stopwatch.see(event));
                if let Some(sums) = sums.as_mut().filter(|_| event.shape.function.is_plain_file())
                    && counted.within(&(event.start - Nanos(1)..event.start)) > Nanos(0)
                {
                    sums.files_summed += event.time;
                    sums.files_elapsed += timeline.time_in_files(event);
                }
                if event.shape.failed_poll {
                    self.serial.add_polls(event.shape.site, timeline.last.1);
                }
                if let Some(Piece { stretch, span, polled, in_files }) = timeline.enter(event) {
                    let whole = counted.within(&span);
                    let time = stopwatch.as_mut().map_or(whole, |stopwatch| stopwatch.lap(&span).min(whole));
                    sums.iter_mut().for_each(|sums| sums.elapsed += polled.min(time));
                    // Code next to a call within a region is in that region too, at least in part.
                    if body.is_none() && stretch.from.is_none_or(|from| body_around(from.1).is_none()) {
                        self.serial.add_stretch(stretch, time - polled - in_files);
                    }
                }
            }
            let left = if step.leaves { timeline.leave(event) } else { None };
            if let Some(sums) = sums.filter(|_| step.leaves && event.shape.function.is_mpi()) {
                sums.elapsed += left.map_or(Nanos(0), |piece| counted.within(&piece.span));
                if event.shape.depth == 0 {
                    sums.summed += counted.within(&(event.start..event.end)).min(event.time);
                }
            }
        }
        calls
    }

    /// The calls within a body are shared out among the paths that open it, by their times.
    fn make_regions(&mut self, run: &Run, sums: BTreeMap<SiteId, Sums>, calls: &FxHashMap<&Frame, Calls>) {
        let mut body_times = FxHashMap::<_, Nanos>::default();
        sums.iter()
            .for_each(|(&site, sums)| *body_times.entry(body_of(self.rank, site)).or_default() += sums.time);
        let (threads, mut regions) = (u64::from(self.threads), Vec::new());
        for (site, Sums { visits, threads: team, time, busy }) in sums {
            let body = body_of(self.rank, site);
            let calls = body.and_then(|body| calls.get(body)).copied().unwrap_or_default();
            let share = units::share(time.0, body_times[&body].0);
            let all_busy: Nanos = busy.values().copied().sum();
            let held = scaled(calls.elapsed, share).min(time);
            let mpi_ns = scaled(calls.summed, share).max(held).min(all_busy);
            // The sums do not tell when the threads idle. As far as it can be, it is while one is in MPI.
            let idle = time * threads - all_busy;
            let idle_in_mpi_ns = idle.min(held * threads - mpi_ns);
            let files_ns = scaled(calls.files_summed, share).min(all_busy - mpi_ns);
            self.held_by_mpi += held;
            self.held_by_files += scaled(calls.files_elapsed, share).min(time - held);
            regions.push(ParallelRegion {
                place: region_at(run, self.rank, site),
                visits: visits.round() as u64,
                threads: team,
                time_ns: time,
                work_ns: all_busy - mpi_ns - files_ns,
                files_ns,
                mpi_ns,
                idle_in_mpi_ns,
                idle_ns: idle - idle_in_mpi_ns,
                busy_ns: busy,
            });
        }
        self.regions = ParallelRegion::merged(regions.iter());
    }

    fn sum(&self, part: impl Fn(&ParallelRegion) -> Nanos) -> Nanos {
        self.regions.iter().map(part).sum()
    }

    /// The part of the time that the rank has `computed` for which lies outside parallel regions.
    pub fn serial_time(&self, computed: Nanos) -> Nanos {
        computed - (self.sum(|region| region.time_ns) - self.held_by_mpi - self.held_by_files)
    }

    /// The work of all its threads.
    pub(super) fn useful(&self, computed: Nanos) -> Nanos {
        self.serial_time(computed) + self.sum(|region| region.work_ns)
    }

    /// The threads' idle time within regions that is not MPI's doing.
    pub fn idle_in_regions(&self) -> Nanos {
        self.sum(|region| region.idle_ns)
    }

    /// Where the serial time lies, the longest first.
    pub fn serial_code(&self, run: &Run, computed: Nanos) -> Vec<(SerialCode, Nanos)> {
        self.serial.places(run, self.rank, self.serial_time(computed))
    }

    /// How the threads' time within `wall` divides, in nanoseconds.
    pub(super) fn time(&self, computed: Nanos, in_files: Nanos, wall: Nanos) -> ThreadTime {
        let (serial, others) = (self.serial_time(computed), u64::from(self.threads - 1));
        let in_files_outside_regions = in_files - self.held_by_files;
        let in_mpi_outside_regions =
            wall - serial - in_files_outside_regions - self.sum(|region| region.time_ns);
        let useful = self.useful(computed);
        let in_mpi = in_mpi_outside_regions + self.sum(|region| region.mpi_ns);
        let idle_in_mpi = in_mpi_outside_regions * others + self.sum(|region| region.idle_in_mpi_ns);
        let in_files = in_files_outside_regions + self.sum(|region| region.files_ns);
        let idle_in_files = in_files_outside_regions * others;
        // Where several threads open regions at once, each region has counted the others' teams as idle.
        let rest = wall * self.threads.into()
            - useful
            - in_mpi
            - idle_in_mpi
            - serial * others
            - in_files
            - idle_in_files;
        let parts = [
            useful,
            in_mpi,
            idle_in_mpi,
            serial * others,
            self.idle_in_regions().min(rest),
            in_files,
            idle_in_files,
        ];
        ThreadTime::of_parts(parts.map(|time| time.0 as f64))
    }
}
