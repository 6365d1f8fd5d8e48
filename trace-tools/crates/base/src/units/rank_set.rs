//! Sets of ranks, written as `0-3,8`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_format::WorldRank;

/// Ranks, as ascending ranges with both ends included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankSet(Vec<(u32, u32)>);

impl RankSet {
    /// The union of ranges with both ends included.
    pub fn of_ranges(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        Self(super::merged(ranges))
    }

    /// The ranges, ascending and apart, with both ends included.
    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    /// Whether `rank` is in the set.
    pub fn contains(&self, rank: WorldRank) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < rank.0)).is_some_and(|range| range.0 <= rank.0)
    }

    /// How many ranks there are.
    pub fn len(&self) -> u64 {
        self.0.iter().map(|&(first, last)| u64::from(last - first) + 1).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each rank, ascending.
    pub fn iter(&self) -> impl Iterator<Item = WorldRank> + '_ {
        self.0.iter().flat_map(|&(first, last)| (first..=last).map(WorldRank))
    }

    /// The other ranks of a world of `size`.
    pub fn complement(&self, size: u32) -> Self {
        let starts = std::iter::once(0).chain(self.0.iter().map(|range| range.1.saturating_add(1)));
        let gaps = starts.zip(self.0.iter().map(|range| range.0.min(size)).chain([size]));
        Self(gaps.filter(|(start, end)| start < end).map(|(start, end)| (start, end - 1)).collect())
    }

    /// At most so many ranges, and the count if that is not all: `0,2,4,... (50 in all)`.
    pub fn abridged(&self, ranges: usize) -> String {
        match self.0.split_at_checked(ranges) {
            Some((shown, [_, ..])) => {
                format!("{},... ({} in all)", Self(shown.into()), super::count(self.len()))
            }
            _ => self.to_string(),
        }
    }

    /// For use in a sentence: `rank 3`, `ranks 0-3,8`.
    pub fn phrase(&self) -> String {
        match self.len() {
            0 => "no rank".into(),
            1 => format!("rank {self}"),
            _ => format!("ranks {}", self.abridged(12)),
        }
    }
}

impl FromIterator<WorldRank> for RankSet {
    fn from_iter<I: IntoIterator<Item = WorldRank>>(ranks: I) -> Self {
        Self::of_ranges(ranks.into_iter().map(|rank| (rank.0, rank.0)))
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(super::range).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for RankSet {
    type Err = String;

    /// Takes commas, semicolons or spaces between ranges, Slurm's brackets around them, and `8-` for
    /// all from 8 on.
    fn from_str(text: &str) -> Result<Self, String> {
        const HELP: &str = "expected ranks such as 0-3,8";
        let text = text.trim().trim_start_matches('[').trim_end_matches(']');
        let text = text.split(['-', '–']).map(str::trim).collect::<Vec<_>>().join("-");
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.parse(), if last.is_empty() { Ok(u32::MAX) } else { last.parse() }) {
                (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
                (Ok(first), Ok(last)) => Err(format!("{part} runs backwards: write {last}-{first}")),
                _ => Err(HELP.to_owned()),
            }
        };
        let parts = text.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
        let ranges: Vec<_> = parts.filter(|part| !part.is_empty()).map(range).collect::<Result<_, _>>()?;
        if ranges.is_empty() { Err(HELP.into()) } else { Ok(Self::of_ranges(ranges)) }
    }
}

/// `rank 3`, `ranks 0-3,8`. A long list is cut short, and says how many it has.
pub fn ranks(ranks: impl IntoIterator<Item = WorldRank>) -> String {
    RankSet::from_iter(ranks).phrase()
}

/// A range with both ends included: `3-5`, or `3` where they are the same.
pub fn range(&(first, last): &(u32, u32)) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// The union of such ranges, ascending and apart.
pub fn merged(ranges: impl IntoIterator<Item = (u32, u32)>) -> Vec<(u32, u32)> {
    let mut ranges: Vec<_> = ranges.into_iter().collect();
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let joins = next.0 <= kept.1.saturating_add(1);
        if joins {
            kept.1 = kept.1.max(next.1);
        }
        joins
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        for text in ["0-3,8", "8, 0 - 3", "[0-3,8]", "0 1 2 3 8", "0-2;1-3;8,", "0–3,8"] {
            assert_eq!(text.parse::<RankSet>().unwrap().to_string(), "0-3,8", "{text}");
        }
        assert!("8-".parse::<RankSet>().unwrap().contains(WorldRank(99)));
        assert!(["", "-1", "3-0", "a", "1.5", "1-2-3"].iter().all(|text| text.parse::<RankSet>().is_err()));
    }
}
