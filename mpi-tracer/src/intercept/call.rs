//! One call on its way: its arguments, its shape so far, and what is to be done once MPI returns.

use std::ffi::c_int;
use std::ptr::NonNull;

use trace_format::ring::{Producer, Ticket};
use trace_format::{Action, Clock, ErrorClass, Function, Head, Message, RequestId, SiteId, Ticks};

use super::thread::{Held, Thread};
use crate::abi::{Abi, Arg, Handle};
use crate::handles::{CommInfo, Handles, Index, Operations};
use crate::session::{self, Session};
use crate::sites::Caller;

/// The most arguments that an MPI function has.
pub const MAX_ARGS: usize = 13;

/// A request that a call was given.
#[derive(Clone, Copy)]
pub struct Claim {
    /// Its place in the call's array.
    pub position: usize,
    /// Its entry, until the call has disposed of it.
    pub entry: Option<Index>,
}

/// A thread has one of these for each depth of nesting, and uses it again and again.
pub struct Call {
    /// What is forwarded. A wrapper changes only ignored statuses and callbacks, and a schedule sources.
    pub args: [Arg; MAX_ARGS],
    pub function: Function,
    pub site: SiteId,
    pub abi: &'static Abi,
    /// The communicator, window or file last looked up.
    pub comm: CommInfo,
    /// A handle that the real call overwrites.
    pub noted: Handle,
    /// The receive that a matched probe posted for the call's message, and what it found.
    pub matched: Option<(RequestId, Message)>,
    /// The operations that the shape starts.
    pub started: Operations,
    /// The requests that the call was given, in the order of its array.
    pub claims: Vec<Claim>,
    /// The actions of a persistent request that is being made.
    pub template: Vec<u64>,
    /// Whether MPI has accepted the arguments, so that asking about them is safe.
    pub accepted: bool,
    /// Whether the call polled and found nothing.
    pub failed_poll: bool,
    /// The function that a trampoline last called at this depth.
    pub callback: usize,
    /// The error that the application's handler was given during the call, or 0.
    pub(super) handled: c_int,
    /// The shape, as words.
    pub(super) words: Vec<u64>,
    /// The shape's actions, while an option looks at them.
    pub(super) actions: Vec<Action>,
    /// Whether a handle was unknown, and could not safely be asked about.
    pub(super) missed: bool,
    pub(super) statuses: Vec<u64>,
    on_success: Option<fn(&mut Call)>,
    on_failure: Option<fn(&mut Call, c_int) -> bool>,
    /// The thread's next request number when the call began.
    requests_before: u64,
    error: c_int,
    clock: Clock,
    depth: u8,
    thread: NonNull<Thread>,
    handles: NonNull<Handles>,
    nested: Option<Held>,
}

impl Call {
    /// The outermost call of a thread.
    pub fn new(session: &'static Session, thread: Thread) -> Self {
        Self::at_depth(0, session.abi, session.clock, Box::leak(Box::new(thread)).into(), session.handles())
    }

    fn at_depth(
        depth: u8,
        abi: &'static Abi,
        clock: Clock,
        thread: NonNull<Thread>,
        handles: NonNull<Handles>,
    ) -> Self {
        Self {
            args: Default::default(),
            function: Function::Init,
            site: SiteId::NONE,
            abi,
            comm: CommInfo::default(),
            noted: Handle::default(),
            matched: None,
            started: Operations::NONE,
            claims: Vec::new(),
            template: Vec::new(),
            accepted: false,
            failed_poll: false,
            callback: 0,
            handled: 0,
            words: Vec::with_capacity(64),
            actions: Vec::new(),
            missed: false,
            statuses: Vec::new(),
            on_success: None,
            on_failure: None,
            requests_before: 0,
            error: 0,
            clock,
            depth,
            thread,
            handles,
            nested: None,
        }
    }

