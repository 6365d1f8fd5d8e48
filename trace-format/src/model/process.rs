//! Which process wrote a trace, and whether it still runs.

use std::fs;

use serde::{Deserialize, Serialize};

/// A process, told apart from any other that has had its id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// The kernel's boot id. Processes that share it share a cycle counter.
    pub boot: String,
    /// The namespace in which `pid` counts.
    namespace: String,
    /// When it started, in the kernel's ticks since boot.
    started: u64,
}

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        Self::of(std::process::id())
    }

    /// The address at which the heap of the calling process begins.
    pub fn own_heap_start() -> Option<u64> {
        stat(std::process::id(), 47)
    }

    /// Every id that `/proc` lists.
    pub fn all_ids() -> impl Iterator<Item = u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    /// A process and its living descendants. Launchers give ranks process groups and sessions of their
    /// own, so only their parents lead to them.
    pub fn family_of(ancestor: u32) -> Vec<Self> {
        let others = Self::all_ids().filter(|&pid| pid != ancestor);
        let parents: Vec<(u32, u64)> = others.filter_map(|pid| Some((pid, stat(pid, 4)?))).collect();
        let mut family = vec![ancestor];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            let children = parents.iter().filter(|&&(_, parent)| parent == u64::from(member));
            family.extend(children.map(|&(pid, _)| pid));
            next += 1;
        }
        family.into_iter().map(Self::of).collect()
    }

    /// The process that has this id now, as the caller sees it.
    pub fn of(pid: u32) -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Self {
            pid,
            boot: boot.trim().into(),
            namespace: namespace.display().to_string(),
            started: started(pid).unwrap_or(0),
        }
    }

    /// Whether it is running, or `None` where `observer` cannot see it, as from another host.
    pub fn is_running(&self, observer: &Process) -> Option<bool> {
        let visible = self.started != 0 && self.boot == observer.boot && self.namespace == observer.namespace;
        visible.then(|| started(self.pid) == Some(self.started))
    }

    /// Whether a signal or a debugger has stopped it, as far as `observer` can see.
    pub fn is_stopped(&self, observer: &Process) -> bool {
        self.is_running(observer) == Some(true) && matches!(field(self.pid, 3).as_deref(), Some("T" | "t"))
    }
}

fn started(pid: u32) -> Option<u64> {
    stat(pid, 22)
}

fn stat(pid: u32, number: usize) -> Option<u64> {
    field(pid, number)?.parse().ok()
}

/// A field of `/proc/PID/stat` from the third on, unless the process is gone or a zombie.
fn field(pid: u32, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().peekable();
    fields.peek().filter(|state| !matches!(**state, "Z" | "X"))?;
    fields.nth(number - 3).map(String::from)
}
