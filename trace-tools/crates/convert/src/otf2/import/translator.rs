//! Turns one rank's records into events: it follows each thread's regions, and makes a call of each of MPI's.

use rustc_hash::FxHashSet;
use trace_format::*;

use super::actions::{Deeds, Describer};
use super::catalogue::{Catalogue, Meaning};
use super::coverage::Told;
use super::emitter::{Draft, Emitter};
use super::meter::{Meter, Totals};
use super::record::{Envelope, Outcome, Record, Started, Timed};
use super::samples::Sampler;
use super::sink::Sink;
use super::sites::{Place, Sites};
use super::survey::Queue;
use crate::otf2::codes::Attribute;
use crate::otf2::collectives::Op;

/// What a rank's records say of its life.
#[derive(Clone, Default)]
pub struct Life {
    /// The times of its first and its last record.
    pub first: Option<Nanos>,
    pub last: Nanos,
    /// The end of `MPI_Init` and the start of `MPI_Finalize`.
    pub started: Option<Nanos>,
    pub finalizing: Option<Nanos>,
    /// The string that names its program.
    pub program: Option<u32>,
    pub has_paused: bool,
    /// Why its records end early, if they do.
    pub stop: Option<String>,
    pub told: Told,
}

/// The values of the attributes of a record, in the order of [`Attribute::ALL`].
#[derive(Clone, Copy, Default)]
struct Notes([Option<u64>; Attribute::ALL.len()]);

impl Notes {
    fn get(&self, attribute: Attribute) -> Option<u64> {
        self.0[attribute as usize]
    }

    fn id(&self, attribute: Attribute) -> Option<u32> {
        self.get(attribute).map(|value| value as u32)
    }
}

struct Call {
    function: Function,
    place: Place,
    start: Nanos,
    notes: Notes,
    deeds: Deeds,
}

/// What a thread is in.
enum Level {
    /// A region, since this time and these totals.
    Region(RegionId, Nanos, Totals),
    /// The next of the thread's calls.
    Call,
    /// Something that the trace does not show.
    Hidden,
}

struct Thread {
    /// Each with the archive's region, outermost first.
    levels: Vec<(u32, Level)>,
    region: RegionId,
    calls: Vec<Call>,
    /// Those of the next record.
    notes: Notes,
    /// The time of its last record, and of its last `CollectiveBegin`.
    last: Nanos,
    collective_began: Option<Nanos>,
    has_called_mpi: bool,
    emitter: Emitter,
    meter: Meter,
    sampler: Sampler,
}

impl Thread {
    /// How many calls of MPI it is in.
    fn depth(&self) -> u8 {
        self.calls.iter().filter(|call| call.function.is_mpi()).take(u8::MAX.into()).count() as u8
    }
}

pub struct Translator<'a> {
    catalogue: &'a Catalogue,
    sink: &'a mut dyn Sink,
    describer: Describer<'a>,
    sites: Sites<'a>,
    threads: Vec<Thread>,
    life: Life,
    /// A call that never returned.
    unfinished: Option<Function>,
}

