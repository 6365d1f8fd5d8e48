//! What to do about each cause of slow instructions, in the regions where it costs time.

use serde::Serialize;
use trace_format::Nanos;
use trace_load::{Filter, Run};

use super::{Cause, Part, Rating};
use crate::profile::{Key, profile};

/// A cause that makes some computation slow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remedy {
    /// The region, or none for the computation outside all regions.
    pub region: Option<String>,
    /// The cause and what it may cost.
    pub part: Part,
    /// The measured cycles per instruction.
    pub cpi: f64,
    /// The most that a rank would save, on average, if the cause were rated good.
    pub saves_ns: Nanos,
}

/// The causes that are not rated good, the costliest first.
pub fn remedies(run: &Run, filter: &Filter) -> Vec<Remedy> {
    if run.ranks.iter().all(|rank| rank.trace.definitions.counters.is_empty()) {
        return Vec::new();
    }
    let profile = profile(run, filter, &[Key::Region]);
    let mut remedies = Vec::new();
    for (row, breakdown) in profile.rows.iter().filter_map(|row| Some((row, row.sums.code.breakdown()?))) {
        let computation =
            (row.sums.code.exclusive_ns - row.sums.time_in_run()).0 as f64 / profile.ranks.len() as f64;
        remedies.extend(breakdown.parts.iter().filter(|part| part.rating > Rating::Good).map(|&part| {
            Remedy {
                region: row.key.region.clone(),
                part,
                cpi: breakdown.cpi,
                saves_ns: Nanos((computation * (part.cpi - 0.5) / breakdown.cpi) as u64),
            }
        }));
    }
    remedies.sort_by_key(|remedy| std::cmp::Reverse(remedy.saves_ns));
    remedies
}

impl Remedy {
    /// What was measured.
    pub fn finding(&self) -> String {
        let place =
            self.region.as_ref().map_or("The computation".into(), |region| format!("Region {region}"));
        let Part { cause, cpi, rating } = self.part;
        format!(
            "{place} takes {:.2} cycles per instruction, up to {cpi:.2} of them for {} ({}).",
            self.cpi,
            cause.name(),
            rating.name()
        )
    }

    /// What to try, with an example or a compiler flag.
    pub fn action(&self) -> &'static str {
        match self.part.cause {
            Cause::Data => {
                "Walk memory in the order in which it lies, and reuse it while it is in the cache: in C, \
                 `for (j) for (i) a[i][j]` becomes `for (i) for (j) a[i][j]`, and the reverse in Fortran. \
                 Fuse loops over the same array, or work through it in tiles."
            }
            Cause::InstructionFetch => {
                "Make the hot code smaller: move rare cases into `__attribute__((cold, noinline))` functions, \
                 build with -O2 -fno-unroll-loops, or let -fprofile-generate and -fprofile-use lay it out."
            }
            Cause::Branches => {
                "Take tests out of inner loops or turn them into arithmetic: `if (x > 0) s += x;` becomes \
                 `s += fmax(x, 0);`. Sort the data so that like cases come together, and try -O3 -funswitch-loops."
            }
            Cause::Tlb => {
                "Touch fewer pages at a time: make the inner loop the one with the smallest stride, allocate a \
                 grid as one block, and ask for huge pages with `madvise(p, n, MADV_HUGEPAGE)` or \
                 GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
            }
            Cause::FloatingPoint => {
                "Do less arithmetic, and do it in vectors: `a[i] / d` in a loop becomes `r = 1 / d` before it \
                 and `a[i] * r`. Build with -O3 -march=native, and put `#pragma omp simd reduction(+:s)` \
                 (-fopenmp-simd) before sums."
            }
        }
    }
}
