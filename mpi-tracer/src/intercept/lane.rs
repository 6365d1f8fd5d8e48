//! The fast path: the commonest calls of a lone thread with no option on but stacks, in straight-line code.
//!
//! It writes the same events as the general way. It turns a call down, before it has done anything,
//! if a handle is unknown or a request is not [`Fresh`](crate::handles::Fresh). If MPI then returns
//! an error or runs a callback, the general way concludes the call.
//!
//! Its state is static, so that each field is one instruction away, and what is inlined here
//! cannot panic. Whatever is rare is a function of its own, under `catch_unwind`.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use trace_format::ring::{Numbered, Outermost, Template, Ticket};
use trace_format::{Envelope, Packed, Ticks};

use super::export::{Export, Forward};
use super::memo::{MEMOS, Memo};
use super::thread::{Current, Held};
use super::{Thrown, contained, known};
use crate::abi::{Abi, Arg, Flavour, Handle};
use crate::clock::Cycles;
use crate::handles::FreshRequests;
use crate::session::{self, Mode};
use crate::sites::Caller;

/// The most requests in one call of the fast path.
pub const REQUESTS: usize = Outermost::ACTIONS;

/// The thread pointer of the thread that may use [`LANE`], or 0.
static OWNER: AtomicUsize = AtomicUsize::new(0);
static LANE: Owned = Owned(UnsafeCell::new(MaybeUninit::uninit()));
/// Whether MPI is working on a call of the lane. This stands in for the guard of [`FIRST_CALL`].
static BUSY: AtomicBool = AtomicBool::new(false);
/// The owner's thread-local word when it is in no call.
static FIRST_CALL: AtomicUsize = AtomicUsize::new(0);

struct Owned(UnsafeCell<MaybeUninit<Lane>>);

// SAFETY: only the thread in `OWNER` touches it.
unsafe impl Sync for Owned {}

/// The fast path's state, and the call that is on it.
pub struct Lane {
    pub abi: &'static Abi,
    pub flavour: Flavour,
    pub ring: Outermost,
    /// What is forwarded.
    pub args: [Arg; 7],
    /// The call's requests as they were before it, in MPI's own layout.
    pub handles: [u64; REQUESTS],
    /// Where in their array the active ones are.
    pub positions: [u8; REQUESTS],
    pub probe: known::Probe,
    /// The call's actions, where they are not those that it was entered with.
    pub outcome: [Packed; REQUESTS],
    /// The latest that [`known::new_origin`] gave.
    pub(super) origin: u64,
    pub(super) call: Held,
    pub(super) caller: Caller,
    pub(super) memos: [Memo; MEMOS],
    export: Option<&'static Export>,
    statuses: [u64; 4 * REQUESTS],
    word: &'static Cell<Current>,
    fresh: *mut FreshRequests,
    clock: Cycles,
    /// Whether a callback has run within the call.
    disturbed: bool,
}

/// Where a call came from, and the export that it came to.
#[derive(Clone, Copy)]
pub struct Entry {
    pub export: &'static Export,
    pub address: usize,
}

/// How a call ended that the general way must conclude.
#[derive(Clone, Copy)]
pub struct Unusual {
    pub code: c_int,
    pub end: Ticks,
}

/// The address of this thread's control block: one instruction, where a thread-local takes a call.
#[inline(always)]
fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this reads a register that the ABI reserves for it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, qword ptr fs:[0]", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// Gives the lane to the process's first thread, whose thread-local is `word`.
pub(super) fn open(mut call: Held, word: &'static Cell<Current>) {
    let Some(clock) = session::get().and_then(|session| Cycles::of(session.clock)) else { return };
    let lane = Lane {
        abi: call.abi,
        flavour: call.abi.constants.flavour,
        // SAFETY: the producer is never freed, and the guard keeps the general way from running at once.
        ring: unsafe { Outermost::new(call.producer()) },
        args: Default::default(),
        handles: [0; _],
        positions: [0; _],
        probe: Default::default(),
        outcome: [Packed::default(); _],
        origin: 0,
        call,
        caller: Caller { address: 0, stack: 0 },
        memos: [Memo::default(); _],
        export: None,
        statuses: [0; _],
        word,
        fresh: &raw mut call.handles().requests.fresh,
        clock,
        disturbed: false,
    };
    // SAFETY: there is no owner yet.
    unsafe { LANE.0.get().write(MaybeUninit::new(lane)) };
    FIRST_CALL.store(call.as_ready().bits(), Relaxed);
    OWNER.store(thread_pointer(), SeqCst);
    if session::mode() != Mode::Plain {
        close();
    }
}