impl<'a> Translator<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        rank: WorldRank,
        out_of_step: &'a FxHashSet<CommId>,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let thread = |id| {
            let (levels, region, calls, notes, last, collective_began, meter, sampler) = Default::default();
            let emitter = Emitter::new(ThreadId(id as u32));
            Thread {
                levels,
                region,
                calls,
                notes,
                last,
                collective_began,
                has_called_mpi: false,
                emitter,
                meter,
                sampler,
            }
        };
        let threads = Vec::from_iter((0..catalogue.processes[rank.0 as usize].threads.len()).map(thread));
        (1..threads.len())
            .for_each(|thread| sink.define(Definition::CallsMpi(ThreadId(thread as u32), false)));
        let (describer, sites) = (Describer::new(catalogue, rank, out_of_step), Sites::new(catalogue));
        Self { catalogue, sink, describer, sites, threads, life: Life::default(), unfinished: None }
    }

    /// Says, before all else, in which queues this rank's receives cannot be paired, and lets the sends go that no
    /// receive is left for.
    pub fn doubt(&mut self, queues: &[(Queue, i64)], at: Nanos) {
        for &(Queue { comm, from, tag, .. }, surplus) in queues {
            let Some(peer) =
                self.describer.comms.peers(self.sink, comm).and_then(|peers| peers.position(from))
            else {
                continue;
            };
            let (operation, peer) = (Operation::Receive, Peer::Rank(peer));
            let skipped = |count| Action::Skipped(Skipped { operation, comm, peer, tag, channel: 0, count });
            let unreceived = (surplus > 0).then(|| skipped(surplus.try_into().unwrap_or(i32::MAX)));
            let actions = unreceived.into_iter().chain([skipped(Skipped::IN_DOUBT)]).collect();
            self.threads[0]
                .emitter
                .emit(self.sink, &mut Draft::instant(Function::Skipped, SiteId::NONE, at, actions));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.sink.has_failed()
    }

    pub fn add(&mut self, Timed { thread: id, at, record }: Timed) {
        let (catalogue, thread) = (self.catalogue, &mut self.threads[id.0 as usize]);
        self.life.first.get_or_insert(at);
        self.life.last = at;
        let region_of = |context| catalogue.raw.contexts.get(&context).map(|context| context.region);
        match record {
            Record::Attribute(attribute, value) => {
                catalogue
                    .attributes
                    .get(&attribute)
                    .inspect(|&&known| thread.notes.0[known as usize] = Some(value));
                return;
            }
            Record::Metric(member, bits) => {
                catalogue.metrics.get(&member).inspect(|&&metric| thread.meter.read(metric, bits));
                return;
            }
            Record::Program(name) => self.life.program = Some(name),
            Record::Switch(is_on) => {
                self.life.has_paused |= !is_on;
                self.sink.define(Definition::Switch(Ticks(at.0), is_on));
            }
            Record::Enter(region) => self.enter(id, at, region, None),
            Record::EnterContext(context) => {
                region_of(context).into_iter().for_each(|region| self.enter(id, at, region, Some(context)));
            }
            Record::Leave(region) => self.leave(id, at, region),
            Record::LeaveContext(context) => {
                region_of(context).into_iter().for_each(|it| self.leave(id, at, it))
            }
            Record::Sample { context, generator } => self.sample(id, at, context, generator),
            Record::CollectiveBegin => thread.collective_began = Some(at),
            _ => self.describe(id, at, record),
        }
        self.threads[id.0 as usize].last = at;
    }

    fn enter(&mut self, id: ThreadId, at: Nanos, region: u32, context: Option<u32>) {
        let thread = &mut self.threads[id.0 as usize];
        let notes = std::mem::take(&mut thread.notes);
        let level = match self.catalogue.meaning(region) {
            Meaning::Call(function) => {
                let (context, source) = (context.or(notes.id(Attribute::Path)), notes.id(Attribute::Site));
                let data_file =
                    notes.id(Attribute::DataFile).and_then(|it| self.catalogue.raw.files.get(&it)).copied();
                let place = Place { region: thread.region, context, source, data_file };
                thread.meter.lap(thread.depth() > 0);
                thread.calls.push(Call { function, place, start: at, notes, deeds: Deeds::default() });
                Level::Call
            }
            Meaning::Code if thread.calls.is_empty() => {
                thread.region = self.sites.region(self.sink, thread.region, region);
                let site = self.sites.of_markers(self.sink, thread.region);
                thread.meter.lap(false);
                let counts = thread.meter.take(None).collect();
                thread.emitter.emit(self.sink, &mut Draft::instant(Function::Region_begin, site, at, counts));
                Level::Region(thread.region, at, thread.meter.totals())
            }
            Meaning::Code | Meaning::Unrecorded => Level::Hidden,
        };
        thread.levels.push((region, level));
        if let [Some(peer), Some(comm), Some(tag)] =
            [Attribute::FoundSender, Attribute::FoundComm, Attribute::FoundTag].map(|it| notes.id(it))
        {
            self.describe(id, at, Record::Found(Envelope { peer, comm, tag, bytes: 0 }));
        }
    }

    /// Leaves a region, and any within it whose ends are missing.
    fn leave(&mut self, id: ThreadId, at: Nanos, region: u32) {
        if let Some(place) = self.threads[id.0 as usize].levels.iter().rposition(|level| level.0 == region) {
            self.leave_down_to(id, at, place);
        }
    }

    fn leave_down_to(&mut self, id: ThreadId, at: Nanos, levels: usize) {
        while self.threads[id.0 as usize].levels.len() > levels {
            let thread = &mut self.threads[id.0 as usize];
            match thread.levels.pop().map(|(_, level)| level) {
                Some(Level::Call) => {
                    thread.calls.pop().into_iter().for_each(|call| self.end_call(id, at, call))
                }
                Some(Level::Region(region, since, totals)) => {
                    thread.region = self.sites.parent(region);
                    let site = self.sites.of_markers(self.sink, region);
                    thread.meter.lap(false);
                    let counts = thread.meter.take(Some(&totals)).collect();
                    let mut end =
                        Draft { time: at - since, ..Draft::instant(Function::Region_end, site, at, counts) };
                    thread.emitter.emit(self.sink, &mut end);
                }
                Some(Level::Hidden) | None => {}
            }
        }
    }

    fn sample(&mut self, id: ThreadId, at: Nanos, context: u32, generator: u32) {
        let thread = &mut self.threads[id.0 as usize];
        let weight = std::mem::take(&mut thread.notes).get(Attribute::Time).map(Nanos);
        if thread.depth() == 0 {
            let weight = weight.or(self.catalogue.period(generator)).unwrap_or(at - thread.last);
            thread.sampler.add(self.catalogue, context, at, weight);
        }
        if thread.sampler.is_full() {
            thread.sampler.flush(self.sink, id);
        }
    }

    /// Adds a record to the call that it is in. One of MPI's that is in none becomes a call of its own.
    fn describe(&mut self, id: ThreadId, at: Nanos, record: Record) {
        let thread = &mut self.threads[id.0 as usize];
        let began =
            matches!(record, Record::CollectiveEnd(..)).then(|| thread.collective_began.take()).flatten();
        if let Some(call) = thread.calls.last_mut() {
            self.describer.add(self.sink, call.function, &mut call.deeds, record);
        } else if let Some(function) = implied_function(record) {
            let (place, mut deeds) = (Place { region: thread.region, ..Place::default() }, Deeds::default());
            self.describer.add(self.sink, function, &mut deeds, record);
            let start = began.filter(|&began| began >= thread.last).unwrap_or(at);
            self.end_call(id, at, Call { function, place, start, notes: Notes::default(), deeds });
        }
    }

    fn end_call(&mut self, id: ThreadId, end: Nanos, Call { function, place, start, notes, deeds }: Call) {
        if notes.get(Attribute::Unfinished).is_some() && function != Function::Finalize {
            self.unfinished = Some(function);
            return;
        }
        let (thread, Deeds { actions, started, data_file }) = (&mut self.threads[id.0 as usize], deeds);
        let data_file = place.data_file.or(data_file).filter(|_| function.is_plain_file());
        let site = self.sites.site(self.sink, function, Place { data_file, ..place });
        let (depth, calls) = (thread.depth(), notes.get(Attribute::Calls));
        let mut draft = Draft {
            function,
            site,
            depth,
            actions,
            start,
            end,
            time: end - start,
            calls: calls.unwrap_or(1).max(1),
        };
        if function.is_plain_file() {
            thread.emitter.emit(self.sink, &mut summed_accesses(draft, notes));
            return;
        }
        if !std::mem::replace(&mut thread.has_called_mpi, true) && id != ThreadId(0) {
            self.sink.define(Definition::CallsMpi(id, true));
        }
        self.describer.coverage.note_call(function, !draft.actions.is_empty());
        match function {
            Function::Init | Function::Init_thread => self.life.started = Some(end),
            Function::Finalize => self.life.finalizing = Some(start),
            _ => {}
        }
        thread.meter.lap(true);
        let is_unfinished =
            |action: &Action| matches!(action, Action::Request(Request { verb: Verb::Awaited, .. }));
        let has_found_nothing = draft.actions.iter().all(is_unfinished);
        if has_found_nothing && (calls.is_some() || !draft.actions.is_empty()) {
            draft.end = notes.get(Attribute::Span).map_or(end, |span| start + Nanos(span));
            return thread.emitter.fold(draft);
        }
        draft.actions.retain(|action| !is_unfinished(action));
        draft.actions.extend(thread.meter.take(None));
        let event = thread.emitter.emit(self.sink, &mut draft);
        self.describer.open_requests(&event, &started);
    }

    /// Ends whatever is still open. `damage` says why the records have ended early, if they are known to have.
    pub fn finish(mut self, damage: Option<String>) -> Life {
        let end = self.life.last;
        for id in (0..self.threads.len() as u32).map(ThreadId) {
            // TAU closes its archive within `MPI_Finalize`. No other call that is never left counts.
            for call in &mut self.threads[id.0 as usize].calls {
                call.notes.0[Attribute::Unfinished as usize] = Some(1);
            }
            self.leave_down_to(id, end, 0);
            let thread = &mut self.threads[id.0 as usize];
            thread.emitter.close_folds(self.sink, end);
            thread.sampler.flush(self.sink, id);
        }
        let Self { mut life, describer: Describer { coverage, .. }, unfinished, .. } = self;
        let stop = match unfinished {
            _ if life.finalizing.is_some() => None,
            Some(function) => Some(format!("the archive ends within {function}")),
            None => life.started.map(|_| "the archive ends before MPI_Finalize".into()),
        };
        life.stop = damage.or(stop);
        life.told = coverage.finish(life.stop.is_some());
        life
    }
}

/// Accesses to a plain file stand at their end, and have the size of one.
fn summed_accesses(mut draft: Draft, notes: Notes) -> Draft {
    for action in &mut draft.actions {
        if let Action::Io { bytes, .. } = action {
            bytes.0 /= draft.calls;
        }
    }
    let depth = draft.depth.max(notes.get(Attribute::Elsewhere).is_some().into());
    Draft { depth, start: draft.end, time: notes.get(Attribute::Time).map_or(draft.time, Nanos), ..draft }
}

/// The function that a record stands for if no region says so.
fn implied_function(record: Record) -> Option<Function> {
    Some(match record {
        Record::Send(_) => Function::Send,
        Record::Receive(_) => Function::Recv,
        Record::CollectiveEnd(_, ending) => Op::numbered(ending.op).function(false)?,
        Record::Start { what: Started::Send(_), .. } => Function::Isend,
        Record::Start { what: Started::Receive, .. } => Function::Irecv,
        Record::Start { outcome: Some(Outcome::Collective(_, ending)), .. } => {
            Op::numbered(ending.op).function(true)?
        }
        Record::End(..) => Function::Wait,
        _ => return None,
    })
}
