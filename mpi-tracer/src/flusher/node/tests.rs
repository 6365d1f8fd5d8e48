//! The meter on copies of the layout of sysfs.

use NodeQuantity::{Energy, Received, Sent, Temperature};
use tempfile::TempDir;

use super::*;

fn write(sys: &TempDir, files: &[(&str, &str)]) {
    for (path, text) in files {
        let path = sys.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
}

/// What a counter has measured on a node that has the `first` files, after each of the `changes`.
#[track_caller]
fn assert_measures(
    counter: NodeCounter,
    first: &[(&str, &str)],
    changes: &[&[(&str, &str)]],
    expected: &[(&str, NodeQuantity, u64)],
) {
    let sys = TempDir::new().unwrap();
    write(&sys, first);
    let (mut meter, warnings) = NodeMeter::start(&[counter], sys.path());
    for change in changes {
        write(&sys, change);
        meter.read();
    }
    let readings = meter.read().unwrap().readings;
    let found = Vec::from_iter(readings.iter().map(|it| (&*it.source, it.quantity, it.value)));
    assert_eq!((&found[..], warnings), (expected, Vec::new()));
}

const PACKAGE: &str = "class/powercap/intel-rapl:0/energy_uj";
const ZONES: [(&str, &str); 9] = [
    ("class/powercap/intel-rapl:0/name", "package-0"),
    ("class/powercap/intel-rapl:0/max_energy_range_uj", "1000"),
    (PACKAGE, "900"),
    ("class/powercap/intel-rapl:0:0/name", "core"),
    ("class/powercap/intel-rapl:0:0/energy_uj", "5"),
    ("class/powercap/intel-rapl:0:1/name", "dram"),
    ("class/powercap/intel-rapl:0:1/energy_uj", "5"),
    ("class/powercap/intel-rapl-mmio:0/name", "package-0"),
    ("class/powercap/intel-rapl-mmio:0/energy_uj", "900"),
];

#[test]
fn each_joule_counts_once_however_often_its_counter_comes_round() {
    let changes: [&[_]; 3] = [&[(PACKAGE, "100")], &[(PACKAGE, "800")], &[(PACKAGE, "50")]];
    assert_measures(
        NodeCounter::Energy,
        &ZONES,
        &changes,
        &[("package-0", Energy, 1150), ("dram-0", Energy, 0)],
    );
}

#[test]
fn the_energy_of_a_whole_cray_node_stands_for_that_of_its_parts() {
    let file = "cray/pm_counters/energy";
    let first = [&ZONES[..], &[(file, "7000 J 1700000000000000 us")]].concat();
    let later = [(file, "7450 J 1700000001000000 us")];
    assert_measures(NodeCounter::Energy, &first, &[&later], &[("node", Energy, 450_000_000)]);
}

#[test]
fn the_highest_temperature_is_kept_and_a_processors_own_sensor_preferred() {
    let zone =
        [("class/thermal/thermal_zone0/type", "acpitz"), ("class/thermal/thermal_zone0/temp", "30000")];
    assert_measures(NodeCounter::Temperature, &zone, &[], &[("acpitz-0", Temperature, 30_000)]);
    let sensor = "class/hwmon/hwmon1/temp1_input";
    let sensors = [
        ("class/hwmon/hwmon0/name", "nvme"),
        ("class/hwmon/hwmon0/temp1_input", "99000"),
        ("class/hwmon/hwmon1/name", "k10temp"),
        (sensor, "40000"),
    ];
    let (first, changes): (_, [&[_]; 2]) =
        ([&zone[..], &sensors].concat(), [&[(sensor, "71500")], &[(sensor, "50000")]]);
    assert_measures(NodeCounter::Temperature, &first, &changes, &[("processor-0", Temperature, 71_500)]);
}

#[test]
fn traffic_counts_on_devices_only_through_overflows_and_resets() {
    let port = "class/infiniband/mlx5_0/ports/1/counters/port_xmit_data";
    let (received, sent) = ("class/net/eth0/statistics/rx_bytes", "class/net/eth0/statistics/tx_bytes");
    let first = [
        (port, "1000"),
        ("class/net/eth0/device", ""),
        (received, "4294967290"),
        (sent, "9000000000"),
        ("class/net/bond0/statistics/rx_bytes", "1"),
        ("class/net/ib0/device", ""),
        ("class/net/ib0/type", "32"),
        ("class/net/ib0/statistics/rx_bytes", "1"),
    ];
    let later = [(port, "1250"), (received, "4"), (sent, "70")];
    let expected = [("mlx5_0:1", Sent, 1000), ("eth0", Received, 10), ("eth0", Sent, 70)];
    assert_measures(NodeCounter::Network, &first, &[&later], &expected);
}

#[test]
fn a_source_that_is_absent_or_unreadable_gets_a_warning() {
    let sys = TempDir::new().unwrap();
    // Even root cannot read a folder.
    write(&sys, &[ZONES[0], (&format!("{PACKAGE}/file"), "")]);
    let (mut meter, warnings) = NodeMeter::start(&[NodeCounter::Energy, NodeCounter::Network], sys.path());
    assert!(warnings[0].contains("energy_uj cannot be read"), "{warnings:?}");
    assert_eq!(warnings[1..], ["MPITRACE_COUNTERS: no count of network: this machine lacks it"]);
    assert_eq!(meter.read(), None);
}
