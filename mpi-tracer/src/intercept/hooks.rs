//! Where the [`options`] take part in a call. The fast path has only [`with_callers`].

use trace_format::ring::Ticket;
use trace_format::{Action, CounterId, Definition, Function, Head, RegionId, SiteId, Span, ThreadId, Ticks};

use super::Call;
use super::thread::Thread;
use crate::options::counters::Side;
use crate::options::{self, regions, sampler, selection};
use crate::session::Session;
use crate::steer::{self, Steered};

/// What the options make of one call.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// For a call that is left out, the thread that its requests are put down to.
    stand_in: Option<ThreadId>,
    /// What a schedule did to the call.
    pub steered: Steered,
}

/// Starts the options of the process, after the event of the call that started MPI and ended at `end`.
pub fn started(call: &mut Call, session: &Session, end: Ticks) {
    let settings = &session.config.options;
    for (id, (name, _)) in (0..).zip(&settings.counters) {
        call.producer().define(&Definition::Counter(CounterId(id), name.clone()));
    }
    selection::start(settings, end, call.producer());
    if let Some(schedule) = &session.config.schedule {
        steer::start(schedule, session.rank, session.world_size);
    }
    if settings.leave_the_fast_path() || steer::is_on() || options::are_on() {
        options::switch_on();
        regions::adopt_early(call, session);
        regions::catch_up(call, session);
    } else if settings.further_frames > 0 {
        options::hook();
    }
}

/// Writes what the options hold back, because the rank's run time ends with the call that has begun.
pub fn finalizing(call: &mut Call, session: &Session) {
    regions::close(call, session, 0);
    write_counts(call, true);
    sampler::flush(session, true);
    steer::finalizing();
}

impl Hooks {
    /// Runs before the call is described, and gives it its whole site. None if no option is on.
    #[inline(never)]
    pub fn begin(call: &mut Call) -> Option<Self> {
        let session = crate::session::get().filter(|_| options::are_on())?;
        let settings = &session.config.options;
        if selection::hides(settings, call.function) {
            return Some(Self { stand_in: Some(ThreadId(0)), steered: Steered::default() });
        }
        regions::adopt_early(call, session);
        let (first, region) = (call.site, regions::catch_up(call, session));
        let Thread { options, sites, producer } = call.thread();
        if settings.further_frames > 0 || region != RegionId::NONE {
            let site = options.stacks.site(first, region, settings.further_frames, sites, producer);
            call.move_to(site);
        }
        Some(Self { stand_in: None, steered: Steered::default() })
    }

    /// Runs between the call's description and its start.
    #[inline(never)]
    pub fn described(&mut self, call: &mut Call) {
        if steer::is_on() {
            self.steered = call.with_actions(steer::alter);
        }
        if selection::ever_hid() {
            call.decode();
            match &mut self.stand_in {
                Some(stand_in) => *stand_in = selection::stand_in(&call.actions),
                None => write_counts(call, matches!(call.function, Function::Pcontrol)),
            }
            mend(call);
            call.encode();
        }
        self.read_counters(call, Side::Outside);
    }

    /// Runs as soon as MPI has returned.
    #[inline(never)]
    pub fn returned(self, call: &mut Call) {
        self.read_counters(call, Side::Inside);
        steer::returned(call, self.steered);
    }

    fn read_counters(self, call: &mut Call, side: Side) {
        let counters = &mut call.thread().options.counters;
        if counters.any() && self.stand_in.is_none() {
            counters.read(side);
        }
    }

    /// Takes the place of [`Call::conclude`].
    #[inline(never)]
    pub fn conclude(self, call: &mut Call, code: std::ffi::c_int) {
        call.producer().pose_as(self.stand_in);
        call.conclude(code);
        if steer::is_on() {
            call.with_actions(|call, actions| steer::concluded(call, self.steered, actions));
        }
        call.producer().pose_as(None);
        if selection::ever_hid() {
            call.decode();
            self.stand_in.inspect(|&thread| selection::spell_out(&mut call.actions, thread));
            selection::count(&call.actions, self.stand_in);
            mend(call);
            call.actions.retain(|action| self.stand_in.is_none() || selection::outlives_its_call(action));
            call.encode();
        }
    }

    /// Takes the place of [`Call::commit`].
    #[inline(never)]
    pub fn commit(self, call: &mut Call, ticket: Ticket, start: Ticks, end: Ticks) {
        if self.stand_in.is_some() {
            write_counts(call, false);
            let mut words = std::mem::take(&mut call.words);
            words[0] = Head::new(Function::Skipped, call.site, 0).0;
            match words.len() {
                1 => call.producer().leave(ticket),
                _ => call.producer().record(ticket, &words, 0, end, end),
            }
            call.words = words;
            return;
        }
        if call.thread().options.counters.any() && !call.failed_poll {
            let mut words = std::mem::take(&mut call.words);
            call.thread().options.counters.report(None, &mut words);
            call.words = words;
        }
        call.commit(ticket, start, end);
    }
}

fn mend(call: &mut Call) {
    let (thread, next) = (call.producer().thread(), call.producer().next_request());
    selection::mend_references(&mut call.actions, thread, next);
}

/// Writes the counts of unrecorded operations that the call's actions follow, or `all` of them.
fn write_counts(call: &mut Call, all: bool) {
    let due = selection::due(&call.actions, all);
    if !due.is_empty() {
        let (mut shape, now) = (vec![Head::new(Function::Skipped, SiteId::NONE, 0).0], call.now());
        due.iter().for_each(|action| action.encode(&mut shape));
        call.producer().mark(&shape, Span::call(now, now));
    }
}

/// The site of the whole stack, for a call of the fast path at `first`. None if stacks are not kept.
pub fn with_callers(thread: &mut Thread, first: SiteId) -> Option<SiteId> {
    let further = Some(crate::session::get()?.config.options.further_frames).filter(|&frames| frames > 0)?;
    let Thread { options, sites, producer } = thread;
    Some(options.stacks.site(first, RegionId::NONE, further, sites, producer))
}

impl Call {
    /// Gives a call that the fast path has begun the site of its whole stack.
    pub fn add_callers(&mut self) {
        let first = self.site;
        if let Some(site) = with_callers(self.thread(), first) {
            self.move_to(site);
        }
    }

    /// Gives the call another site, before it is described.
    fn move_to(&mut self, site: SiteId) {
        let depth = Head(self.words[0]).with(&[]).depth;
        (self.site, self.words[0]) = (site, Head::new(self.function, site, depth).0);
    }

    /// Lets `work` see and change the shape's actions.
    fn with_actions<T>(&mut self, work: impl FnOnce(&mut Self, &mut [Action]) -> T) -> T {
        self.decode();
        let mut actions = std::mem::take(&mut self.actions);
        let result = work(self, &mut actions);
        self.actions = actions;
        self.encode();
        result
    }

    /// Fills in `actions` from the shape.
    fn decode(&mut self) {
        self.actions.clear();
        self.actions.extend(Action::all_of(&self.words));
    }

    /// The reverse of [`decode`](Self::decode).
    fn encode(&mut self) {
        self.words.truncate(1);
        self.actions.iter().for_each(|action| action.encode(&mut self.words));
    }
}
