//! Pairs the sites of two builds, between which lines and addresses have moved.

use std::collections::BTreeMap;

use trace_base::order::Order;
use trace_format::Function;

use crate::keys::Site;

/// Groups with more pairs than this are paired in their order, without a search.
const MAX_PAIRS: usize = 1 << 22;

/// A site and how often it is called.
pub type Seen<'a> = (&'a Site, f64);

/// The caller, or the binary of one that has no name. Compilers add suffixes such as `.isra.0` at will.
fn caller(site: &Site) -> Option<&str> {
    site.location.caller.split("+0x").next()?.split(['.', '[']).next().map(str::trim)
}

fn file_name(site: &Site) -> Option<&str> {
    site.location.file.as_deref()?.rsplit('/').next()
}

/// A site's line, or else its address.
fn position(site: &Site) -> u64 {
    let address = || u64::from_str_radix(site.location.address.as_deref()?.rsplit_once("0x")?.1, 16).ok();
    site.location.line.map(u64::from).or_else(address).unwrap_or(0)
}

/// The old site of each new one that has one. Within one build, sites pair only with themselves.
pub fn pair<'a>(
    mut old: Vec<Seen<'a>>,
    mut new: Vec<Seen<'a>>,
    same_build: bool,
) -> BTreeMap<&'a Site, &'a Site> {
    if same_build {
        let old: BTreeMap<_, _> = old.into_iter().collect();
        return new.iter().filter(|seen| old.contains_key(seen.0)).map(|seen| (seen.0, seen.0)).collect();
    }
    type Key<'a> = Option<(Option<&'a str>, Option<&'a str>)>;
    // A function may have moved to another file, or been renamed or inlined.
    let keys: [fn(&Site) -> Key<'_>; 3] = [
        |site| Some((caller(site), file_name(site))),
        |site| Some((caller(site), None)),
        |site| Some((None, Some(file_name(site)?))),
    ];
    let mut pairs = BTreeMap::new();
    for key in keys {
        let mut groups = BTreeMap::<(Function, Key<'a>), [Vec<Seen<'a>>; 2]>::new();
        for (side, sites) in [&mut old, &mut new].into_iter().enumerate() {
            sites.order_by_key(|seen| position(seen.0));
            for seen in sites.iter().filter(|seen| key(seen.0).is_some()) {
                groups.entry((seen.0.function, key(seen.0))).or_default()[side].push(*seen);
            }
        }
        pairs.extend(groups.values().flat_map(|[old, new]| align(old, new)));
        let taken: std::collections::BTreeSet<_> = pairs.values().collect();
        old.retain(|seen| !taken.contains(&seen.0));
        new.retain(|seen| !pairs.contains_key(seen.0));
    }
    pairs
}

/// Pairs each of the fewer with one of the more, in order, so that their counts of calls agree best.
fn align<'a>(old: &[Seen<'a>], new: &[Seen<'a>]) -> Vec<(&'a Site, &'a Site)> {
    if old.len() > new.len() {
        return align(new, old).into_iter().map(|(old, new)| (new, old)).collect();
    }
    let spare = new.len() - old.len();
    let mut skips = vec![0; old.len()];
    if old.len() * spare <= MAX_PAIRS {
        let unlike = |a: &Seen<'_>, b: &Seen<'_>| {
            ((a.1 + 1.0) / (b.1 + 1.0)).ln().abs()
                + 1e-3 * (position(a.0).abs_diff(position(b.0)) as f64).ln_1p()
        };
        // costs[i][k]: the first i old sites are paired, with at most k new ones skipped.
        let mut costs = vec![vec![0.0; spare + 1]];
        for (i, seen) in old.iter().enumerate() {
            let row = (0..=spare).scan(f64::INFINITY, |best, k| {
                *best = best.min(costs[i][k] + unlike(seen, &new[i + k]));
                Some(*best)
            });
            costs.push(row.collect());
        }
        let mut most = spare;
        for (skip, row) in skips.iter_mut().zip(&costs[1..]).rev() {
            most = row.partition_point(|cost| *cost > row[most]);
            *skip = most;
        }
    }
    old.iter().zip(skips).enumerate().map(|(i, (seen, skip))| (new[i + skip].0, seen.0)).collect()
}
