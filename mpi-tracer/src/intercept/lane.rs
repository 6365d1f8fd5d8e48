//! The fast path: the commonest calls of a lone thread with no option on, in straight-line code.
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

use trace_format::ring::{Outermost, Ticket};
use trace_format::{Bytes, CommId, DatatypeId, Function, Head, Ticks};

use super::export::{Export, Forward};
use super::thread::{Current, Held};
use super::{Thrown, contained};
use crate::abi::{Abi, Arg};
use crate::clock;
use crate::handles::FreshRequests;
use crate::session::{self, Mode};
use crate::sites::Caller;

/// The most requests in one call of the fast path.
pub const REQUESTS: usize = 64;
const MEMOS: usize = 256;

/// The thread pointer of the thread that may use [`LANE`], or 0.
static OWNER: AtomicUsize = AtomicUsize::new(0);
static LANE: Owned = Owned(UnsafeCell::new(MaybeUninit::uninit()));

struct Owned(UnsafeCell<MaybeUninit<Lane>>);

// SAFETY: only the thread in `OWNER` touches it.
unsafe impl Sync for Owned {}

/// What was looked up for the last call from one return address.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    address: usize,
    /// The tables' epoch and the function.
    check: u64,
    comm_handle: usize,
    datatype_handle: usize,
    /// The first word of the call's shape.
    pub head: u64,
    pub size: Bytes,
    pub comm: CommId,
    pub datatype: DatatypeId,
}

/// The fast path's state, and the call that is on it.
pub struct Lane {
    pub abi: &'static Abi,
    pub ring: Outermost,
    /// What was forwarded.
    pub args: [Arg; 7],
    /// The call's requests as they were before it, in MPI's own layout.
    pub handles: [u64; REQUESTS],
    /// The slot of each active request, and its place in the call's array.
    pub active: [(u8, u8); REQUESTS],
    pub statuses: [u64; 4 * REQUESTS],
    call: Held,
    word: &'static Cell<Current>,
    fresh: *mut FreshRequests,
    epoch: *const u64,
    shift: u8,
    caller: Caller,
    export: Option<&'static Export>,
    target: usize,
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
        // SAFETY: the producer is never freed, and the guard keeps the general way from running at once.
        ring: unsafe { Outermost::new(call.producer()) },
        args: Default::default(),
        handles: [0; _],
        active: [(0, 0); _],
        statuses: [0; _],
        call,
        word,
        fresh: &raw mut call.handles().requests.fresh,
        epoch: &raw const call.handles().epoch,
        shift: clock.shift,
        caller: Caller { address: 0, stack: 0 },
        export: None,
        target: 0,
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

/// Whether this call may take the lane: it is the owner's, and within no other.
#[inline(always)]
pub fn admit(export: &'static Export, caller: Caller) -> bool {
    let admitted = OWNER.load(Relaxed) == thread_pointer()
        && session::mode() == Mode::Plain
        && lane().word.get() == lane().call.as_ready()
        && export.target() != 0;
    if admitted {
        (lane().export, lane().target, lane().caller) = (Some(export), export.target(), caller);
    }
    admitted
}

/// The address of the admitted call's export, and its caller.
#[inline(always)]
pub fn admitted() -> (usize, Caller) {
    (lane().export.map_or(0, |export| std::ptr::from_ref(export) as usize), lane().caller)
}

/// The call's site, with its communicator and datatype if it has them, unless one is unknown.
#[inline(always)]
pub fn memo(function: Function, comm: Option<Arg>, datatype: Option<Arg>) -> Option<&'static Memo> {
    let Lane { abi, caller: Caller { address, .. }, epoch, .. } = *lane();
    // SAFETY: the tables are never freed, and in this mode no other thread uses them.
    let check = unsafe { *epoch } << 16 | u64::from(function.0);
    let (index, [comm, datatype]) =
        ((address ^ address >> 8) % MEMOS, [comm, datatype].map(|arg| arg.map(|arg| abi.handle(arg).0)));
    let memo = &lane().memos[index];
    let holds = memo.address == address
        && memo.check == check
        && comm.is_none_or(|comm| comm == memo.comm_handle)
        && datatype.is_none_or(|datatype| datatype == memo.datatype_handle);
    (holds || look_up(index, check, comm, datatype)).then_some(&lane().memos[index])
}