/// Closes the lane for good. Any thread may.
pub fn close() {
    OWNER.store(0, SeqCst);
}

/// The lane, for its owner. No reference to it may be used after a call that took another.
#[inline(always)]
pub fn lane() -> &'static mut Lane {
    // SAFETY: shortcuts run only once this thread is found to be the owner.
    unsafe { (*LANE.0.get()).assume_init_mut() }
}

/// An argument of the admitted call.
#[inline(always)]
pub fn arg(index: usize) -> Arg {
    // Reading it anew each time is cheaper than the registers that would keep it.
    // SAFETY: it is a reference.
    unsafe { std::ptr::from_ref(&lane().args[index]).read_volatile() }
}

/// This is all that a known call asks: only the application's own are known, and the ring says
/// whether another is in progress.
#[inline(always)]
pub fn is_owner() -> bool {
    OWNER.load(Relaxed) == thread_pointer()
}

/// Whether any call may take the lane: it is the owner's, and within no other.
#[inline(always)]
pub fn is_open() -> bool {
    is_owner() && !BUSY.load(Relaxed) && lane().word.get() == lane().call.as_ready()
}

/// Whether the thread with this thread-local word is right inside a call of the lane.
#[inline(always)]
pub(super) fn is_busy_with(word: Current) -> bool {
    BUSY.load(Relaxed) && FIRST_CALL.load(Relaxed) == word.bits()
}

/// Notes that the thread with this word is about to run a callback.
pub(super) fn note_callback(word: Current) {
    if is_busy_with(word) {
        lane().disturbed = true;
    }
}

/// Takes a call onto the lane. Its arguments must follow before the general way sees it.
#[inline(always)]
pub fn admit(export: &'static Export, caller: Caller) {
    (lane().export, lane().caller) = (Some(export), caller);
}

impl Entry {
    /// The same, with its address read anew, which spares a register while MPI works.
    #[inline(always)]
    pub fn at(self, address: usize) -> Self {
        Self { address, ..self }
    }

    /// [Admits](admit) a known call, once that turns out to be needed. Its site takes no stack to find.
    #[inline(always)]
    pub fn admit(self) {
        admit(self.export, Caller { address: self.address, stack: 0 });
    }
}

/// Has the general way make an admitted call that a shortcut has turned down.
#[inline(never)]
pub fn decline<const N: usize>() -> c_int
where
    [Arg; N]: Forward,
{
    super::intercept::<N>(std::array::from_fn(arg), lane().export(), lane().caller)
}

impl Lane {
    #[inline(always)]
    pub fn fresh(&mut self) -> &'static mut FreshRequests {
        // SAFETY: the tables are never freed, and in this mode no other thread uses them.
        unsafe { &mut *self.fresh }
    }

    /// Notes one of the call's requests in [`handles`](Self::handles).
    #[inline(always)]
    pub fn keep_handle(&mut self, flavour: Flavour, position: usize, handle: Handle) {
        let (handles, position) = (self.handles.as_mut_ptr(), position % REQUESTS);
        // SAFETY: there is room for that many handles of either width.
        unsafe {
            match flavour.handle_bytes() {
                4 => handles.cast::<u32>().add(position).write(handle.0 as u32),
                _ => handles.add(position).write(handle.0 as u64),
            }
        }
    }

    #[inline(always)]
    pub(super) fn export(&self) -> &'static Export {
        // SAFETY: `admit` has set it.
        unsafe { self.export.unwrap_unchecked() }
    }
}

/// The application's statuses, or ours where it ignores them.
#[inline(always)]
pub fn statuses_for(flavour: Flavour, given: Arg) -> Arg {
    if given.0 == flavour.status_ignore() { Arg(lane().statuses.as_mut_ptr() as usize) } else { given }
}

