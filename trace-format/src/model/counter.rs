//! The names of counters, and the events of `perf_event_open` that they stand for.

/// An event, by the `type` and `config` of `perf_event_attr`. Names for the same event are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Counter {
    Hardware(u64),
    Software(u64),
    Cache(u64),
    /// A processor's own code.
    Raw(u64),
    /// Floating-point instructions, for which the kernel has no event that holds for all processors.
    FloatingPoint,
    /// What a preset stands for on a processor where its event [would mislead](Self::is_misleading).
    Unavailable,
}

const CACHES: [&str; 7] = ["l1-dcache", "l1-icache", "llc", "dtlb", "itlb", "branch", "node"];
const ACCESSES: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// The names of `perf list`, each line in the order of `linux/perf_event.h`.
const HARDWARE: &str = "cycles|cpu-cycles instructions cache-references cache-misses \
    branches|branch-instructions branch-misses bus-cycles stalled-cycles-frontend|idle-cycles-frontend \
    stalled-cycles-backend|idle-cycles-backend ref-cycles";
const SOFTWARE: &str = "cpu-clock task-clock page-faults|faults context-switches|cs cpu-migrations|migrations \
    minor-faults major-faults alignment-faults emulation-faults";

/// Whose design a processor is. The kernel gives its portable events other meanings on each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// Up to Ice Lake.
    OlderIntel,
    /// From Alder Lake and Sapphire Rapids on.
    Intel,
    /// Any generation.
    Amd,
    /// Any with the architecture's common events.
    Arm,
}

use Vendor::{Amd, Arm, Intel, OlderIntel};

const ANY: &[Vendor] = &[OlderIntel, Intel, Amd, Arm];
const ANY_INTEL: &[Vendor] = &[OlderIntel, Intel];
const NOT_AMD: &[Vendor] = &[OlderIntel, Intel, Arm];

/// PAPI's presets that have a portable event, with the processors on which that event means the same. Where the
/// kernel has no such event at all, it refuses by itself. Linux has its tables in `arch/x86/events/intel/core.c`,
/// `arch/x86/events/amd/core.c` and `drivers/perf/arm_pmuv3.c`.
const PRESETS: &[(&str, &str, &[Vendor])] = &[
    ("papi_tot_cyc", "cycles", ANY),
    ("papi_ref_cyc", "ref-cycles", ANY),
    ("papi_tot_ins", "instructions", ANY),
    ("papi_br_ins", "branches", ANY),
    ("papi_br_msp", "branch-misses", ANY),
    ("papi_res_stl", "stalled-cycles-backend", ANY),
    ("papi_stl_icy", "stalled-cycles-frontend", ANY),
    // The "loads" of the first level are instructions on Intel, and all accesses, stores too, on the others.
    ("papi_ld_ins", "l1-dcache-loads", ANY_INTEL),
    ("papi_sr_ins", "l1-dcache-stores", ANY_INTEL),
    ("papi_l1_dca", "l1-dcache-loads", &[Amd, Arm]),
    ("papi_l1_dcr", "l1-dcache-loads", ANY_INTEL),
    ("papi_l1_dcw", "l1-dcache-stores", ANY),
    // Intel's event was any line that is brought in, and is now the second level's requests for loads.
    ("papi_l1_dcm", "l1-dcache-load-misses", &[OlderIntel, Amd, Arm]),
    ("papi_l1_ldm", "l1-dcache-load-misses", &[Intel]),
    // Sandy Bridge has an event here, which counts modified lines that are evicted.
    ("papi_l1_stm", "l1-dcache-store-misses", &[Arm]),
    // Until 2025 Linux gave both of these events that count wrongly since Zen.
    ("papi_l1_ica", "l1-icache-loads", NOT_AMD),
    ("papi_l1_icm", "l1-icache-load-misses", NOT_AMD),
    // The "cache" of these two is the second level on AMD, and the first on Arm.
    ("papi_l3_tca", "cache-references", ANY_INTEL),
    ("papi_l3_tcm", "cache-misses", ANY_INTEL),
    // On AMD the "last level" is the second, where the kernel has one at all.
    ("papi_l3_ldm", "llc-load-misses", NOT_AMD),
    // Intel counts the misses of stores apart.
    ("papi_tlb_dm", "dtlb-load-misses", &[Amd, Arm]),
    ("papi_tlb_im", "itlb-load-misses", ANY),
];

