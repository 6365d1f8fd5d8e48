//! The calls of a finding in words.

use trace_base::units;
use trace_check::{Amount, Argument, Call, Party};
use trace_format::{Direction, ReduceOp, Tag};
use trace_load::symbols::CallPath;

/// `MPI_Send at solver.c:42`, and `(from main.c:7)` if that is in a wrapper.
pub(super) fn phrase(call: &Call) -> String {
    let CallPath { site, called_from: user, .. } = &*call.path.path;
    let at = site.position().map(|position| format!(" at {position}"));
    let from = user.as_ref().map(|user| match user.position().filter(|_| user.line.is_some()) {
        Some(position) => format!(" (from {position})"),
        None => format!(" (from {user})"),
    });
    format!("{}{}{}", call.function, at.unwrap_or_default(), from.unwrap_or_default())
}

/// `to rank 1, tag 7, 4 x MPI_INT, on world`.
pub(super) fn arguments(call: &Call) -> String {
    let comm = call.comm.as_ref().map(|name| format!("on {name}"));
    Vec::from_iter(call.arguments.iter().map(argument).chain(comm)).join(", ")
}

fn argument(argument: &Argument) -> String {
    let peer = |direction, other| match direction {
        Direction::Out => format!("to {}", party(other)),
        Direction::In => format!("from {}", party(other)),
    };
    match *argument {
        Argument::Awaits(function, Some((direction, other))) => {
            format!("for {function} {}", peer(direction, other))
        }
        Argument::Awaits(function, None) => format!("for {function}"),
        Argument::Peer(direction, other) => peer(direction, other),
        Argument::Tag(Tag::ANY) => "any tag".into(),
        Argument::Tag(tag) => format!("tag {tag}"),
        Argument::Amount(ref data) => amount(data),
        Argument::Root(root) => format!("root is {}", party(root)),
        Argument::Op(op) => operation(op),
        Argument::With(other) => format!("with {}", party(other)),
        Argument::Displacement(units) => format!("displacement {units}"),
        Argument::Address(address) => format!("at {address:#x}"),
        Argument::Code(code) => format!("code {code}"),
    }
}

pub(super) fn party(party: Party) -> String {
    match party {
        Party::World(rank) => format!("rank {rank}"),
        Party::Absent(rank) => format!("rank {rank}, which does not exist"),
        Party::Foreign(rank) => format!("rank {rank} of another group"),
        Party::Any => "any rank".into(),
        Party::Null => "MPI_PROC_NULL".into(),
        Party::Root => "MPI_ROOT".into(),
        Party::Unknown => "an unknown rank".into(),
    }
}

pub(super) fn operation(op: ReduceOp) -> String {
    op.name().unwrap_or_else(|| "an operation of its own".into())
}

pub(super) fn amount(amount: &Amount) -> String {
    match amount {
        Amount::Items(count, datatype) => format!("{} x {datatype}", units::count(*count)),
        Amount::Bytes(bytes) => units::plural(bytes.0, "byte"),
    }
}
