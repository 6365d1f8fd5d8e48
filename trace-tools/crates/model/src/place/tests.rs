use fastrand::Rng;
use trace_format::builder::TraceBuilder;
use trace_load::synthetic;

use super::graph::Graph;
use super::*;

fn target(topology: &str, nodes: u32) -> Target {
    let topology = Topology::load(Some(topology)).unwrap();
    Target { topology, nodes: Some(nodes), hosts: Vec::new(), cores_per_rank: 1, ranks_per_node: None }
}

/// Places a run with these messages: from, to and bytes.
fn placed(ranks: u32, messages: &[(u32, u32, u64)], target: Target) -> Result<Placement> {
    let trace = TraceBuilder::ranks(ranks).each(|rank, r| {
        let own = messages.iter().filter(|message| message.0 == rank);
        own.fold(r.at(0..1), |r, &(_, to, bytes)| r.send(to, bytes))
    });
    place(&synthetic(trace), &Filter::default(), Kinds::default(), target)
}

fn bytes(crossing: &Crossing) -> Vec<u64> {
    crossing.levels.iter().map(|level| level.bytes.0).collect()
}

fn files(placement: &Placement) -> std::collections::BTreeMap<&'static str, String> {
    LauncherFiles::new(&placement.placement, str::to_owned).files.into_iter().collect()
}

#[test]
fn the_heaviest_pairs_share_a_package_and_the_next_a_node() {
    let heavy = [(0, 7, 1000), (1, 6, 1000), (2, 5, 1000), (3, 4, 1000)];
    let lighter = [(0, 2, 100), (1, 3, 100), (0, 1, 1)];
    let placement = placed(8, &[&heavy[..], &lighter].concat(), target("package:2 core:2", 2)).unwrap();
    assert_eq!((bytes(&placement.block), bytes(&placement.after)), (vec![4000, 4200], vec![1, 201]));
}

#[test]
fn a_ring_in_order_is_not_worth_changing() {
    let ring: Vec<_> = (0..8).map(|rank| (rank, (rank + 1) % 8, 10)).collect();
    let placement = placed(8, &ring, target("core:4", 2)).unwrap();
    assert!(!placement.worthwhile && placement.after == placement.block);
    assert_eq!((bytes(&placement.after), bytes(&placement.round_robin)), (vec![20], vec![80]));
}

#[test]
fn any_traffic_gets_distinct_cores_exact_bytes_and_no_worse_a_cut() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let (ranks, cores_per_rank) = (rng.u32(1..24), rng.u32(1..4));
        let messages: Vec<_> =
            (0..2 * ranks).map(|_| (rng.u32(..ranks), rng.u32(..ranks), 1 << rng.u32(..34))).collect();
        let nodes = ranks.div_ceil(12 / cores_per_rank) + rng.u32(..3);
        let target = Target { cores_per_rank, ..target("package:2 l3:2 core:3 pu:2", nodes) };
        let Placement { placement: slots, after, block, round_robin, .. } =
            placed(ranks, &messages, target).unwrap();

        let cores = slots.iter().flat_map(|slot| slot.cores.iter().map(|core| (slot.node, *core)));
        let cores: std::collections::BTreeSet<_> =
            cores.filter(|&(node, core)| node < nodes && core < 12).collect();
        assert_eq!(cores.len() as u32, ranks * cores_per_rank, "seed {seed}");
        let crossing = |cores_in_part: u32| -> u64 {
            let part = |rank: u32| (slots[rank as usize].node, slots[rank as usize].core / cores_in_part);
            messages
                .iter()
                .filter(|message| part(message.0) != part(message.1))
                .map(|message| message.2)
                .sum()
        };
        assert_eq!(bytes(&after), [12, 6, 3].map(crossing), "seed {seed}");
        assert!(after <= block && after <= round_robin, "seed {seed}");
    }
}

#[test]
fn collectives_within_groups_keep_each_group_on_a_node() {
    let row = trace_format::CommId(3);
    let member = |rank: u32| [0, 3, 5, 6].contains(&rank);
    let trace = TraceBuilder::ranks(8).each(|rank, r| {
        r.at(0..1).split(row, (0..8).filter(|other| member(*other) == member(rank))).on(row).allreduce(100)
    });
    let placement = place(&synthetic(trace), &Filter::default(), Kinds::All, target("core:4", 2)).unwrap();
    assert_eq!((bytes(&placement.block), bytes(&placement.after)), (vec![1600], vec![0]));
}

