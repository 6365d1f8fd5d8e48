//! A schedule: which sender each wildcard is to match. `explore` writes one and the tracer follows it.
//!
//! It is a text file. Letter case, spacing and what follows a `#` do not matter.
//!
//! ```text
//! mpitrace schedule 1
//! ranks 3
//! patience 10        # seconds that a call waits for a prescribed sender
//! synchronous        # standard sends wait for their receives
//! rank 0 receive 1 comm 1 tag any from 2
//! ```
//!
//! The last line says: on rank 0, the first receive from `MPI_ANY_SOURCE` with `MPI_ANY_TAG` on its
//! communicator number 1 (`MPI_COMM_WORLD`) takes the message of that communicator's rank 2.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::{CommId, CommRank, Function, Tag, WorldRank};

/// The calls that are counted together. A poll counts only when it finds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// Receives, blocking or not, and `MPI_Mprobe`.
    Receive,
    /// `MPI_Probe`.
    Probe,
    /// `MPI_Iprobe` and `MPI_Improbe`.
    Poll,
}

impl Class {
    const NAMES: [(Self, &str); 3] =
        [(Self::Receive, "receive"), (Self::Probe, "probe"), (Self::Poll, "poll")];

    /// The class of a function whose source a schedule can fix. That of a persistent receive it cannot.
    pub fn of(function: Function) -> Option<Self> {
        use Function as F;
        match function.base() {
            F::Recv | F::Irecv | F::Mprobe | F::Sendrecv | F::Sendrecv_replace => Some(Self::Receive),
            F::Isendrecv | F::Isendrecv_replace => Some(Self::Receive),
            F::Probe => Some(Self::Probe),
            F::Iprobe | F::Improbe => Some(Self::Poll),
            _ => None,
        }
    }
}

/// The wildcards of one rank that are numbered together. Counting each series apart keeps the
/// numbers the same from run to run when a loop serves several in whatever order messages arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    /// The kind of call.
    pub class: Class,
    /// The communicator.
    pub comm: CommId,
    /// The tag that is asked for.
    pub tag: Tag,
}

/// One use of `MPI_ANY_SOURCE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wildcard {
    /// Whose.
    pub rank: WorldRank,
    /// Among which.
    pub series: Series,
    /// Its place among them, from 1.
    pub number: u64,
}

/// What a run is to do differently. Wildcards that it does not name stay free.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The size of the job that it is for.
    pub ranks: u32,
    /// The seconds that a call waits for a prescribed sender before the schedule counts as unfit.
    /// With 0 it waits for ever.
    pub patience: u64,
    /// Whether standard sends become synchronous.
    pub synchronous: bool,
    /// The sender for each wildcard.
    pub matches: BTreeMap<Wildcard, CommRank>,
}

impl Schedule {
    /// A schedule that changes nothing. With 0 ranks it is for a job of any size.
    pub fn new(ranks: u32) -> Self {
        Self { ranks, patience: 10, synchronous: false, matches: BTreeMap::new() }
    }

    fn take_in(&mut self, words: &[&str]) -> Option<()> {
        match *words {
            ["ranks", ranks] => self.ranks = ranks.parse().ok()?,
            ["patience", seconds] => self.patience = seconds.parse().ok()?,
            ["synchronous"] => self.synchronous = true,
            ["rank", rank, class, number, "comm", comm, "tag", tag, "from", from] => {
                let series = Series {
                    class: Class::NAMES.iter().find(|(_, name)| *name == class)?.0,
                    comm: CommId(comm.parse().ok()?),
                    tag: if tag == "any" {
                        Tag::ANY
                    } else {
                        Tag(tag.parse().ok().filter(|&tag| tag >= 0)?)
                    },
                };
                let number = number.parse().ok().filter(|&number| number > 0)?;
                let wildcard = Wildcard { rank: WorldRank(rank.parse().ok()?), series, number };
                let from = CommRank(from.parse().ok()?);
                self.matches.insert(wildcard, from).is_none_or(|earlier| earlier == from).then_some(())?;
            }
            _ => return None,
        }
        Some(())
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').to_ascii_lowercase();
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
        let mut lines = (1..).zip(lines.map(Vec::from_iter)).filter(|(_, words)| !words.is_empty());
        match lines.next().as_ref().map(|(_, words)| &words[..]) {
            Some(["mpitrace", "schedule", "1"]) => {}
            Some(["mpitrace", "schedule", _]) => return Err("it comes from a newer mpitrace".into()),
            _ => return Err("it does not begin with `mpitrace schedule 1`".into()),
        }
        let mut schedule = Self::new(0);
        for (number, words) in lines {
            schedule.take_in(&words).ok_or_else(|| {
                format!(
                    "line {number} is not like `rank 0 receive 1 comm 1 tag any from 2`, or contradicts an \
                     earlier one"
                )
            })?;
        }
        Ok(schedule)
    }
}

impl fmt::Display for Wildcard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rank, series: Series { class, comm, tag }, number } = *self;
        let tag = if tag == Tag::ANY { "any".into() } else { tag.to_string() };
        write!(f, "rank {rank} {} {number} comm {comm} tag {tag}", Class::NAMES[class as usize].1)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "mpitrace schedule 1\nranks {}\npatience {}", self.ranks, self.patience)?;
        if self.synchronous {
            writeln!(f, "synchronous")?;
        }
        self.matches.iter().try_for_each(|(wildcard, from)| writeln!(f, "{wildcard} from {from}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "mpitrace schedule 1\nranks 3\npatience 20\nsynchronous\n\
        rank 0 receive 1 comm 1 tag any from 2\nrank 0 poll 7 comm 3 tag 5 from 1\n";

    #[test]
    fn a_schedule_reads_back_as_it_was_written() {
        assert_eq!(CLEAN.parse::<Schedule>().unwrap().to_string(), CLEAN);
    }

    #[test]
    fn an_edited_file_means_the_same() {
        let edited = format!(
            "\u{feff}# mine\n{}",
            CLEAN.to_uppercase().replace(' ', " \t").replace('\n', " # x\r\n\r\n")
        );
        assert_eq!(edited.parse::<Schedule>(), CLEAN.parse());
    }

    #[test]
    fn a_bad_or_contradictory_line_is_named() {
        for line in
            ["rank 0 receive 0 comm 1 tag 0 from 1", "rank 0 receive 1 comm 1 tag any from 1", "ranks"]
        {
            assert!(format!("{CLEAN}{line}").parse::<Schedule>().unwrap_err().starts_with("line 7 "));
        }
        assert!("".parse::<Schedule>().unwrap_err().contains("does not begin"));
    }
}