impl Counter {
    /// What a name stands for, in any letter case. Of `NAME=EVENT`, this is what `NAME` stands for.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.split('=').next()?.trim().to_lowercase();
        let name = PRESETS.iter().find(|preset| preset.0 == name).map_or(&*name, |preset| preset.1);
        let name = name.replace('_', "-");
        let place = |list: &str| {
            let place = list.split(' ').position(|names| names.split('|').any(|known| known == name))?;
            Some(place as u64)
        };
        let cache = || {
            let (cache, rest) =
                (0..).zip(CACHES).find_map(|(at, cache)| Some((at, name.strip_prefix(cache)?)))?;
            let access =
                ACCESSES.as_flattened().iter().position(|&known| Some(known) == rest.strip_prefix('-'))?;
            Some(Self::Cache(cache | (access as u64 / 2) << 8 | (access as u64 % 2) << 16))
        };
        let raw = || u64::from_str_radix(name.strip_prefix('r')?, 16).ok().map(Self::Raw);
        let floating = matches!(&*name, "papi-fp-ins" | "papi-fp-ops").then_some(Self::FloatingPoint);
        place(HARDWARE)
            .map(Self::Hardware)
            .or(place(SOFTWARE).map(Self::Software))
            .or_else(cache)
            .or_else(raw)
            .or(floating)
    }

    /// Whether a name is a preset whose event would count something else on this `vendor`'s processors.
    pub fn is_misleading(name: &str, vendor: Option<Vendor>) -> bool {
        let preset = PRESETS.iter().find(|preset| preset.0.eq_ignore_ascii_case(name));
        preset.is_some_and(|&(.., vendors)| vendors != ANY && vendor.is_none_or(|it| !vendors.contains(&it)))
    }

    /// Whether a name stands for a counter of nanoseconds.
    pub fn is_time(name: &str) -> bool {
        Self::named(name)
            .is_some_and(|counter| ["cpu-clock", "task-clock"].map(Self::named).contains(&Some(counter)))
    }

    /// The usual names, to suggest in place of an unknown one.
    pub fn names() -> impl Iterator<Item = String> {
        let plain =
            [HARDWARE, SOFTWARE].into_iter().flat_map(|list| list.split([' ', '|'])).map(String::from);
        let accesses = |cache| ACCESSES.as_flattened().iter().map(move |access| format!("{cache}-{access}"));
        plain
            .chain(CACHES.into_iter().flat_map(accesses))
            .chain(PRESETS.iter().map(|preset| preset.0.to_uppercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_kernels_numbers() {
        let cases = [
            ("Instructions", Counter::Hardware(1)),
            ("PAPI_BR_MSP", Counter::Hardware(5)),
            ("ref-cycles", Counter::Hardware(9)),
            ("context_switches", Counter::Software(3)),
            ("major-faults", Counter::Software(6)),
            ("dTLB-load-misses", Counter::Cache(0x1_0003)),
            ("LLC-stores", Counter::Cache(0x0102)),
            ("r01C7", Counter::Raw(0x1C7)),
            ("PAPI_FP_INS=r03c7", Counter::FloatingPoint),
        ];
        cases
            .into_iter()
            .for_each(|(name, counter)| assert_eq!(Counter::named(name), Some(counter), "{name}"));
        assert_eq!(Counter::named("rounds"), None);
        Counter::names().for_each(|name| assert!(Counter::named(&name).is_some(), "{name}"));
    }
}