#[test]
fn a_shuffled_stencil_falls_into_its_cubes() {
    const SIDE: u32 = 8;
    let mut rank_at: Vec<u32> = (0..SIDE.pow(3)).collect();
    Rng::with_seed(8).shuffle(&mut rank_at);
    let steps = (0..SIDE.pow(3)).flat_map(|cell| [1, SIDE, SIDE * SIDE].map(|step| (cell, step)));
    let inner = steps.filter(|(cell, step)| cell / step % SIDE < SIDE - 1);
    let edges: Vec<_> =
        inner.map(|(cell, step)| (rank_at[cell as usize], rank_at[(cell + step) as usize], 1.0)).collect();
    let cluster = Cluster::new(target("core:64", 8).topology, SIDE.pow(3), None, 1, None).unwrap();
    let layout = cluster.partitioned(&Graph::new(SIDE.pow(3), edges.clone()), SIDE.pow(3), &[]);
    let cut = edges.iter().filter(|edge| layout[edge.0 as usize].0 != layout[edge.1 as usize].0);
    assert_eq!(cut.count() as u32, 3 * SIDE * SIDE);
}

#[test]
fn each_launcher_gets_the_same_placement() {
    let target =
        Target { hosts: vec!["a".into(), "b".into()], cores_per_rank: 2, ..target("core:4 pu:2", 2) };
    let files = files(&placed(4, &[(0, 3, 10), (1, 2, 10)], target).unwrap());
    assert_eq!(
        files["rankfile"],
        "rank 0=a slot=0-1\nrank 1=b slot=0-1\nrank 2=b slot=2-3\nrank 3=a slot=2-3\n"
    );
    let hydra = "a:1 binding=user:0+1+2+3\nb:2 binding=user:0+1+2+3,4+5+6+7\na:1 binding=user:4+5+6+7\n";
    assert_eq!(files["hydra.hosts"], hydra);
    assert_eq!(files["slurm.hosts"], "a\nb\nb\na\n");
    assert_eq!(files["MPICH_RANK_ORDER"], "0,3\n1,2\n");
}

#[test]
fn what_does_not_fit_is_refused_with_the_remedy() {
    let why = |target| placed(8, &[], target).unwrap_err().to_string();
    assert!(why(target("core:2", 3)).contains("Take 4 nodes"));
    assert!(why(Target { cores_per_rank: 3, ..target("core:2", 8) }).contains("--cores-per-rank"));
    assert!(why(Target { hosts: vec!["a".into()], ..target("core:4", 2) }).contains("names only 1 host"));
}

#[test]
fn topologies_are_read_as_people_type_them() {
    let plain = Topology::load(Some("package:2 core:4 pu:1")).unwrap();
    for text in ["Package:2 Core:4", "packages: 2, cores: 4", "socket=2 core=4"] {
        assert_eq!(Topology::load(Some(text)).unwrap(), plain, "{text}");
    }
    for text in ["", "two sockets", "core:0", "core:99999999", "missing.xml"] {
        assert!(Topology::load(Some(text)).is_err(), "{text}");
    }
}

#[test]
fn hosts_are_read_as_people_and_batch_systems_write_them() {
    for text in [
        "n08,n09,n10",
        "n[08-10]",
        "n08, n[09,10]",
        "n08:4 n09:4 N08 n10",
        "n08 slots=4\r\n\r\nn09 # big\r\nn10",
        "n08 slots = 8 max_slots =9\nn09 8\nn10 : 8",
        "n08 4 n09 4 n10 4",
        "n08 4 all.q@n08 UNDEFINED\nn09:2 binding=user:0,1+2\nn10",
    ] {
        assert_eq!(parse_hosts(text).unwrap(), ["n08", "n09", "n10"], "{text}");
    }
    for text in
        ["", "n[3-1]", "n[1-", "a$(b)", "-oProxy", "missing/hosts", "4", "my_hosts", "big.txt", "Cargo.tmol"]
    {
        assert!(parse_hosts(text).is_err(), "{text}");
    }
}
