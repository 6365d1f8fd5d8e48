//! What the [lane](super::lane) has looked up for the last call from each return address.

use trace_format::{CommId, DatatypeId, Head};

use super::lane::{Lane, arg, lane};
use super::{contained, hooks};
use crate::abi::Arg;

pub(super) const MEMOS: usize = 256;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    /// 0 if the address alone does not tell the site.
    address: usize,
    export: usize,
    era: u64,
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

/// The admitted call's site, with the communicator and datatype in the given arguments, unless one is unknown.
#[inline(always)]
pub fn find(comm: Option<usize>, datatype: Option<usize>) -> Option<&'static Memo> {
    let memo = place();
    let holds = memo.address == lane().caller.address
        && memo.export == std::ptr::from_ref(lane().export()) as usize
        && memo.era == lane().ring.era()
        && comm.is_none_or(|comm| arg(comm) == memo.comm_handle)
        && datatype.is_none_or(|datatype| arg(datatype) == memo.datatype_handle);
    if holds { Some(memo) } else { learn(comm, datatype) }
}

/// What [`find`] gave.
#[inline(always)]
pub fn latest() -> &'static Memo {
    place()
}

/// The call's return address, if that alone tells its site.
#[inline(always)]
pub fn settled() -> Option<usize> {
    Some(latest().address).filter(|&address| address != 0)
}

#[inline(always)]
fn place() -> &'static mut Memo {
    let address = lane().caller.address;
    &mut lane().memos[(address ^ address >> 8) % MEMOS]
}

#[cold]
#[inline(never)]
fn learn(comm: Option<usize>, datatype: Option<usize>) -> Option<&'static Memo> {
    *place() = contained(|| look_up(comm.map(arg), datatype.map(arg)))??;
    Some(place())
}

fn look_up(comm: Option<Arg>, datatype: Option<Arg>) -> Option<Memo> {
    let Lane { abi, ring, mut call, caller, .. } = *lane();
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
        export: std::ptr::from_ref(lane().export()) as usize,
        era: ring.era(),
        comm_handle: comm.unwrap_or_default(),
        datatype_handle: datatype.unwrap_or_default(),
        head: Head::new(lane().export().row.function, site, 0).0,
        size: info.size.0.try_into().ok()?,
        comm: id,
        datatype: info.id,
    })
}
