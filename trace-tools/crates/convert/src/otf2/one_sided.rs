//! The records of windows: their making, their accesses and their synchronisation.

use trace_base::order::Order;
use trace_format::*;

use super::codes::UNDEFINED;
use super::collectives::Op;
use super::definitions::is_expressible;
use super::records::{Pending, Records, record};

const SYNC_PROCESS: u32 = 1;
const SYNC_PROCESS_AND_MEMORY: u32 = 3;
const SYNC_TYPE_MEMORY: u8 = 0;

impl Records<'_> {
    fn window(&mut self, id: CommId) -> Option<u32> {
        let window = self.rank.comm(id).filter(|&window| is_expressible(self.run, window))?;
        Some(self.registry.windows.number(window))
    }

    /// The window and the operation, if a call makes, fences or frees one.
    fn window_collective(&mut self, event: &Event<'_>) -> Option<(u32, Op)> {
        let function = event.shape.function;
        let op = Op::of(function).filter(|_| function.family() == Family::OneSided)?;
        let id = event.shape.actions.iter().find_map(|action| match *action {
            Action::Make { kind: HandleKind::Window, comm } => Some(comm),
            Action::Collective(entered) if op != Op::CreateHandle => Some(entered.comm),
            _ => None,
        });
        Some((self.window(id?)?, op))
    }

    pub fn access(&mut self, message: &Message, direction: Direction, has_request: bool) -> Option<Pending> {
        let (target, window) = (message.peer.rank()?, self.window(message.comm)?);
        self.epochs.accesses += 1;
        let id = self.epochs.accesses;
        match direction {
            Direction::Out => record!(self, EvtWriter_RmaPut(window, target.0, message.bytes.0, id)),
            Direction::In => record!(self, EvtWriter_RmaGet(window, target.0, message.bytes.0, id)),
        }
        if !has_request {
            self.epochs.open.entry(window).or_default().entry(target).or_default().push(id);
        }
        Some(Pending::Access(window, id))
    }

    /// Completes the accesses to one target, or to all.
    fn complete(&mut self, window: u32, target: Option<CommRank>) {
        let open = self.epochs.open.entry(window).or_default();
        let mut ids = match target {
            Some(target) => open.remove(&target).unwrap_or_default(),
            None => std::mem::take(open).into_values().flatten().collect(),
        };
        ids.order();
        for id in ids {
            record!(self, EvtWriter_RmaOpCompleteBlocking(window, id));
        }
    }

    pub fn begin_one_sided(&mut self, event: &Event<'_>) {
        if self.window_collective(event).is_some() {
            record!(self, EvtWriter_RmaCollectiveBegin());
        }
    }

    pub fn end_one_sided(&mut self, event: &Event<'_>) {
        if let Some((window, op)) = self.window_collective(event) {
            self.complete(window, None);
            match op {
                Op::CreateHandle => record!(self, EvtWriter_RmaWinCreate(window)),
                Op::DestroyHandle => record!(self, EvtWriter_RmaWinDestroy(window)),
                _ => {}
            }
            let level = if op == Op::Barrier { SYNC_PROCESS_AND_MEMORY } else { SYNC_PROCESS };
            record!(self, EvtWriter_RmaCollectiveEnd(op as u8, level, window, UNDEFINED, 0, 0));
        }
        self.synchronise(event);
    }

    fn synchronise(&mut self, event: &Event<'_>) -> Option<()> {
        let syncs = event.shape.actions.iter().filter_map(|action| match *action {
            Action::Sync { window, kind, peers } => Some((window, kind, peers)),
            _ => None,
        });
        let (id, kind, peers) = syncs.clone().next()?;
        let window = self.window(id)?;
        let is_for_all = event.shape.function.name().ends_with("_all");
        let target = (peers.count == 1 && !is_for_all).then_some(peers.first);
        let remote = target.map_or(UNDEFINED, |target| target.0);
        match kind {
            SyncKind::Post | SyncKind::Start | SyncKind::Complete | SyncKind::Wait => {
                let ranks = syncs.flat_map(|(_, _, peers)| peers.first.0..peers.end());
                let members = ranks.filter_map(|peer| self.rank.peer(id, CommRank(peer))).map(Some).collect();
                let group = self.registry.group(members);
                if kind == SyncKind::Complete {
                    self.complete(window, None);
                }
                let opens = matches!(kind, SyncKind::Post | SyncKind::Start);
                let level = if opens { SYNC_PROCESS } else { SYNC_PROCESS_AND_MEMORY };
                record!(self, EvtWriter_RmaGroupSync(level, window, group));
            }
            SyncKind::Test => {}
            // A synchronisation without a target was aimed at `MPI_PROC_NULL`.
            _ if target.is_none() && !is_for_all => {}
            SyncKind::LockShared | SyncKind::LockExclusive => {
                record!(
                    self,
                    EvtWriter_RmaRequestLock(window, remote, 0, (kind == SyncKind::LockShared).into())
                );
            }
            SyncKind::Unlock => {
                self.complete(window, target);
                record!(self, EvtWriter_RmaReleaseLock(window, remote, 0));
            }
            SyncKind::Flush => {
                self.complete(window, target);
                record!(self, EvtWriter_RmaSync(window, remote, SYNC_TYPE_MEMORY));
            }
            SyncKind::FlushLocal => self.complete(window, target),
        }
        Some(())
    }
}
