//! Type signatures (MPI 4.1, 3.3.1): the sequence of basic types, however a datatype was built.
//!
//! A sequence can have 2^60 elements, so it is never spelt out. It has a polynomial fingerprint, which
//! can be joined and repeated in logarithmic time.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use trace_base::numbering::find_numbered;
use trace_format::{Bytes, DatatypeId, Definitions, Signature, WorldRank};
use trace_load::Run;

const MODULUS: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0bad_5eed_1234_5677;

/// The fingerprint of a sequence of basic types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Print {
    pub value: u64,
    /// `BASE` to the power of the length.
    shift: u64,
}

impl Print {
    const EMPTY: Self = Self { value: 0, shift: 1 };

    fn then(self, next: Self) -> Self {
        let times = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(MODULUS)) as u64;
        Self {
            value: (times(self.value, next.shift) + next.value) % MODULUS,
            shift: times(self.shift, next.shift),
        }
    }

    fn repeated(mut self, mut times: u64) -> Self {
        let mut all = Self::EMPTY;
        while times > 0 {
            all = if times & 1 == 1 { all.then(self) } else { all };
            (self, times) = (self.then(self), times >> 1);
        }
        all
    }
}

/// A datatype of the whole run. Ranks that build one in the same way share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type(u32);

impl Type {
    /// `MPI_PACKED`, or a type that the trace does not know: it agrees with everything.
    pub const ANYTHING: Self = Self(u32::MAX);
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    size: u64,
    print: Print,
    /// None for a basic type.
    parts: Vec<(Type, u64)>,
}

/// The datatypes of all ranks.
#[derive(Default)]
pub(crate) struct Types {
    nodes: Vec<Node>,
    known: FxHashMap<Node, Type>,
}

/// One rank's ids for them.
#[derive(Default)]
struct LocalTypes(Vec<(DatatypeId, Type)>);

impl LocalTypes {
    #[inline(always)]
    fn get(&self, id: DatatypeId) -> Type {
        find_numbered(&self.0, id, id.0).unwrap_or(Type::ANYTHING)
    }
}

/// The datatypes of a run, by each rank's ids.
pub(crate) struct Signatures {
    pub types: Types,
    local: Vec<LocalTypes>,
}

impl Signatures {
    pub fn of_run(run: &Run) -> Self {
        let mut types = Types::default();
        let local = run.ranks.iter().map(|rank| types.learn(&rank.trace.definitions)).collect();
        Self { types, local }
    }

    #[inline(always)]
    pub fn of(&self, run: &Run, rank: WorldRank, id: DatatypeId) -> Type {
        run.position(rank).map_or(Type::ANYTHING, |place| self.local[place].get(id))
    }
}

impl Types {
    /// Takes in one rank's datatypes.
    fn learn(&mut self, definitions: &Definitions) -> LocalTypes {
        let mut local = LocalTypes::default();
        for (&id, datatype) in definitions.datatypes.iter() {
            let learnt = match &datatype.signature {
                Signature::Named(name) => self.named(name, datatype.size.0),
                Signature::Sequence(parts) => {
                    self.sequence(parts.iter().map(|&(part, count)| (local.get(part), count)).collect())
                }
                Signature::Unknown => Type::ANYTHING,
            };
            local.0.push((id, learnt));
        }
        local
    }

    fn named(&mut self, name: &str, size: u64) -> Type {
        let name = match name {
            "MPI_PACKED" => return Type::ANYTHING,
            "MPI_LB" | "MPI_UB" => return self.sequence(Vec::new()),
            "MPI_LONG_LONG_INT" => "MPI_LONG_LONG",
            "MPI_C_FLOAT_COMPLEX" => "MPI_C_COMPLEX",
            name => name,
        };
        // The pairs for MPI_MINLOC are defined as if they were derived (MPI 4.1, 6.9.4).
        let pair = ["MPI_FLOAT", "MPI_DOUBLE", "MPI_LONG", "MPI_SHORT", "MPI_LONG_DOUBLE"]
            .into_iter()
            .find(|first| name.strip_suffix("_INT") == Some(first));
        let parts = match (name.strip_prefix("MPI_2"), pair) {
            (Some(half), _) => vec![(self.named(&format!("MPI_{half}"), size / 2), 2)],
            (_, Some(first)) => {
                vec![(self.named(first, size.saturating_sub(4)), 1), (self.named("MPI_INT", 4), 1)]
            }
            _ => {
                let print = Print { value: FxBuildHasher.hash_one(name) % MODULUS, shift: BASE };
                return self.intern(Node { size, print, parts: Vec::new() });
            }
        };
        self.sequence(parts)
    }

    fn sequence(&mut self, mut parts: Vec<(Type, u64)>) -> Type {
        parts.retain(|&(part, count)| count > 0 && self.node(part).is_none_or(|node| node.size > 0));
        let whole = parts.iter().try_fold((0u64, Print::EMPTY), |(size, print), &(part, count)| {
            let node = self.node(part)?;
            Some((size.checked_add(node.size.checked_mul(count)?)?, print.then(node.print.repeated(count))))
        });
        whole.map_or(Type::ANYTHING, |(size, print)| self.intern(Node { size, print, parts }))
    }

