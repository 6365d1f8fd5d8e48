//! MPI-IO. A write counts where it starts, and a read where it ends, with the bytes that really came.

use trace_format::Direction::{In, Out};
use trace_format::{Action, CollectiveKind, CommId, Direction, HandleKind, Verb};

use super::collectives::{enter, manage};
use super::communicators::{copy, free, name, together};
use super::requests::{push_reports, track, track_under};
use crate::abi::Role;
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;
use crate::handles::Traits;

wrappers! { Steps:
    File_open(Comm, Text, Other, Other, NewFile) => open;
    File_close(OldFile) => |call| free(call, HandleKind::File, Role::OldFile);
    File_delete(Other, Other) => |_| ();
    File_set_size(File, Other) => change;
    File_preallocate(File, Other) => change;
    File_set_info(File, Other) => change;
    File_set_view(File, Other, Other, Other, Other, Other) => change;
    File_set_atomicity(File, Other) => change;
    File_sync(File) => change;
    File_seek_shared(File, Other, Other) => change;
    File_seek(Other, Other, Other) => |_| ();
    File_get_position_shared(Other, Other) => |_| ();
    File_get_size(Other, Other) => |_| ();

    File_read(File, Buffer, FixedCount, Datatype, Status) +c => |call| alone(call, In);
    File_iread(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, In);
    File_read_at(File, Other, Buffer, FixedCount, Datatype, Status) +c => |call| alone(call, In);
    File_iread_at(File, Other, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, In);
    File_read_shared(File, Buffer, FixedCount, Datatype, Status) +c => |call| alone(call, In);
    File_iread_shared(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, In);
    File_read_all(File, Buffer, FixedCount, Datatype, Status) +c => |call| collective(call, In);
    File_iread_all(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| collective(call, In);
    File_read_all_begin(File, Buffer, FixedCount, Datatype) +c => begin_read;
    File_read_all_end(File, Buffer, Status) => end_read;
    File_read_at_all(File, Other, Buffer, FixedCount, Datatype, Status) +c => |call| collective(call, In);
    File_iread_at_all(File, Other, Buffer, FixedCount, Datatype, NewRequest) +c => |call| collective(call, In);
    File_read_at_all_begin(File, Other, Buffer, FixedCount, Datatype) +c => begin_read;
    File_read_at_all_end(File, Buffer, Status) => end_read;
    File_read_ordered(File, Buffer, FixedCount, Datatype, Status) +c => |call| collective(call, In);
    File_read_ordered_begin(File, Buffer, FixedCount, Datatype) +c => begin_read;
    File_read_ordered_end(File, Buffer, Status) => end_read;

    File_write(File, Buffer, FixedCount, Datatype, Other) +c => |call| alone(call, Out);
    File_iwrite(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, Out);
    File_write_at(File, Other, Buffer, FixedCount, Datatype, Other) +c => |call| alone(call, Out);
    File_iwrite_at(File, Other, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, Out);
    File_write_shared(File, Buffer, FixedCount, Datatype, Other) +c => |call| alone(call, Out);
    File_iwrite_shared(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| alone(call, Out);
    File_write_all(File, Buffer, FixedCount, Datatype, Other) +c => |call| collective(call, Out);
    File_iwrite_all(File, Buffer, FixedCount, Datatype, NewRequest) +c => |call| collective(call, Out);
    File_write_all_begin(File, Buffer, FixedCount, Datatype) +c => |call| collective(call, Out);
    File_write_all_end(Other, Buffer, Other) => |_| ();
    File_write_at_all(File, Other, Buffer, FixedCount, Datatype, Other) +c => |call| collective(call, Out);
    File_iwrite_at_all(File, Other, Buffer, FixedCount, Datatype, NewRequest) +c => |call| collective(call, Out);
    File_write_at_all_begin(File, Other, Buffer, FixedCount, Datatype) +c => |call| collective(call, Out);
    File_write_at_all_end(Other, Buffer, Other) => |_| ();
    File_write_ordered(File, Buffer, FixedCount, Datatype, Other) +c => |call| collective(call, Out);
    File_write_ordered_begin(File, Buffer, FixedCount, Datatype) +c => |call| collective(call, Out);
    File_write_ordered_end(Other, Buffer, Other) => |_| ();
}

fn file(call: &mut Call) -> CommId {
    let handle = call.handle(Role::File);
    call.object(HandleKind::File, handle).id
}

fn open(call: &mut Call) {
    together(call);
    call.then(|call| {
        let handle = call.args().handle_at(Role::NewFile);
        copy(call, HandleKind::File, handle).inspect(|&file| name(call, file));
    });
}

fn change(call: &mut Call) {
    file(call);
    manage(call);
}

fn push_access(call: &mut Call, direction: Direction, pending: bool) {
    let (file, datatype) = (file(call), call.handle(Role::Datatype));
    let bytes = call.payload(Amount::Of(Role::FixedCount), datatype).bytes;
    call.push(Action::Io { file, direction, bytes, pending });
}

/// An access that this rank makes by itself.
fn alone(call: &mut Call, direction: Direction) {
    push_access(call, direction, call.is_pending());
    if call.is_pending() {
        call.then(track);
    } else if direction == In {
        call.then(correct_read);
    }
}

/// An access that all ranks of the file make together.
fn collective(call: &mut Call, direction: Direction) {
    file(call);
    enter(call, CollectiveKind::Io);
    alone(call, direction);
}

/// Gives a finished read the size that its status has.
fn correct_read(call: &mut Call) {
    let came = call.args().status().bytes();
    if let Some(Action::Io { bytes, .. }) = call.draft.actions.last_mut() {
        *bytes = came;
    }
}

/// A file has at most one split access at a time, which is kept as a request under a handle of our own.
fn begin_read(call: &mut Call) {
    file(call);
    enter(call, CollectiveKind::Io);
    push_access(call, In, true);
    call.then(|call| {
        let handle = call.handle(Role::File).companion();
        track_under(call, handle, Traits::empty());
    });
}

fn end_read(call: &mut Call) {
    file(call);
    call.then(|call| {
        let (handle, status, began) =
            (call.handle(Role::File).companion(), call.args().status(), call.draft.start);
        let in_flight = &mut call.tables().in_flight;
        if let Some(request) = in_flight.requests.take(handle, 0, began) {
            let reports = in_flight.end(handle, &request, Verb::Completed, Some(status));
            push_reports(call, reports);
        }
    });
}
