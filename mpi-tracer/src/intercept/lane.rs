//! The fast path: the commonest calls of a lone thread with no option on but stacks, in straight-line code.
//!
//! It writes the same events as the general way. It turns a call down, before it has done anything,
//! if a handle is unknown or a request is not [`Fresh`](crate::handles::Fresh). If MPI then returns
//! an error or runs a callback, the general way concludes the call.
//!
//! Its state is one static, so that each field is one instruction away, and what is inlined here
//! cannot panic. Whatever is rare is a function of its own, under `catch_unwind`.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use trace_format::ring::{Numbered, Outermost, Ticket};
use trace_format::{CommId, DatatypeId, Function, Head, Packed, Ticks};

use super::export::{Export, Forward};
use super::thread::{Current, Held};
use super::{Thrown, contained, hooks};
use crate::abi::{Abi, Arg, Flavour, Handle};
use crate::clock;
use crate::handles::FreshRequests;
use crate::session::{self, Mode};
use crate::sites::Caller;

/// The most requests in one call of the fast path.
pub const REQUESTS: usize = Outermost::ACTIONS;
const MEMOS: usize = 256;

/// The thread pointer of the thread that may use [`LANE`], or 0.
static OWNER: AtomicUsize = AtomicUsize::new(0);
static LANE: Owned = Owned(UnsafeCell::new(MaybeUninit::uninit()));

struct Owned(UnsafeCell<MaybeUninit<Lane>>);

// SAFETY: only the thread in `OWNER` touches it.
unsafe impl Sync for Owned {}

/// Where a call came from, and the export that it came to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Entry {
    pub address: usize,
    export: usize,
}

impl Entry {
    #[inline(always)]
    pub fn new(export: &'static Export, caller: Caller) -> Self {
        Self { address: caller.address, export: std::ptr::from_ref(export) as usize }
    }
}

/// What was looked up for the last call from one return address.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    address: usize,
    export: usize,
    /// That of the handle tables.
    epoch: u64,
    /// These two are as they were passed.
    comm_handle: Arg,
    datatype_handle: Arg,
    /// The first word of the call's shape.
    pub head: u64,
    /// The datatype's size.
    pub size: u32,
    pub comm: CommId,
    pub datatype: DatatypeId,
}

/// The fast path's state, and the call that is on it.
pub struct Lane {
    pub abi: &'static Abi,
    pub flavour: Flavour,
    pub ring: Outermost,
    /// What is forwarded.
    pub args: [Arg; 7],
    /// The call's requests as they were before it, in MPI's own layout.
    pub handles: [u64; REQUESTS],
    /// The [key](super::known::Wait::key) of each active one.
    pub keys: [u64; REQUESTS],
    /// The latest origin that a request was given.
    pub origin: u32,
    /// The latest probe as it came, if it failed and its return address tells its site.
    pub probe: (Entry, [Arg; 5]),
    pub statuses: [u64; 4 * REQUESTS],
    /// The call's actions, where they are not those that it was entered with.
    pub outcome: [Packed; REQUESTS],
    call: Held,
    word: &'static Cell<Current>,
    fresh: *mut FreshRequests,
    epoch: *const u64,
    shift: u8,
    caller: Caller,
    export: Option<&'static Export>,
    start: Ticks,
    end: Ticks,
    memos: [Memo; MEMOS],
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
    let Some(clock) = session::get().map(|session| session.clock).filter(|clock| clock.cycles) else {
        return;
    };
    let lane = Lane {
        abi: call.abi,
        flavour: call.abi.constants.flavour,
        // SAFETY: the producer is never freed, and the guard keeps the general way from running at once.
        ring: unsafe { Outermost::new(call.producer()) },
        args: Default::default(),
        handles: [0; _],
        keys: [0; _],
        origin: 0,
        probe: Default::default(),
        statuses: [0; _],
        outcome: [Packed::default(); _],
        call,
        word,
        fresh: &raw mut call.handles().requests.fresh,
        epoch: &raw const call.handles().epoch,
        shift: clock.shift,
        caller: Caller { address: 0, stack: 0 },
        export: None,
        start: Ticks(0),
        end: Ticks(0),
        memos: [Memo::default(); _],
    };
    // SAFETY: there is no owner yet.
    unsafe { LANE.0.get().write(MaybeUninit::new(lane)) };
    OWNER.store(thread_pointer(), Relaxed);
}

/// Takes the lane from a thread that ends.
pub(super) fn close() {
    let _ = OWNER.compare_exchange(thread_pointer(), 0, Relaxed, Relaxed);
}

