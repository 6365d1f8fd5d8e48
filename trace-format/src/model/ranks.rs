//! Ordered lists of world ranks, kept as strided ranges so that regular ones take no room.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CommRank, WorldRank};

/// The members of a group, in order. Equal lists compare equal, and clones share their memory.
///
/// A member is `None` if it belongs to another world (spawned or connected).
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Stride>", into = "Vec<Stride>")]
pub struct Members(Arc<[Stride]>);

/// The members at positions up to `end`, after those of the previous stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Stride {
    end: u32,
    first: i32,
    step: i32,
}

const OUTSIDE: i32 = -1;

impl Members {
    /// Ranks 0 to `size - 1`.
    pub fn world(size: u32) -> Self {
        Self(
            (size > 0)
                .then_some(Stride { end: size, first: 0, step: (size > 1).into() })
                .into_iter()
                .collect(),
        )
    }

    /// How many there are.
    pub fn len(&self) -> u32 {
        self.0.last().map_or(0, |stride| stride.end)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The world rank of a member. `None` for another world's, or past the end.
    pub fn get(&self, rank: CommRank) -> Option<WorldRank> {
        let index = self.0.partition_point(|stride| stride.end <= rank.0);
        let stride = self.0.get(index)?;
        let offset = rank.0.checked_sub(self.start_of(index))?;
        let member = i64::from(stride.first) + i64::from(stride.step) * i64::from(offset);
        u32::try_from(member).ok().map(WorldRank)
    }

    /// Where a world rank stands, in time that grows with the strides and not the members.
    pub fn position(&self, rank: WorldRank) -> Option<CommRank> {
        self.0.iter().enumerate().find_map(|(index, stride)| {
            let (distance, step) = (i64::from(rank.0) - i64::from(stride.first), i64::from(stride.step));
            let offset = u32::try_from(distance.checked_div(step).unwrap_or(0)).ok()?;
            let position = self.start_of(index).checked_add(offset)?;
            (i64::from(offset) * step == distance && position < stride.end).then_some(CommRank(position))
        })
    }

    /// Each member in turn.
    pub fn iter(&self) -> impl Iterator<Item = Option<WorldRank>> + '_ {
        (0..self.len()).map(|rank| self.get(CommRank(rank)))
    }

    /// Whether some member belongs to another world.
    pub fn has_outsiders(&self) -> bool {
        self.0.iter().enumerate().any(|(index, stride)| {
            stride.first < 0
                || stride.end > self.start_of(index) && self.get(CommRank(stride.end - 1)).is_none()
        })
    }

    fn start_of(&self, index: usize) -> u32 {
        index.checked_sub(1).map_or(0, |previous| self.0[previous].end)
    }
}

impl FromIterator<Option<WorldRank>> for Members {
    fn from_iter<I: IntoIterator<Item = Option<WorldRank>>>(members: I) -> Self {
        let mut strides: Vec<Stride> = Vec::new();
        let (mut start, mut previous) = (0, 0);
        for (position, member) in (0..).zip(members) {
            let member = member.map_or(OUTSIDE, |rank| rank.0 as i32);
            match strides.last_mut() {
                Some(last) if position == start + 1 || member - previous == last.step => {
                    (last.step, last.end) = (member - previous, position + 1);
                }
                _ => {
                    strides.push(Stride { end: position + 1, first: member, step: 0 });
                    start = position;
                }
            }
            previous = member;
        }
        strides.into()
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Self {
        members.into_iter().map(|rank| Some(WorldRank(rank))).collect()
    }
}

impl From<Vec<Stride>> for Members {
    fn from(strides: Vec<Stride>) -> Self {
        Self(strides.into())
    }
}

impl From<Members> for Vec<Stride> {
    fn from(members: Members) -> Self {
        members.0.to_vec()
    }
}
