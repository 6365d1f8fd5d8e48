//! A placement in the files that launchers read, with the line that uses each.

use std::collections::BTreeMap;

use trace_base::order::Order;

use super::Slot;
use super::answer::Launch;

const REPEATED_HOSTS: &str = "A host is on several lines, and MPICH shares memory only among the ranks of one \
                              line. Prefer the line for MPICH 5, or another launcher.";

/// The files of a placement and their uses.
#[derive(Debug, Default)]
pub struct LauncherFiles {
    /// Each file's name and text.
    pub files: Vec<(&'static str, String)>,
    /// A line for each launcher that can follow the placement.
    pub launches: Vec<Launch>,
}

fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn lines(items: impl IntoIterator<Item = String>) -> String {
    join(items, "\n") + "\n"
}

/// Processors as Slurm's hexadecimal mask.
fn mask(cpus: &[u32]) -> String {
    let digit = |place| cpus.iter().filter(|cpu| *cpu / 4 == place).map(|cpu| 1 << (cpu % 4)).sum::<u32>();
    let places = (0..=cpus.iter().max().unwrap_or(&0) / 4).rev();
    format!("0x{}", join(places.map(|place| format!("{:x}", digit(place))), ""))
}

/// Slurm applies one list of masks to the ranks of every node, in order. This is it, if one will do.
fn common_masks(nodes: &[Vec<&Slot>]) -> Option<String> {
    let longest = nodes.iter().max_by_key(|slots| slots.len())?;
    let same = nodes.iter().all(|slots| slots.iter().zip(longest).all(|(a, b)| a.cpus == b.cpus));
    same.then(|| format!("--cpu-bind=mask_cpu:{}", join(longest.iter().map(|slot| mask(&slot.cpus)), ",")))
}

impl LauncherFiles {
    /// The files for `slots`, which are in the order of their ranks. `path` gives a file's path as
    /// a word for the shell.
    pub fn new(slots: &[Slot], path: impl Fn(&str) -> String) -> Self {
        let mut by_node = BTreeMap::<u32, Vec<&Slot>>::new();
        for slot in slots {
            by_node.entry(slot.node).or_default().push(slot);
        }
        let nodes: Vec<Vec<&Slot>> = by_node.into_values().collect();
        let mut files = Self::default();
        files.open_mpi(slots, &path);
        if slots.iter().all(|slot| slot.host.is_some()) {
            files.hydra(slots, &nodes, &path);
            files.slurm(slots, &nodes, &path);
        }
        files.cray(nodes, &path);
        files
    }

    fn launch(&mut self, launcher: &'static str, command: String) {
        self.launches.push(Launch { launcher, command, caveat: None });
    }

    fn open_mpi(&mut self, slots: &[Slot], path: impl Fn(&str) -> String) {
        let line = |slot: &Slot| {
            // `+n2` is the third node of the batch system's allocation.
            let host = slot.host.clone().unwrap_or_else(|| format!("+n{}", slot.node));
            let cores = match slot.cores[..] {
                [first, .., last] => format!("{first}-{last}"),
                _ => slot.core.to_string(),
            };
            format!("rank {}={host} slot={cores}", slot.rank)
        };
        self.files.push(("rankfile", lines(slots.iter().map(line))));
        let (ranks, file) = (slots.len(), path("rankfile"));
        self.launch("Open MPI 4", format!("mpirun -n {ranks} --rankfile {file}"));
        self.launch("Open MPI 5", format!("mpirun -n {ranks} --map-by rankfile:file={file}"));
    }

    fn hydra(&mut self, slots: &[Slot], nodes: &[Vec<&Slot>], path: impl Fn(&str) -> String) {
        let line = |slots: &[&Slot]| {
            let binding = join(slots.iter().map(|slot| join(&slot.cpus, "+")), ",");
            format!("{}:{} binding=user:{binding}", slots[0].host.as_deref().unwrap_or_default(), slots.len())
        };
        // Hydra numbers ranks along the file and starts each line's binding afresh.
        let in_order: Vec<&Slot> = slots.iter().collect();
        let runs: Vec<String> = in_order.chunk_by(|a, b| a.node == b.node).map(line).collect();
        let (ranks, scattered) = (slots.len(), runs.len() > nodes.len());
        self.files.push(("hydra.hosts", lines(runs)));
        let command = format!("mpiexec -n {ranks} -f {}", path("hydra.hosts"));
        self.launches.push(Launch {
            launcher: "MPICH",
            command,
            caveat: scattered.then_some(REPEATED_HOSTS),
        });
        if scattered {
            let place = |slot: &Slot| nodes.partition_point(|node| node[0].node < slot.node);
            self.files.push(("hydra.nodes", lines(nodes.iter().map(|node| line(node)))));
            self.files.push(("hydra.rankmap", lines([join(slots.iter().map(place), ",")])));
            let (hosts, map) = (path("hydra.nodes"), path("hydra.rankmap"));
            self.launch("MPICH 5", format!("mpiexec -n {ranks} -f {hosts} -rankmap \"$(cat {map})\""));
        }
    }

    fn slurm(&mut self, slots: &[Slot], nodes: &[Vec<&Slot>], path: impl Fn(&str) -> String) {
        self.files.push(("slurm.hosts", lines(slots.iter().filter_map(|slot| slot.host.clone()))));
        self.files.push(("slurm.cpus", lines(slots.iter().map(|slot| join(&slot.cpus, ",")))));
        let binding = common_masks(nodes).unwrap_or_else(|| {
            let bind = r#"exec taskset -c "$(sed -n "$((SLURM_PROCID + 1))p" "$0")" "$@""#;
            format!("--cpu-bind=none sh -c '{bind}' {}", path("slurm.cpus"))
        });
        let (hosts, ranks) = (path("slurm.hosts"), slots.len());
        self.launch(
            "Slurm",
            format!("SLURM_HOSTFILE={hosts} srun -n {ranks} --distribution=arbitrary {binding}"),
        );
    }

    /// Cray MPICH gives the k-th rank in the file to the launcher's k-th task.
    fn cray(&mut self, mut nodes: Vec<Vec<&Slot>>, path: impl Fn(&str) -> String) {
        for slots in &mut nodes {
            slots.order_by_key(|slot| slot.core);
        }
        let order = nodes.iter().map(|slots| join(slots.iter().map(|slot| slot.rank), ","));
        self.files.push(("MPICH_RANK_ORDER", lines(order)));
        let (ranks, first) = (nodes.iter().map(Vec::len).sum::<usize>(), nodes[0].len());
        let mut settings =
            format!("MPICH_RANK_REORDER_METHOD=3 MPICH_RANK_REORDER_FILE={}", path("MPICH_RANK_ORDER"));
        let hosts: Option<Vec<String>> = nodes.iter().flatten().map(|slot| slot.host.clone()).collect();
        let distribution = if let Some(hosts) = hosts {
            self.files.push(("cray.hosts", lines(hosts)));
            settings += &format!(" SLURM_HOSTFILE={}", path("cray.hosts"));
            "--distribution=arbitrary".to_owned()
        } else if nodes
            .iter()
            .zip(0..)
            .all(|(slots, node)| slots.len() == first.min(ranks.saturating_sub(node * first)))
        {
            format!("-N {} --distribution=plane={first}", nodes.len())
        } else {
            return;
        };
        let binding = common_masks(&nodes).unwrap_or_else(|| "--cpu-bind=cores".to_owned());
        self.launch("Cray MPICH", format!("{settings} srun -n {ranks} {distribution} {binding}"));
    }
}