/// The lane, for its owner. No reference to it may be used after a call that took another.
#[inline(always)]
pub fn lane() -> &'static mut Lane {
    // SAFETY: shortcuts run only once `admit` has found this thread to be the owner.
    unsafe { (*LANE.0.get()).assume_init_mut() }
}

/// An argument of the admitted call.
#[inline(always)]
pub fn arg(index: usize) -> Arg {
    // Reading it anew each time is cheaper than the registers that would keep it.
    // SAFETY: it is a reference.
    unsafe { std::ptr::from_ref(&lane().args[index]).read_volatile() }
}

/// Whether a call may take the lane: it is the owner's, and within no other.
#[inline(always)]
pub fn is_open() -> bool {
    OWNER.load(Relaxed) == thread_pointer()
        && session::mode() == Mode::Plain
        && lane().word.get() == lane().call.as_ready()
}

/// Takes a call onto the lane. Its arguments must follow before the general way sees it.
#[inline(always)]
pub fn admit(export: &'static Export, caller: Caller) {
    (lane().export, lane().caller) = (Some(export), caller);
}

/// Where the latest call on the lane came from.
#[inline(always)]
pub fn entry() -> Entry {
    Entry {
        address: lane().caller.address,
        export: lane().export.map_or(0, |it| std::ptr::from_ref(it) as usize),
    }
}

/// The same, if its return address alone tells its site.
#[inline(always)]
pub fn settled_entry() -> Option<Entry> {
    (place().address != 0).then(entry)
}

/// Has the general way make an admitted call that a shortcut has turned down.
#[inline(never)]
pub fn decline<const N: usize>() -> c_int
where
    [Arg; N]: Forward,
{
    super::intercept::<N>(std::array::from_fn(arg), lane().export(), lane().caller)
}

/// The call's site, with the communicator and datatype in the given arguments, unless one is unknown.
#[inline(always)]
pub fn memo(function: Function, comm: Option<usize>, datatype: Option<usize>) -> Option<&'static Memo> {
    let memo = place();
    let holds = memo.address == lane().caller.address
        && memo.export == std::ptr::from_ref(lane().export()) as usize
        && memo.epoch == lane().epoch()
        && comm.is_none_or(|comm| arg(comm) == memo.comm_handle)
        && datatype.is_none_or(|datatype| arg(datatype) == memo.datatype_handle);
    if holds { Some(memo) } else { learn(function, comm, datatype) }
}

#[inline(always)]
fn place() -> &'static mut Memo {
    let address = lane().caller.address;
    &mut lane().memos[(address ^ address >> 8) % MEMOS]
}

#[cold]
#[inline(never)]
fn learn(function: Function, comm: Option<usize>, datatype: Option<usize>) -> Option<&'static Memo> {
    *place() = contained(|| look_up(function, comm.map(arg), datatype.map(arg)))??;
    Some(place())
}

fn look_up(function: Function, comm: Option<Arg>, datatype: Option<Arg>) -> Option<Memo> {
    let Lane { abi, mut call, caller, .. } = *lane();
    let export = Some(lane().export()).filter(|export| export.target() != 0)?;
    let (callback, thread) = (call.callback, call.thread());
    let site = thread.sites.find(caller, callback, &mut thread.producer)?;
    let deeper = hooks::with_callers(thread, site);
    // A return address says nothing of the callers beyond it, so a stack is looked up at each call.
    let is_settled = deeper.is_none() && thread.sites.is_settled(caller.address);
    let (site, address) = (deeper.unwrap_or(site), if is_settled { caller.address } else { 0 });
    let handles = call.handles();
    let id =
        comm.map_or(Some(CommId::NONE), |comm| Some(handles.comms.communicator(abi.handle(comm))?.id))?;
    let info =
        datatype.map_or(Some(Default::default()), |datatype| handles.datatypes.get(abi.handle(datatype)))?;
    Some(Memo {
        address,
        export: std::ptr::from_ref(export) as usize,
        epoch: lane().epoch(),
        comm_handle: comm.unwrap_or_default(),
        datatype_handle: datatype.unwrap_or_default(),
        head: Head::new(function, site, 0).0,
        size: info.size.0.try_into().ok()?,
        comm: id,
        datatype: info.id,
    })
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

    /// The application's statuses, or ours where it ignores them.
    #[inline(always)]
    pub fn statuses_for(&mut self, given: Arg) -> Arg {
        if given.0 == self.abi.constants.status_ignore {
            Arg(self.statuses.as_mut_ptr() as usize)
        } else {
            given
        }
    }

    /// Changes whenever a handle may have come to mean something else, and with each segment.
    #[inline(always)]
    pub fn stamp(&self) -> u64 {
        self.epoch() + self.ring.segment()
    }

    #[inline(always)]
    fn epoch(&self) -> u64 {
        // SAFETY: as in `fresh`.
        unsafe { *self.epoch }
    }

    #[inline(always)]
    fn export(&self) -> &'static Export {
        // SAFETY: `admit` has set it.
        unsafe { self.export.unwrap_unchecked() }
    }

    #[inline(always)]
    fn now(&self) -> Ticks {
        Ticks(clock::cycles() >> (self.shift & 63))
    }
}

