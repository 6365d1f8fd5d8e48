//! Which collectives each rank has entered.

use rustc_hash::FxHashMap;
use trace_load::GlobalComm;
use trace_replay::Instance;

/// How many consecutive ranks share an entry of the table. A wide run looks them up one after the other.
const ROW: usize = 8;

/// How many collectives each rank has entered, on each communicator and channel.
#[derive(Default)]
pub(crate) struct Attendance(FxHashMap<(usize, GlobalComm, u16), [u64; ROW]>);

impl Attendance {
    pub fn set(&mut self, at: usize, comm: GlobalComm, channel: u16, count: u64) {
        self.0.entry((at / ROW, comm, channel)).or_default()[at % ROW] = count;
    }

    pub fn has(&self, at: usize, Instance { comm, channel, number }: Instance) -> bool {
        self.0.get(&(at / ROW, comm, channel)).is_some_and(|counts| counts[at % ROW] > number)
    }
}
