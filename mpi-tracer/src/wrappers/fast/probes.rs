//! `MPI_Iprobe`, for as long as it finds nothing.

use std::ffi::c_int;

use trace_format::{Message, Packed};

use crate::abi::{Arg, Flavour};
use crate::intercept::known;
use crate::intercept::lane::{self, Entry, Lane, arg, lane};
use crate::intercept::memo;
use crate::intercept::shortcut::Shortcut;

pub struct Probe;

impl Shortcut<5> for Probe {
    #[inline(always)]
    fn attempt(flavour: Flavour) -> Option<c_int> {
        let memo = memo::find(Some(2), None)?;
        let Lane { abi, ring, .. } = *lane();
        let (peer, tag) = (abi.peer(arg(0).int()), abi.tag(arg(1).int()));
        ring.set_head(memo.head);
        ring.set_action(0, Packed::probe(&Message { peer, tag, ..Message::on(memo.comm) }));
        lane::want_statuses(flavour, 4);
        Some(match lane::make::<5>(1) {
            Ok(end) if arg(3).int_result() == 0 => {
                lane::fold(1, end);
                let (source, tag, comm) = (arg(0).int(), arg(1).int(), flavour.handle(arg(2)));
                lane().probe = known::Probe { address: memo::settled().unwrap_or(0), source, tag, comm };
                0
            }
            Ok(end) => lane::hand_over(lane::Unusual { code: 0, end }),
            Err(unusual) => lane::hand_over(unusual),
        })
    }

    #[inline(always)]
    fn again(flavour: Flavour, [source, tag, comm, flag, status]: [Arg; 5], entry: Entry) -> Option<c_int> {
        let known = &lane().probe;
        let same = known.address == entry.address
            && known.source == source.int()
            && known.tag == tag.int()
            && known.comm == flavour.handle(comm);
        if !same || !lane().ring.has_just_polled() {
            return None;
        }
        let status = lane::statuses_for(flavour, status);
        let admit = || entry.at(lane().probe.address).admit();
        let args = || [source, tag, comm, flag, status];
        Some(match lane::timed(entry.export, |ring, start| ring.enter_again(start), args, admit) {
            Ok(end) if flag.result::<c_int>(0) == 0 => {
                lane().ring.fold_again(end);
                0
            }
            outcome => {
                admit();
                hand_over(flag, status, outcome.map_or_else(|it| it, |end| lane::Unusual { code: 0, end }))
            }
        })
    }
}

#[cold]
#[inline(never)]
fn hand_over(flag: Arg, status: Arg, unusual: lane::Unusual) -> c_int {
    let known::Probe { source, tag, comm, .. } = lane().probe;
    lane().args[..5].copy_from_slice(&[source.into(), tag.into(), Arg(comm.0), flag, status]);
    lane::hand_over(unusual)
}