/// Shows the call as in progress with the `actions` that the ring has been given, and makes it. Gives
/// its code if the general way had to conclude it, as it must after an error or a callback.
#[inline(always)]
pub fn make<const N: usize>(actions: usize) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    timed(|ring, start| ring.enter(actions, start), || std::array::from_fn(arg))
}

/// The same, with a given way to enter the ring and to get the arguments.
#[inline(always)]
pub fn timed<A: Forward>(enter: impl FnOnce(Outermost, Ticks), args: impl FnOnce() -> A) -> Option<c_int> {
    let Lane { mut call, word, .. } = *lane();
    word.set(call.as_inside());
    call.disturbed = false;
    let start = lane().now();
    lane().start = start;
    enter(lane().ring, start);
    let thrown = ThrownInLane;
    let code = args().call(lane().export().target());
    std::mem::forget(thrown);
    lane().end = lane().now();
    let Lane { call, word, .. } = *lane();
    word.set(call.as_ready());
    (code != 0 || call.disturbed).then_some(code)
}

/// Records the call with these actions. If the segment had its shape before, that goes to `numbered`.
#[inline(always)]
pub fn record(actions: &[Packed], requests: u32, numbered: impl FnOnce(Numbered)) -> c_int {
    let Lane { ring, start, end, .. } = *lane();
    let Some((number, repeated)) = ring.try_record(actions, requests, start, end) else {
        return record_slowly(actions, requests);
    };
    if repeated {
        numbered(number);
    }
    0
}

/// Records the call by the number of its shape, unless that needs the general step.
#[inline(always)]
pub fn try_record_again(number: Numbered, requests: u32) -> Option<()> {
    let Lane { ring, start, end, .. } = *lane();
    ring.try_record_again(number, requests, start, end)
}

/// Records the call as one more of the failed polls before it.
#[inline(always)]
pub fn fold_again() {
    let Lane { ring, start, end, .. } = *lane();
    ring.fold_again(start, end);
}

/// Records the call with these actions, whatever that takes.
#[inline(never)]
pub fn record_slowly(actions: &[Packed], requests: u32) -> c_int {
    let Lane { ring, start, end, .. } = *lane();
    contained(|| ring.record(actions, requests, start, end));
    0
}

/// Records the call as a failed poll, with the actions that it was entered with.
#[inline(always)]
pub fn fold(actions: usize) -> c_int {
    let Lane { ring, start, end, .. } = *lane();
    if ring.try_fold(ring.actions(actions), start, end) { 0 } else { fold_slowly(actions) }
}

#[inline(never)]
fn fold_slowly(actions: usize) -> c_int {
    let Lane { ring, start, end, .. } = *lane();
    contained(|| ring.fold(ring.actions(actions), start, end));
    0
}

/// Makes room in a request's slot.
#[cold]
#[inline(never)]
pub fn evict(slot: u8) {
    let (fresh, mut call) = (*lane().fresh().get(slot), lane().call);
    contained(|| call.handles().requests.adopt(fresh));
    lane().fresh().free(slot);
}

/// Has the general way describe and conclude the call. The lane's arguments must show its requests
/// as they were before it.
#[cold]
#[inline(never)]
pub fn hand_over(code: c_int) -> c_int {
    let Lane { call, args, caller, start, end, .. } = *lane();
    let _inside = call.enter();
    super::record_afterwards(call, &args, lane().export(), caller, code, Some(Ticket::OUTERMOST), start..end);
    code
}

struct ThrownInLane;

impl Drop for ThrownInLane {
    #[inline(never)]
    fn drop(&mut self) {
        let Lane { mut call, caller, start, word, .. } = *lane();
        contained(|| call.begin(lane().export().row.function, caller).map(|()| call.add_callers()));
        drop(Thrown { call, ticket: Ticket::OUTERMOST, start });
        word.set(call.as_ready());
    }
}