#[inline(never)]
fn look_up(index: usize, check: u64, comm: Option<usize>, datatype: Option<usize>) -> bool {
    use crate::abi::Handle;
    let Lane { mut call, caller, .. } = *lane();
    let memo = contained(|| {
        let (callback, thread) = (call.callback, call.thread());
        let site = thread.sites.find(caller, callback, &mut thread.producer)?;
        let address = if thread.sites.is_settled(caller.address) { caller.address } else { 0 };
        let handles = call.handles();
        let id =
            comm.map_or(Some(CommId::NONE), |comm| Some(handles.comms.communicator(Handle(comm))?.id))?;
        let info =
            datatype.map_or(Some(Default::default()), |datatype| handles.datatypes.get(Handle(datatype)))?;
        let (comm_handle, datatype_handle) = (comm.unwrap_or(0), datatype.unwrap_or(0));
        let head = Head::new(Function(check as u16), site, 0).0;
        Some(Memo {
            address,
            check,
            comm_handle,
            datatype_handle,
            head,
            size: info.size,
            comm: id,
            datatype: info.id,
        })
    });
    memo.flatten().map(|memo| lane().memos[index] = memo).is_some()
}

impl Lane {
    #[inline(always)]
    pub fn fresh(&mut self) -> &mut FreshRequests {
        // SAFETY: as for the epoch in `memo`.
        unsafe { &mut *self.fresh }
    }

    #[inline(always)]
    fn now(&self) -> Ticks {
        Ticks(clock::cycles() >> (self.shift & 63))
    }
}

/// Shows the call as in progress with the `actions` that the ring has been given, and makes it. Gives
/// its code if the general way had to conclude it, as it must after an error or a callback.
#[inline(always)]
pub fn make<const N: usize>(actions: usize, args: [Arg; N]) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let lane = lane();
    lane.args[..N].copy_from_slice(&args);
    lane.word.set(lane.call.as_inside());
    lane.call.disturbed = false;
    lane.start = lane.now();
    lane.ring.enter(actions, lane.start);
    let thrown = ThrownInLane;
    let code = args.call(lane.target);
    std::mem::forget(thrown);
    let lane = self::lane();
    lane.end = lane.now();
    lane.word.set(lane.call.as_ready());
    (code != 0 || lane.call.disturbed).then_some(code)
}

/// Records the call, whose shape is a head and `actions` at `at` in the ring's frame.
#[inline(always)]
pub fn record(at: usize, actions: usize, requests: u32) -> c_int {
    let lane = lane();
    if !lane.ring.try_record(at, actions, requests, lane.start, lane.end) {
        record_slowly(at, actions, requests);
    }
    0
}

#[inline(never)]
fn record_slowly(at: usize, actions: usize, requests: u32) {
    let lane = lane();
    contained(|| lane.ring.record(at, actions, requests, lane.start, lane.end));
}

/// Records the call as a failed poll, with the shape that it was entered with.
#[inline(always)]
pub fn fold(actions: usize) -> c_int {
    let lane = lane();
    if !lane.ring.try_fold(actions, lane.start, lane.end) {
        fold_slowly(actions);
    }
    0
}

#[inline(never)]
fn fold_slowly(actions: usize) {
    let lane = lane();
    contained(|| lane.ring.fold(actions, lane.start, lane.end));
}

/// Makes room in a request's slot.
#[inline(never)]
pub fn evict(slot: u8) {
    let (fresh, mut call) = (*lane().fresh().get(slot), lane().call);
    contained(|| call.handles().requests.adopt(fresh));
}

/// Has the general way describe and conclude the call. The lane's arguments must show its requests
/// as they were before it.
#[inline(never)]
pub fn hand_over(code: c_int) -> c_int {
    let Lane { call, args, export, caller, start, end, .. } = *lane();
    let _inside = call.enter();
    export.inspect(|export| {
        super::record_afterwards(call, &args, export, caller, code, Some(Ticket::OUTERMOST), start..end)
    });
    code
}

struct ThrownInLane;

impl Drop for ThrownInLane {
    #[inline(never)]
    fn drop(&mut self) {
        let Lane { mut call, export, caller, start, word, .. } = *lane();
        contained(|| call.begin(export?.row.function, caller));
        drop(Thrown { call, ticket: Ticket::OUTERMOST, start });
        word.set(call.as_ready());
    }
}
