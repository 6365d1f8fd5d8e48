//! Unifies the ranks' communicators, windows and files: by origin, parent and members.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use trace_base::numbering::find_numbered;
use trace_base::order::Order;
use trace_format::*;

/// A communicator, window or file of the whole run: an index into [`Comms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GlobalComm(pub u32);

impl GlobalComm {
    /// `MPI_COMM_WORLD`.
    pub const WORLD: Self = Self(0);
}

/// What all the members of a communicator, window or file agree on.
#[derive(Clone, Debug)]
pub struct Communicator {
    /// `Communicator`, `Window` or `File`.
    pub kind: HandleKind,
    /// The group; of an inter-communicator, the side of the rank in `made_by`.
    pub members: Members,
    /// The other side of an inter-communicator.
    pub remote: Option<Members>,
    /// What it was made from.
    pub parent: Option<GlobalComm>,
    /// The name that the program gave it, or a file's path; otherwise its `label`.
    pub name: String,
    /// A name from its origin, whichever ranks are read. `world.2` is the second thing made from
    /// `MPI_COMM_WORLD`; where that call split the ranks, `world.2:4` is the part that begins with rank 4.
    pub label: String,
    /// Its lowest traced member, and the site at which that made it.
    pub made_by: (WorldRank, SiteId),
}

impl Communicator {
    /// How many ranks take part in its collectives, on both sides.
    #[inline]
    pub fn size(&self) -> u32 {
        self.members.len() + self.remote.as_ref().map_or(0, Members::len)
    }
}

/// All of a run's communicators, windows and files. A parent comes before its children.
#[derive(Debug, Default)]
pub struct Comms(Vec<Communicator>);

#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    kind: HandleKind,
    /// With the parent's global index in place of its local id.
    origin: Origin,
    /// The lesser first, so that both sides of an inter-communicator agree.
    groups: [Option<&'a Members>; 2],
}

impl Comms {
    /// Unifies the definitions, and gives each rank's ids, ascending, with what they stand for.
    pub(crate) fn unify(traces: &[RankTrace]) -> (Self, Vec<Vec<(CommId, GlobalComm)>>) {
        let (mut comms, mut known) = (Self::default(), FxHashMap::default());
        let mut unify_rank =
            |RankTrace { definitions, header, .. }: &'_ RankTrace, local: &mut Vec<_>, id, comm| {
                let comm: &Comm = comm;
                let (parent, origin) = match comm.origin {
                    Origin::Derived { parent, count } => {
                        let parent = find(local, parent);
                        (parent, Origin::Derived { parent: CommId(parent.map_or(u32::MAX, |p| p.0)), count })
                    }
                    ref origin => (None, origin.clone()),
                };
                let mut groups = [Some(&comm.members), comm.remote.as_ref()];
                groups.order();
                let global =
                    *known.entry(Identity { kind: comm.kind, origin, groups }).or_insert_with(|| {
                        let label = label(comm, groups, parent.map(|parent| &comms[parent]));
                        let name = match comm.origin {
                            Origin::World => "MPI_COMM_WORLD".into(),
                            Origin::Alone => "MPI_COMM_SELF".into(),
                            _ => label.clone(),
                        };
                        let Comm { kind, members, remote, site, .. } = comm.clone();
                        comms.0.push(Communicator {
                            kind,
                            members,
                            remote,
                            parent,
                            name,
                            label,
                            made_by: (header.rank, site),
                        });
                        GlobalComm(comms.0.len() as u32 - 1)
                    });
                let unified = &mut comms.0[global.0 as usize];
                if let Some(name) = definitions.comm_names.get(&id).filter(|name| !name.trim().is_empty())
                    && (unified.name == unified.label || unified.made_by.0 == header.rank)
                {
                    unified.name = name.trim().into();
                }
                local.push((id, global));
            };
        let mut locals = Vec::with_capacity(traces.len());
        for trace in traces {
            let mut local = Vec::with_capacity(trace.definitions.comms.len());
            for (&id, comm) in &trace.definitions.comms {
                unify_rank(trace, &mut local, id, comm);
            }
            locals.push(local);
        }
        (comms, locals)
    }

    /// Takes over the names that other workers' ranks gave, by label. Of several, the first holds.
    pub(crate) fn rename(&mut self, names: Vec<(String, String)>) {
        let names: FxHashMap<_, _> = names.into_iter().rev().collect();
        for comm in &mut self.0 {
            names.get(&comm.label).inspect(|name| comm.name.clone_from(name));
        }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each, with its index.
    pub fn iter(&self) -> impl Iterator<Item = (GlobalComm, &Communicator)> {
        (0..).map(GlobalComm).zip(&self.0)
    }
}

impl Index<GlobalComm> for Comms {
    type Output = Communicator;

    #[inline]
    fn index(&self, comm: GlobalComm) -> &Communicator {
        &self.0[comm.0 as usize]
    }
}

/// Looks an id up in a rank's list. [`CommId::NONE`] names nothing.
#[inline]
pub(crate) fn find(local: &[(CommId, GlobalComm)], id: CommId) -> Option<GlobalComm> {
    if id == CommId::NONE { None } else { find_numbered(local, id, id.0) }
}

fn label(comm: &Comm, groups: [Option<&Members>; 2], parent: Option<&Communicator>) -> String {
    fn digest(value: impl Hash) -> String {
        format!("{:08x}", FxBuildHasher.hash_one(value) as u32)
    }
    let first =
        groups.into_iter().flatten().filter_map(|group| group.get(CommRank(0))).min().unwrap_or_default();
    match (&comm.origin, parent) {
        (Origin::World, _) => "world".into(),
        (Origin::Alone, _) => format!("self:{first}"),
        (Origin::Derived { count, .. }, Some(parent)) => {
            // A long chain of duplicates must not make ever longer labels.
            let stem = if parent.label.len() > 40 {
                format!("comm-{}", digest(&parent.label))
            } else {
                parent.label.clone()
            };
            let whole = comm.members.len() + comm.remote.as_ref().map_or(0, Members::len) == parent.size();
            let part = if whole { String::new() } else { format!(":{first}") };
            format!("{stem}.{}{part}", u64::from(*count) + 1)
        }
        (Origin::Derived { count, .. }, None) => format!("comm-{}", digest((count, groups))),
        (origin, _) => {
            format!("{}-{}", if comm.remote.is_some() { "inter" } else { "group" }, digest((origin, groups)))
        }
    }
}
