//! Follows data through messages: a needed receive needs the data of every send that it can match.

use rustc_hash::{FxHashMap, FxHashSet};

use super::alignment::{Frequency, aligned};
use super::mpi_table::{Class, Family, MPI_CONSTANTS, Row};
use super::transfers::{Envelope, Signature, Transfer};
use super::value::Value;
use super::{Lowerer, NOWHERE, UNKNOWN};
use crate::graph::{Node, Role, SiteId};
use crate::ir::Constant;
use crate::pointers::{Extent, Ptr};

/// What the user's reduction functions work on.
const OPERANDS: &str = "operands";

pub struct Buffer<'v> {
    address: &'v Value,
    sent: bool,
    received: bool,
    pub count: Option<i64>,
    pub datatype: Option<Constant>,
    pub tag: Option<i64>,
}

impl<'v> Buffer<'v> {
    pub fn new(address: &'v Value, sent: bool, received: bool) -> Self {
        Self { address, sent, received, count: None, datatype: None, tag: None }
    }
}

impl Lowerer<'_> {
    /// `outcome` is needed whenever received data is.
    pub(super) fn move_data(&mut self, row: &Row, buffers: &[Buffer], envelope: Envelope, outcome: Node) {
        let mut local_data = Vec::new();
        let mut local_targets = Vec::new();
        for buffer in buffers {
            let (address, extent, family, bytes) = self.describe(row, buffer);
            let is_collective = row.class == Class::Collective;
            if row.persistent {
                self.pointers.copy(address, self.messages.timeless);
            }
            // With MPI_IN_PLACE a collective sends from where it receives.
            let sent = (buffer.sent || is_collective).then(|| {
                let data = self.read(address, extent);
                let payload = self.graph.node(self.at.site, Role::Payload);
                self.graph.needs(payload, [data]);
                payload
            });
            let received = buffer.received.then(|| self.write(address, extent, [outcome]));
            if row.name != "Bcast" && row.class != Class::File && envelope.reduction.is_none() {
                let held = self.pointers.load(address, extent);
                sent.inspect(|_| self.pointers.copy(held, self.messages.carried));
                received.inspect(|_| self.pointers.store(address, extent, self.messages.carried));
            }
            match row.class {
                Class::PointToPoint | Class::Collective => {
                    let signature = Signature {
                        operation: if is_collective { row.name.to_owned() } else { String::new() },
                        family,
                        tag: buffer.tag.filter(|&tag| tag >= 0),
                        bytes: bytes.filter(|_| is_collective && !row.name.ends_with(['v', 'w'])),
                        envelope: if is_collective { envelope.clone() } else { Envelope::default() },
                    };
                    let certain = is_collective && self.at.certain && envelope.world && !row.persistent;
                    let frequency = match self.at.repeater {
                        _ if !certain => Frequency::Unknown,
                        Some(repeater) => Frequency::EachPass(repeater),
                        None => Frequency::Once,
                    };
                    self.messages.transfers.push(Transfer {
                        signature,
                        site: self.at.site,
                        frequency,
                        sent,
                        received,
                    });
                }
                Class::File => self.graph.needs(outcome, sent),
                _ => {
                    local_data.extend(sent);
                    local_targets.extend(received);
                }
            }
            if envelope.reduction == Some(None) {
                let operands = self.state(OPERANDS);
                self.write(operands, Extent::Object, sent);
                let combined = self.read_any_time(operands, Extent::Object);
                received.inspect(|&received| self.graph.needs(received, [combined]));
            }
        }
        if row.class == Class::OneSided {
            if !local_data.is_empty() {
                self.write(self.messages.windows, Extent::Array, local_data);
            }
            local_data = vec![self.read_any_time(self.messages.windows, Extent::Array)];
        }
        for target in local_targets {
            self.graph.needs(target, local_data.iter().copied());
        }
    }

    /// Where a buffer is, how far it reaches, and the family and size of what is in it.
    fn describe(&mut self, row: &Row, buffer: &Buffer) -> (Ptr, Extent, Family, Option<u64>) {
        let address = self.pointers.pointer();
        if let Some(given) = buffer.address.pointer {
            self.pointers.copy(given, address);
        }
        let is_it = |name| self.is_constant(buffer.datatype.as_ref(), name);
        let Some(&(_, family, size)) = MPI_CONSTANTS.iter().find(|&&(name, _, size)| size > 0 && is_it(name))
        else {
            self.messages.derived.push(address);
            return (address, Extent::Object, Family::Any, None);
        };
        let bytes = buffer.count.and_then(|count| u64::try_from(count).ok()?.checked_mul(size));
        // Gathers, scatters and all-to-alls have a block for each rank.
        let has_blocks = ["ather", "catter", "lltoall"].iter().any(|part| row.name.contains(part));
        let is_one_block = !has_blocks
            || row.name.contains("ather") && !buffer.received
            || row.name.starts_with("Scatter") && buffer.received;
        (address, bytes.filter(|_| is_one_block).map_or(Extent::Array, Extent::Bytes), family, bytes)
    }

    pub(super) fn expose_window(&mut self, base: Option<Ptr>) {
        if let Some(base) = base {
            self.pointers.copy(base, self.messages.windows);
        }
        self.pointers.copy(self.messages.windows, self.messages.timeless);
        self.pointers.store(self.messages.windows, Extent::Array, self.messages.carried);
        let held = self.pointers.load(self.messages.windows, Extent::Array);
        self.pointers.copy(held, self.messages.carried);
    }

    pub(super) fn define_reduction(&mut self, function: Option<Ptr>) {
        let at = std::mem::replace(&mut self.at, NOWHERE);
        let operands = Value::pointing(self.state(OPERANDS));
        let unknown = Value::pointing(self.state(UNKNOWN));
        self.call_through(function, vec![operands.clone(), operands, unknown.clone(), unknown]);
        self.at = at;
    }

    pub(super) fn note_displacement(&mut self, address: &Value) {
        if let Some(address) = address.pointer {
            let objects = self.pointers.widen(address);
            self.pointers.copy(objects, self.messages.displaced);
        }
    }

    /// A datatype built from addresses reaches from one variable, or from `MPI_BOTTOM`, to others.
    /// Returns whether a buffer has grown.
    pub(super) fn extend_derived_buffers(&mut self) -> bool {
        if !self.messages.has_displacements {
            return false;
        }
        let displaced: FxHashSet<_> =
            self.pointers.targets(self.messages.displaced).iter().copied().collect();
        let reaches = |&buffer: &Ptr| {
            let targets = self.pointers.targets(buffer);
            targets.is_empty() || targets.iter().any(|&place| displaced.contains(&self.pointers.root(place)))
        };
        let (grown, rest): (Vec<_>, _) = self.messages.derived.iter().copied().partition(reaches);
        self.messages.derived = rest;
        for &buffer in &grown {
            self.pointers.copy(self.messages.displaced, buffer);
        }
        !grown.is_empty()
    }

    /// For each transfer, whether it can match only those of its own site.
    fn alignments(&self, transfers: &[Transfer]) -> Vec<bool> {
        let span = |site: SiteId| {
            let site = &self.graph.sites[site.index()];
            (site.earliest, site.latest)
        };
        let endings: Vec<_> = self.messages.finalize_sites.iter().copied().map(span).collect();
        let mut by_operation: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (index, transfer) in transfers.iter().enumerate() {
            by_operation.entry(&transfer.signature.operation).or_default().push(index);
        }
        let mut alone = vec![false; transfers.len()];
        for indices in by_operation.values().filter(|_| !self.incomplete) {
            let calls: Vec<_> = indices
                .iter()
                .map(|&index| (transfers[index].frequency, span(transfers[index].site)))
                .collect();
            for (&index, is_aligned) in indices.iter().zip(aligned(&calls, &endings)) {
                alone[index] = is_aligned;
            }
        }
        alone
    }

    pub(super) fn match_messages(&mut self) {
        if self.messages.finalize_sites.len() > 1 {
            self.graph.edges.extend(&self.messages.finalizations);
        }
        let transfers = std::mem::take(&mut self.messages.transfers);
        let alone = self.alignments(&transfers);
        let mut channels: FxHashMap<Option<SiteId>, FxHashMap<&Signature, (Node, Node)>> =
            FxHashMap::default();
        for (transfer, is_alone) in transfers.iter().zip(alone) {
            let channel = channels.entry(is_alone.then_some(transfer.site)).or_default();
            let (sends, receives) =
                *channel.entry(&transfer.signature).or_insert_with(|| (self.join([]), self.join([])));
            self.graph.needs(sends, transfer.sent);
            self.graph.needs(self.messages.everything, transfer.sent);
            self.graph.edges.extend(transfer.received.map(|received| (received, receives)));
        }
        for channel in channels.values() {
            for (signature, &(_, receives)) in channel {
                let matching = channel.iter().filter(|(other, _)| signature.matches(other));
                self.graph.needs(receives, matching.map(|(_, &(sends, _))| sends));
            }
        }
    }
}
