//! MPI-IO. A write counts where it starts, and a read where it ends, with the bytes that really came.

use trace_format::Direction::{In, Out};
use trace_format::HandleKind::File;
use trace_format::{Action, CollectiveKind, CommId, Definition, Direction, Message, Verb};

use super::collectives::{entry, manage};
use super::communicators::{copy, free};
use super::requests::{report, track, track_as};
use crate::abi::Handle;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

const TOGETHER: bool = true;
const ALONE: bool = false;

wrappers! {
    File_open/5 => open;
    File_close/1 => |call| free(call, File, call.args[0].read(0).map(Handle));
    File_delete/2 => |_| ();
    File_set_size/2 => change;
    File_preallocate/2 => change;
    File_set_info/2 => change;
    File_set_view/6 => change;
    File_set_atomicity/2 => change;
    File_sync/1 => change;
    File_seek_shared/3 => change;
    File_seek/3 => |_| ();
    File_get_position_shared/2 => |_| ();
    File_get_size/2 => |_| ();
    File_read/5 +c => |call| access::<2>(call, In, ALONE);
    File_iread/5 +c => |call| start::<2>(call, In, ALONE);
    File_read_at/6 +c => |call| access::<3>(call, In, ALONE);
    File_iread_at/6 +c => |call| start::<3>(call, In, ALONE);
    File_read_shared/5 +c => |call| access::<2>(call, In, ALONE);
    File_iread_shared/5 +c => |call| start::<2>(call, In, ALONE);
    File_read_all/5 +c => |call| access::<2>(call, In, TOGETHER);
    File_iread_all/5 +c => |call| start::<2>(call, In, TOGETHER);
    File_read_all_begin/4 +c => begin_read::<2>;
    File_read_all_end/3 => end_read;
    File_read_at_all/6 +c => |call| access::<3>(call, In, TOGETHER);
    File_iread_at_all/6 +c => |call| start::<3>(call, In, TOGETHER);
    File_read_at_all_begin/5 +c => begin_read::<3>;
    File_read_at_all_end/3 => end_read;
    File_read_ordered/5 +c => |call| access::<2>(call, In, TOGETHER);
    File_read_ordered_begin/4 +c => begin_read::<2>;
    File_read_ordered_end/3 => end_read;
    File_write/5 +c => |call| access::<2>(call, Out, ALONE);
    File_iwrite/5 +c => |call| start::<2>(call, Out, ALONE);
    File_write_at/6 +c => |call| access::<3>(call, Out, ALONE);
    File_iwrite_at/6 +c => |call| start::<3>(call, Out, ALONE);
    File_write_shared/5 +c => |call| access::<2>(call, Out, ALONE);
    File_iwrite_shared/5 +c => |call| start::<2>(call, Out, ALONE);
    File_write_all/5 +c => |call| access::<2>(call, Out, TOGETHER);
    File_iwrite_all/5 +c => |call| start::<2>(call, Out, TOGETHER);
    File_write_all_begin/4 +c => |call| describe(call, 2, Out, TOGETHER, false);
    File_write_all_end/3 => |_| ();
    File_write_at_all/6 +c => |call| access::<3>(call, Out, TOGETHER);
    File_iwrite_at_all/6 +c => |call| start::<3>(call, Out, TOGETHER);
    File_write_at_all_begin/5 +c => |call| describe(call, 3, Out, TOGETHER, false);
    File_write_at_all_end/3 => |_| ();
    File_write_ordered/5 +c => |call| access::<2>(call, Out, TOGETHER);
    File_write_ordered_begin/4 +c => |call| describe(call, 2, Out, TOGETHER, false);
    File_write_ordered_end/3 => |_| ();
}

/// The file at argument 0. A file's handle is a pointer even where the others are `int`s.
fn file(call: &mut Call) -> CommId {
    call.object(File, Handle(call.args[0].0)).id
}

fn open(call: &mut Call) {
    call.communicator(call.args[0]);
    manage(call, false);
    call.then(|call| {
        if let Some(file) = copy(call, File, call.args[4].read(0).map(Handle)) {
            let name = Definition::CommName(file, call.args[1].text());
            call.producer().define(&name);
        }
    });
}

fn change(call: &mut Call) {
    file(call);
    manage(call, false);
}

fn together(call: &mut Call) {
    file(call);
    call.push(Action::Collective(entry(call, CollectiveKind::Io, false)));
}

/// An access whose count is argument `count`, with the datatype after it.
fn describe(call: &mut Call, count: usize, direction: Direction, collective: bool, pending: bool) {
    let file = file(call);
    if collective {
        call.push(Action::Collective(entry(call, CollectiveKind::Io, pending)));
    }
    let (bytes, _) = call.payload(call.count(call.args[count]), call.abi.handle(call.args[count + 1]));
    call.push(Action::Io { file, direction, bytes, pending });
}

fn access<const COUNT: usize>(call: &mut Call, direction: Direction, collective: bool) {
    describe(call, COUNT, direction, collective, false);
    if direction == In {
        call.want_statuses(COUNT + 2, 1);
        call.then(if collective {
            |call| read(call, COUNT + 2, TOGETHER)
        } else {
            |call| read(call, COUNT + 2, ALONE)
        });
    }
}

fn start<const COUNT: usize>(call: &mut Call, direction: Direction, collective: bool) {
    describe(call, COUNT, direction, collective, true);
    call.then(|call| _ = track(call, call.args[COUNT + 2]));
}

/// A file has at most one split access at a time, which is kept as a request under a value that no
/// handle has.
fn split_access(call: &Call) -> Handle {
    Handle(!call.args[0].0)
}

fn begin_read<const COUNT: usize>(call: &mut Call) {
    together(call);
    describe(call, COUNT, In, ALONE, true);
    call.then(|call| _ = track_as(call, split_access(call), 0));
}

fn end_read(call: &mut Call) {
    file(call);
    call.want_statuses(2, 1);
    call.then(|call| {
        let (handle, bytes) = (split_access(call), call.abi.status(call.args[2], 0).bytes());
        if let Some(index) = call.handles().requests.newest(handle) {
            report(call, index, Verb::Completed, |_, posted| Message { bytes, ..posted });
            call.handles().requests.remove(index);
        }
    });
}

/// Describes a finished read by the status at argument `status`.
fn read(call: &mut Call, status: usize, collective: bool) {
    call.clear();
    if collective {
        together(call);
    }
    let bytes = call.abi.status(call.args[status], 0).bytes();
    call.push(Action::Io { file: call.comm.id, direction: In, bytes, pending: false });
}