    fn intern(&mut self, node: Node) -> Type {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Type(self.nodes.len() as u32 - 1)
        })
    }

    fn node(&self, of: Type) -> Option<&Node> {
        self.nodes.get(of.0 as usize)
    }

    /// The signature of the first `bytes` of a buffer of this type, unless the type says nothing.
    /// Where they end inside a basic type, that one counts as whole.
    pub fn print(&self, of: Type, Bytes(mut bytes): Bytes) -> Option<Print> {
        let (mut print, mut node) = (Print::EMPTY, self.node(of)?);
        loop {
            print = print.then(node.print.repeated(bytes.checked_div(node.size)?));
            bytes %= node.size;
            if bytes == 0 {
                return Some(print);
            }
            let mut parts = node.parts.iter();
            node = loop {
                let Some(&(part, count)) = parts.next() else { return Some(print.then(node.print)) };
                let part = self.node(part)?;
                match bytes.checked_sub(part.size * count) {
                    Some(left) => (bytes, print) = (left, print.then(part.print.repeated(count))),
                    None => break part,
                }
            };
        }
    }

    /// Whether `bytes` of the type `sent` may be received as the type `received`.
    #[inline]
    pub fn agree(&self, sent: Type, received: Type, bytes: Bytes) -> bool {
        sent == received
            || self.print(sent, bytes).zip(self.print(received, bytes)).is_none_or(|(a, b)| a == b)
    }
}

/// `MPI_INT`, or `{2 x MPI_INT, MPI_DOUBLE}`.
pub(crate) fn name(definitions: &Definitions, id: DatatypeId) -> String {
    fn spell(definitions: &Definitions, id: DatatypeId, depth: u32) -> String {
        match definitions.datatypes.get(&id).map(|datatype| &datatype.signature) {
            Some(Signature::Named(name)) => name.clone(),
            Some(Signature::Sequence(parts)) if depth > 0 => {
                let part = |&(part, count): &(DatatypeId, u64)| match spell(definitions, part, depth - 1) {
                    name if count == 1 => name,
                    name => format!("{count} x {name}"),
                };
                let more = (parts.len() > 4).then(|| "...".into());
                format!("{{{}}}", parts.iter().take(4).map(part).chain(more).collect::<Vec<_>>().join(", "))
            }
            _ => "...".into(),
        }
    }
    spell(definitions, id, 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basics(types: &mut Types) -> [Type; 3] {
        [("MPI_INT", 4), ("MPI_FLOAT", 4), ("MPI_DOUBLE", 8)].map(|(name, size)| types.named(name, size))
    }

    #[test]
    fn packed_agrees_with_everything_and_bytes_do_not() {
        let mut types = Types::default();
        let [int, ..] = basics(&mut types);
        let (packed, byte) = (types.named("MPI_PACKED", 1), types.named("MPI_BYTE", 1));
        assert!(types.agree(packed, int, Bytes(8)) && types.agree(int, packed, Bytes(8)));
        assert!(!types.agree(byte, int, Bytes(8)));
        assert!(types.agree(byte, int, Bytes(0)));
    }

    #[test]
    fn pairs_are_their_parts() {
        let mut types = Types::default();
        let [int, _, double] = basics(&mut types);
        let (two, located) = (types.named("MPI_2INT", 8), types.named("MPI_DOUBLE_INT", 12));
        let structure = types.sequence(vec![(double, 1), (int, 1)]);
        assert!(types.agree(two, int, Bytes(16)) && types.agree(located, structure, Bytes(24)));
        assert!(types.agree(double, located, Bytes(8)) && !types.agree(double, located, Bytes(16)));
    }

    #[test]
    fn huge_types_are_not_spelt_out() {
        let mut types = Types::default();
        let [int, float, _] = basics(&mut types);
        let nearly = types.sequence(vec![(int, 1 << 50), (float, 1)]);
        assert!(types.agree(int, nearly, Bytes(4 << 50)) && !types.agree(int, nearly, Bytes((4 << 50) + 4)));
    }

    #[test]
    fn random_types_agree_exactly_when_their_spelt_out_sequences_do() {
        let (mut random, mut types) = (fastrand::Rng::with_seed(6), Types::default());
        let mut all: Vec<(Type, Vec<Type>)> = basics(&mut types).map(|basic| (basic, vec![basic])).into();
        for _ in 0..60 {
            let parts: Vec<_> =
                (0..random.usize(1..3)).map(|_| (random.usize(..all.len()), random.usize(1..4))).collect();
            let flat: Vec<Type> = parts.iter().flat_map(|&(part, count)| all[part].1.repeat(count)).collect();
            let built =
                types.sequence(parts.iter().map(|&(part, count)| (all[part].0, count as u64)).collect());
            all.extend((flat.len() < 50).then_some((built, flat)));
        }
        for _ in 0..5000 {
            let [(sent, sent_flat), (room, room_flat)] = [(); 2].map(|()| &all[random.usize(..all.len())]);
            let message = sent_flat.repeat(random.usize(1..4));
            let bytes = Bytes(message.iter().map(|&basic| types.node(basic).unwrap().size).sum());
            let expected = message.iter().zip(room_flat.iter().cycle()).all(|(a, b)| a == b);
            assert_eq!(types.agree(*sent, *room, bytes), expected);
        }
    }
}