    /// The call to use within this one.
    pub(super) fn nested(&mut self) -> Held {
        let Self { depth, abi, clock, thread, handles, .. } = *self;
        *self.nested.get_or_insert_with(|| {
            Held::new(Self::at_depth(depth.saturating_add(1), abi, clock, thread, handles))
        })
    }

    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        // SAFETY: only this thread's calls point to it, and none keeps a reference while MPI works.
        unsafe { self.thread.as_mut() }
    }

    /// The handle tables and the thread's ring. Wrappers run with the tables to themselves.
    #[inline(always)]
    pub fn parts(&mut self) -> (&mut Handles, &mut Producer) {
        // SAFETY: as for `thread`; and either this is the only thread, or the tables' lock is held.
        unsafe { (self.handles.as_mut(), &mut self.thread.as_mut().producer) }
    }

    #[inline(always)]
    pub fn handles(&mut self) -> &mut Handles {
        self.parts().0
    }

    #[inline(always)]
    pub fn producer(&mut self) -> &mut Producer {
        &mut self.thread().producer
    }

    #[inline(always)]
    pub fn now(&self) -> Ticks {
        crate::clock::now(self.clock)
    }

    /// Notes that a communicator or datatype is freed, after which its handle may mean another.
    pub fn forget_templates(&mut self) {
        // The fast path is open only while its thread is the only one.
        self.producer().end_era();
    }

    /// Adds to the shape.
    #[inline(always)]
    pub fn push(&mut self, action: Action) {
        if let Some(operation) = action.started() {
            self.started.list[self.started.count as usize % 2] = operation;
            self.started.count += 1;
        }
        action.encode(&mut self.words);
    }

    #[inline(always)]
    pub fn has_actions(&self) -> bool {
        self.words.len() > 1
    }

    /// Names the error behind an `MPI_ERR_IN_STATUS`.
    pub fn blame(&mut self, code: c_int) {
        self.error = code;
    }

    /// Takes every action back.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.words.truncate(1);
        self.started.count = 0;
    }

    /// Sets what is done if the real call succeeds.
    #[inline(always)]
    pub fn then(&mut self, step: fn(&mut Call)) {
        self.on_success = Some(step);
    }

    /// Sets what is done if the real call returns an error. The step says whether the call did
    /// something all the same. If not, or with no such step, its actions are dropped.
    #[inline(always)]
    pub fn on_failure(&mut self, step: fn(&mut Call, c_int) -> bool) {
        self.on_failure = Some(step);
    }

    /// Whether calls within this one have started requests, so that counting back has shifted.
    #[inline(always)]
    pub fn requests_shifted(&mut self) -> bool {
        self.producer().next_request() != self.requests_before
    }

    /// Starts on a call, unless MPI itself made it.
    #[inline(always)]
    pub(super) fn begin(&mut self, function: Function, caller: Caller) -> Option<()> {
        let callback = self.callback;
        let Thread { sites, producer, .. } = self.thread();
        (self.requests_before, self.site) =
            (producer.next_request(), sites.find(caller, callback, producer)?);
        (self.function, self.comm.id, self.started.count) = (function, Default::default(), 0);
        (self.accepted, self.missed, self.failed_poll, self.on_success, self.on_failure) =
            (false, false, false, None, None);
        self.words.clear();
        self.words.push(Head::new(function, self.site, self.depth).0);
        Some(())
    }

    /// Shows the call as in progress.
    #[inline(always)]
    pub fn announce(&mut self, start: Ticks) -> Ticket {
        // SAFETY: as for `thread`.
        unsafe { self.thread.as_mut() }.producer.enter(&self.words, start)
    }

    /// The call's error code. MPICH 4.1 and later return success once an error handler has run.
    #[inline(always)]
    pub(super) fn outcome(&mut self, returned: c_int) -> c_int {
        if self.handled == 0 { returned } else { std::mem::take(&mut self.handled) }
    }

    #[inline(always)]
    pub(super) fn needs_second_look(&self) -> bool {
        self.missed
    }

    /// Describes the call anew, now that MPI has accepted the handles that we did not know.
    #[cold]
    pub(super) fn describe_again(&mut self, args: &[Arg], describe: fn(&mut Call)) {
        self.args[..args.len()].copy_from_slice(args);
        self.accepted = true;
        self.clear();
        describe(self);
    }

    /// Completes the shape with the call's outcome.
    #[inline(always)]
    pub(super) fn conclude(&mut self, code: c_int) {
        if code == 0 {
            self.accepted = true;
            if let Some(step) = self.on_success {
                step(self);
            }
        } else {
            self.error = code;
            let effective = self.on_failure.is_some_and(|step| step(self, code));
            self.fail(effective, self.abi.error_class(self.error));
        }
        if !self.claims.is_empty() {
            self.release_claims();
        }
    }

    pub(super) fn conclude_thrown(&mut self) {
        self.handled = 0;
        self.fail(false, ErrorClass::Thrown);
        self.release_claims();
    }

    #[cold]
    fn fail(&mut self, effective: bool, class: ErrorClass) {
        if !effective {
            self.clear();
        }
        self.failed_poll = false;
        self.push(Action::Failure { comm: self.comm.id, class });
    }

    #[inline(always)]
    fn release_claims(&mut self) {
        while let Some(claim) = self.claims.pop() {
            claim.entry.inspect(|&index| self.handles().requests.release(index));
        }
    }

    /// Turns the call into an event.
    #[inline(always)]
    pub(super) fn commit(&mut self, ticket: Ticket, start: Ticks, end: Ticks) {
        // SAFETY: as for `thread`.
        let producer = &mut unsafe { self.thread.as_mut() }.producer;
        if self.failed_poll {
            return producer.fold(ticket, &self.words, start, end);
        }
        producer.record(ticket, &self.words, self.started.count, start, end);
        if matches!(self.function, Function::Finalize | Function::Session_finalize) {
            session::finish_if_over();
        }
    }
}
