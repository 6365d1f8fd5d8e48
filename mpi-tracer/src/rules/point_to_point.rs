//! The rules for sends, receives and probes.

use trace_format::Direction::{self, In, Out};
use trace_format::{Flaw, Given};

use super::buffers::{Items, Offset, Span};
use super::judge::Judge;
use super::prototype::rules;
use crate::abi::Parameter;
use crate::handles::CommInfo;
use crate::state::SEND_BUFFER;

rules! { rule:
    Send | Ssend | Rsend | Isend | Issend | Irsend | Send_init | Ssend_init | Bsend_init | Rsend_init
    (buf, count, datatype, dest, tag, comm) => |it| {
        let comm = it.comm(comm);
        send(it, [buf, count, datatype], [dest, tag], comm)
    };
    Bsend | Ibsend (buf, count, datatype, dest, tag, comm) => |it| {
        let comm = it.comm(comm);
        send(it, [buf, count, datatype], [dest, tag], comm)?;
        let items = it.items(count, datatype)?;
        let (needed, room) = (it.bytes(items), SEND_BUFFER.room());
        if needed > room {
            return it.invalid(count, Given::Number(items.count as i64), Flaw::PastAttachedBuffer(needed, room));
        }
    };
    Recv | Irecv | Recv_init (buf, count, datatype, source, tag, comm) => |it| {
        let comm = it.comm(comm);
        receive(it, [buf, count, datatype], [source, tag], comm)
    };
    Sendrecv | Isendrecv (
        sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm
    ) => |it| {
        let comm = it.comm(comm);
        let sent = send(it, [sendbuf, sendcount, sendtype], [dest, sendtag], comm);
        let received = receive(it, [recvbuf, recvcount, recvtype], [source, recvtag], comm);
        it.begin_apart(sent, received)
    };
    Sendrecv_replace | Isendrecv_replace (buf, count, datatype, dest, sendtag, source, recvtag, comm) => |it| {
        let comm = it.comm(comm);
        send(it, [buf, count, datatype], [dest, sendtag], comm);
        receive(it, [buf, count, datatype], [source, recvtag], comm)
    };
    Psend_init (buf, partitions, count, datatype, dest, tag, comm, info) => |it| {
        partitioned(it, [buf, partitions, count, datatype], [dest, tag, comm, info], Out)
    };
    Precv_init (buf, partitions, count, datatype, source, tag, comm, info) => |it| {
        partitioned(it, [buf, partitions, count, datatype], [source, tag, comm, info], In)
    };
    Probe | Iprobe (source, tag, comm) => |it| probe(it, [source, tag, comm]);
    Mprobe (source, tag, comm, message) => |it| {
        probe(it, [source, tag, comm]);
        it.pointer(message)
    };
    Improbe (source, tag, comm, _flag, message) => |it| {
        probe(it, [source, tag, comm]);
        it.pointer(message)
    };
    Mrecv | Imrecv (buf, count, datatype, message: Handles) => |it| {
        let (subject, message) = it.pointee(message)?;
        if message == it.args.abi.predefined.message_null {
            return it.invalid(subject, Given::Named("MPI_MESSAGE_NULL".into()), Flaw::NullHandle);
        }
        let is_from_process = it.tables.as_mut()?.lock().messages.contains_key(&message);
        it.message([buf, count, datatype], In, is_from_process)
    };
    Buffer_attach (_buffer, size) => |it| it.count(size);
    Buffer_detach (buffer_addr, size) => |it| it.pointer(buffer_addr).and(it.pointer(size));
    Get_count | Get_elements (status, datatype, count) => |it| {
        it.pointer(status);
        it.datatype(datatype);
        it.pointer(count)
    };
    Test_cancelled (status, flag) => |it| it.pointer(status).and(it.pointer(flag));
}

fn send(
    it: &mut Judge,
    data: [Parameter; 3],
    [dest, tag]: [Parameter; 2],
    comm: Option<CommInfo>,
) -> Option<Span> {
    let is_process = it.peer(dest, comm);
    it.tag(tag);
    it.message(data, Out, is_process)
}

fn receive(
    it: &mut Judge,
    data: [Parameter; 3],
    [source, tag]: [Parameter; 2],
    comm: Option<CommInfo>,
) -> Option<Span> {
    let is_process = it.source(source, comm);
    it.receive_tag(tag);
    it.message(data, In, is_process)
}

fn probe(it: &mut Judge, [source, tag, comm]: [Parameter; 3]) {
    let comm = it.comm(comm);
    it.source(source, comm);
    it.receive_tag(tag);
}

/// Neither side of a partitioned message takes wildcards.
fn partitioned(
    it: &mut Judge,
    [buf, partitions, count, datatype]: [Parameter; 4],
    [peer, tag, comm, info]: [Parameter; 4],
    way: Direction,
) -> Option<Span> {
    let comm = it.comm(comm);
    let is_process = it.peer(peer, comm);
    it.tag(tag);
    it.hints(info);
    let in_all = it.size(count)?.saturating_mul(it.length(partitions)? as u64);
    it.strictly_if(is_process && in_all > 0, |it| {
        let items = Items { count: in_all, counted_by: count.into(), datatype: it.committed(datatype)? };
        it.span(buf, items, Offset::Items(0), way)
    })
}