/// Does that to an argument of the admitted call.
#[inline(always)]
pub fn want_statuses(flavour: Flavour, index: usize) {
    lane().args[index] = statuses_for(flavour, arg(index));
}

/// Shows the admitted call as in progress with the `actions` that the ring has been given, and makes it.
#[inline(always)]
pub fn make<const N: usize>(actions: usize) -> Result<Ticks, Unusual>
where
    [Arg; N]: Forward,
{
    timed(lane().export(), |ring, start| ring.enter(actions, start), || std::array::from_fn(arg), || ())
}

/// Enters the ring and makes a call, which `admit` admits if an exception leaves it. Gives its end.
#[inline(always)]
pub fn timed<A: Forward>(
    export: &'static Export,
    enter: impl FnOnce(Outermost, Ticks),
    args: impl FnOnce() -> A,
    admit: impl Fn(),
) -> Result<Ticks, Unusual> {
    enter(lane().ring, lane().clock.now());
    BUSY.store(true, Relaxed);
    let thrown = OnThrow(admit);
    let code = args().call(export.target());
    std::mem::forget(thrown);
    BUSY.store(false, Relaxed);
    if code != 0 || lane().disturbed {
        return Err(unusual(code));
    }
    Ok(lane().clock.now())
}

#[cold]
fn unusual(code: c_int) -> Unusual {
    lane().disturbed = false;
    Unusual { code, end: lane().clock.now() }
}

/// Records the call with these actions. Gives its shape, unless the ring had more to do.
#[inline(always)]
pub fn record(actions: &[Packed], requests: u32, end: Ticks) -> Option<Numbered> {
    lane().ring.try_record(actions, requests, end).or_else(|| record_slowly(actions, requests, end))
}

#[inline(never)]
fn record_slowly(actions: &[Packed], requests: u32, end: Ticks) -> Option<Numbered> {
    contained(|| lane().ring.record(actions, requests, end));
    None
}

/// Records a known call, and gives its code.
///
/// # Safety
/// As for [`Outermost::record_variant`].
#[inline(always)]
pub unsafe fn record_variant(template: Template, envelopes: &[Envelope], requests: u32, end: Ticks) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { lane().ring.record_variant(template, envelopes, requests, end) };
    0
}

/// Records the call as a failed poll, with the actions that it was entered with.
#[inline(always)]
pub fn fold(actions: usize, end: Ticks) {
    let ring = lane().ring;
    lane().probe.address = 0;
    if !ring.try_fold(ring.actions(actions), end) {
        fold_slowly(actions, end);
    }
}

#[inline(never)]
fn fold_slowly(actions: usize, end: Ticks) {
    let ring = lane().ring;
    contained(|| ring.fold(ring.actions(actions), end));
}

/// Makes room in a request's slot.
#[cold]
#[inline(never)]
pub fn evict(slot: u8) {
    let (fresh, mut call) = (*lane().fresh().get(slot), lane().call);
    contained(|| call.handles().requests.adopt(fresh));
    lane().fresh().free(slot);
}

/// Has the general way describe and conclude the admitted call. The lane's arguments must show its
/// requests as they were before it.
#[cold]
#[inline(never)]
pub fn hand_over(Unusual { code, end }: Unusual) -> c_int {
    let Lane { ring, call, args, caller, .. } = *lane();
    let (_inside, times) = (call.enter(), ring.start()..end);
    super::record_afterwards(call, &args, lane().export(), caller, code, Some(Ticket::OUTERMOST), times);
    code
}

/// Admits and records a call that an exception leaves.
struct OnThrow<F: Fn()>(F);

impl<F: Fn()> Drop for OnThrow<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
        record_thrown();
    }
}

#[cold]
#[inline(never)]
fn record_thrown() {
    let Lane { ring, mut call, caller, .. } = *lane();
    let _inside = call.enter();
    BUSY.store(false, Relaxed);
    lane().disturbed = false;
    contained(|| call.begin(lane().export().row.function, caller).map(|()| call.add_callers()));
    drop(Thrown { call, ticket: Ticket::OUTERMOST, start: ring.start() });
}
