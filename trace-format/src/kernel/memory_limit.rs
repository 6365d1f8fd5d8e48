//! How near this process is to the limits at which the kernel kills for lack of memory.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{number_in, row};
use crate::Bytes;

/// What one version of control groups calls things.
struct Names {
    /// What its line in `/proc/self/cgroup` lists, and where it is mounted.
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The rows of `memory.stat` with the files' cache, which the kernel drops before it kills.
    cache: [&'static str; 2],
}

static VERSIONS: [Names; 2] = [
    Names {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        cache: ["active_file", "inactive_file"],
    },
    Names {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: ["total_active_file", "total_inactive_file"],
    },
];

/// A limit, with what counts against it now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// What the kernel cannot free.
    pub used: Bytes,
    /// The most that it allows.
    pub limit: Bytes,
    /// Whether it is the node's, and not a control group's.
    pub is_of_node: bool,
}

impl Level {
    /// What is left.
    pub fn room(self) -> Bytes {
        Bytes(self.limit.0.saturating_sub(self.used.0))
    }
}

/// The node's memory, and those of the process's control groups that allow less.
pub struct Limits {
    meminfo: PathBuf,
    groups: Vec<(PathBuf, &'static Names, Bytes)>,
}

impl Limits {
    /// Finds them in the file system at `root`.
    pub fn find(root: &Path) -> Self {
        let mut limits = Self { meminfo: root.join("proc/meminfo"), groups: Vec::new() };
        let of_node = limits.of_node().map_or(u64::MAX, |level| level.limit.0);
        for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
            let [_, controllers, path] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
            let is_listed = |names: &&Names| controllers.split(',').any(|listed| listed == names.controller);
            let Some(names) = VERSIONS.iter().find(is_listed) else { continue };
            for group in Path::new(path.trim_start_matches('/')).ancestors() {
                let folder = root.join(names.mount).join(group);
                let limit = number_in(&folder.join(names.limit)).filter(|&limit| limit < of_node);
                limits.groups.extend(limit.map(|limit| (folder, names, Bytes(limit))));
            }
        }
        limits
    }

    fn of_node(&self) -> Option<Level> {
        let table = fs::read_to_string(&self.meminfo).ok()?;
        let (total, available) = (row(&table, "MemTotal:")? << 10, row(&table, "MemAvailable:")? << 10);
        Some(Level { used: Bytes(total.saturating_sub(available)), limit: Bytes(total), is_of_node: true })
    }

    /// The one with the least room left.
    pub fn tightest(&self) -> Option<Level> {
        let of_group = |&(ref folder, names, limit): &(PathBuf, &Names, Bytes)| {
            let usage = number_in(&folder.join(names.usage))?;
            // The statistics are dear to read, and far from the limit they change nothing.
            let table = (usage > limit.0 / 2).then(|| fs::read_to_string(folder.join("memory.stat")).ok());
            let table = table.flatten().unwrap_or_default();
            let cache = names.cache.iter().filter_map(|name| row(&table, name)).sum();
            Some(Level { used: Bytes(usage.saturating_sub(cache)), limit, is_of_node: false })
        };
        self.groups.iter().filter_map(of_group).chain(self.of_node()).min_by_key(|level| level.room())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tightest limit on a node of 1,024,000 bytes, a tenth of them used, that has these files too.
    fn tightest(files: &[(&str, &str)]) -> (u64, u64, bool) {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 900 kB")].iter().chain(files)
        {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let level = Limits::find(root.path()).tightest().unwrap();
        (level.used.0, level.limit.0, level.is_of_node)
    }

    #[test]
    fn without_a_control_group_the_node_is_the_limit() {
        assert_eq!(tightest(&[]), (102_400, 1_024_000, true));
    }

    #[test]
    fn the_limit_of_a_group_further_up_counts_without_its_cache() {
        let files = [
            ("proc/self/cgroup", "0::/job/step"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.current", "4900\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 4000\ninactive_file 600\nactive_file 300\n"),
        ];
        assert_eq!(tightest(&files), (4000, 5000, false));
    }

    #[test]
    fn a_container_has_its_first_version_group_at_the_mount() {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "4900\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 100\n"),
        ];
        assert_eq!(tightest(&files), (4800, 5000, false));
    }
}
