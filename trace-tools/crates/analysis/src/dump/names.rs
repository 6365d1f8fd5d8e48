//! Describes a call's actions, with names and world ranks in place of its rank's ids.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use trace_base::units::RankSet;
use trace_format::*;
use trace_load::symbols::Location;
use trace_load::{Rank, Run};

use super::{Call, Described, Line};

/// What one rank's ids stand for.
pub struct Names<'a> {
    run: &'a Run,
    pub rank: &'a Rank,
    sites: FxHashMap<SiteId, (Arc<Location>, String)>,
}

/// The name of a variant, such as `LockShared`, as `lock_shared`.
fn word(variant: impl std::fmt::Debug) -> Value {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_ascii_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word.into()
}

impl<'r> Names<'r> {
    pub fn new(run: &'r Run, rank: &'r Rank) -> Self {
        Self { run, rank, sites: FxHashMap::default() }
    }

    pub fn line<'a>(&'a mut self, event: Event<'a>, finished: bool) -> Line<'a> {
        let Self { run, rank, .. } = *self;
        let site = event.shape.site;
        // A collective's blocks are on the communicator of the action before them.
        let mut comm = CommId::NONE;
        let describe = |(action, started): (&Action, Option<RequestId>)| {
            comm = action.comm().unwrap_or(comm);
            let (name, mut fields) = self.describe(&event, action, comm);
            fields.push(("request", request(started)));
            fields.retain(|(_, value)| !value.is_null());
            (name, fields)
        };
        let actions = event.actions().map(describe).collect();
        let (site, region) = self
            .sites
            .entry(site)
            .or_insert_with(|| (run.location(rank, site), rank.regions(site).join("/")));
        Line::Call(Call { rank: rank.id(), event, finished, site, region, actions })
    }

    fn comm(&self, comm: CommId) -> (&'static str, Value) {
        ("comm", json!(self.rank.comm(comm).map(|comm| &self.run.comms[comm].name)))
    }

    fn peer(&self, comm: CommId, peer: Peer) -> Value {
        match peer {
            Peer::Rank(peer) => self.rank.peer(comm, peer).map_or("external".into(), |rank| json!(rank)),
            Peer::None => Value::Null,
            other => word(other),
        }
    }

    /// A list of world ranks, or `all`, which keeps a line short in a large job.
    fn peers(&self, comm: CommId, peers: Peers) -> (&'static str, Value) {
        let size = self.rank.peers(comm).map_or(0, Members::len);
        let members = Peers::range(peers.first.0, peers.end().min(size)).iter();
        let text = match peers.count {
            0 => "unknown".into(),
            count @ 2.. if count == size => "all".into(),
            _ if comm == CommId::WORLD => {
                RankSet::of_ranges([(peers.first.0, (peers.end() - 1).max(peers.first.0))]).to_string()
            }
            _ => RankSet::from_iter(members.filter_map(|peer| self.rank.peer(comm, peer))).to_string(),
        };
        ("peers", if text.is_empty() { "external".into() } else { text.into() })
    }

    fn datatype(&self, id: DatatypeId) -> (&'static str, Value) {
        let name = |datatype: &Datatype| match &datatype.signature {
            Signature::Named(name) => name.clone(),
            _ => format!("derived#{id}"),
        };
        ("datatype", json!(self.rank.trace.definitions.datatypes.get(&id).map(name)))
    }

    fn message(&self, message: &Message, tagged: bool) -> Vec<(&'static str, Value)> {
        let tag = if message.tag == Tag::ANY { json!("any") } else { json!(message.tag) };
        let has_peer = message.peer != Peer::None;
        vec![
            ("peer", self.peer(message.comm, message.peer)),
            ("tag", json!((tagged && has_peer).then_some(tag))),
            ("bytes", json!((has_peer || message.bytes.0 > 0).then_some(message.bytes))),
            self.datatype(message.datatype),
            self.comm(message.comm),
        ]
    }

    fn describe(&self, event: &Event<'_>, action: &Action, comm: CommId) -> Described {
        let with = |first, rest: Vec<_>| std::iter::once(first).chain(rest).collect();
        let transfer = |Transfer { message, mode, .. }: &Transfer| {
            with(("mode", json!((*mode != Mode::Standard).then(|| word(mode)))), self.message(message, true))
        };
        let blocks = |blocks: &Blocks| {
            vec![
                self.peers(comm, blocks.peers),
                ("bytes", json!(blocks.bytes)),
                self.datatype(blocks.datatype),
            ]
        };
        let either = |direction: &Direction, out, back| if *direction == Direction::Out { out } else { back };
        match action {
            Action::Send(send) => ("send", transfer(send)),
            Action::Receive(receive) => ("receive", transfer(receive)),
            Action::Received(message) => ("received", self.message(message, true)),
            Action::Probe(message) => ("probe", self.message(message, true)),
            Action::Found(message) => ("found", self.message(message, true)),
            Action::Claim { request: claimed, message } => {
                ("claim", with(("request", request(event.request(*claimed))), self.message(message, true)))
            }
            Action::Collective(Collective { kind, root, op, .. }) => {
                let op = ("op", json!((*op != ReduceOp::None).then(|| word(op))));
                (
                    "collective",
                    vec![("kind", word(kind)), ("root", self.peer(comm, *root)), op, self.comm(comm)],
                )
            }
            Action::Give(given) => ("give", blocks(given)),
            Action::Take(taken) => ("take", blocks(taken)),
            Action::Access { message, direction, .. } => {
                (either(direction, "put", "get"), self.message(message, false))
            }
            Action::Sync { kind, peers, .. } => {
                ("sync", vec![("kind", word(kind)), self.peers(comm, *peers), self.comm(comm)])
            }
            Action::Io { direction, bytes, .. } => {
                let plain = ("data_file", json!(self.rank.data_file(event.shape.site)));
                (either(direction, "write", "read"), vec![("bytes", json!(bytes)), self.comm(comm), plain])
            }
            Action::Target(TargetBuffer { displacement, bytes, datatype, op, .. }) => {
                let op = ("op", json!((*op != ReduceOp::None).then(|| word(op))));
                let place = [("displacement", json!(displacement)), ("bytes", json!(bytes))];
                ("target", place.into_iter().chain([self.datatype(*datatype), op]).collect())
            }
            Action::Assert(assertion) => ("assert", vec![("kind", word(assertion))]),
            Action::Attach { address, bytes, .. } => {
                ("attach", vec![at(*address), ("bytes", json!(bytes)), self.comm(comm)])
            }
            Action::Detach { address, .. } => ("detach", vec![at(*address), self.comm(comm)]),
            Action::Buffer(LocalBuffer { direction, address, bytes, datatype, .. }) => (
                either(direction, "send_buffer", "receive_buffer"),
                vec![at(*address), ("bytes", json!(bytes)), self.datatype(*datatype)],
            ),
            Action::Changed { function, .. } => ("changed", vec![("function", json!(function.name()))]),
            Action::Begin => ("begin", Vec::new()),
            Action::Request(news) => {
                let id = ("request", request(event.request(news.request)));
                let about = [("state", word(news.verb)), ("operation", word(news.operation)), id];
                let tagged = news.operation != Operation::Access;
                ("request", about.into_iter().chain(self.message(&news.message, tagged)).collect())
            }
            Action::Make { kind, comm } => ("make", vec![("kind", word(kind)), self.comm(*comm)]),
            Action::Free { kind, comm, .. } => ("free", vec![("kind", word(kind)), self.comm(*comm)]),
            Action::Failure { comm, class } => ("failure", vec![("class", word(class)), self.comm(*comm)]),
            Action::Value(value) => ("value", vec![("value", json!(value))]),
            Action::Skipped(Skipped { operation, peer, count, .. }) => {
                let peer = ("peer", self.peer(comm, *peer));
                (
                    "skipped",
                    vec![("operation", word(operation)), ("count", json!(count)), peer, self.comm(comm)],
                )
            }
            Action::Counted { counter, before, inside } => {
                let name = ("counter", json!(self.rank.trace.definitions.counters.get(counter)));
                ("counted", vec![name, ("before", json!(before)), ("inside", json!(inside))])
            }
        }
    }
}

fn at(address: u64) -> (&'static str, Value) {
    ("address", json!(format!("{address:#x}")))
}

/// `THREAD.NUMBER`, which is unique within a rank.
fn request(id: Option<RequestId>) -> Value {
    json!(id.map(|RequestId { thread, number }| format!("{thread}.{number}")))
}
