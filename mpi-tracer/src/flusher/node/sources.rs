//! Finds the files in which the kernel shows a node's energy, temperatures and network traffic.

use std::path::{Path, PathBuf};

use trace_format::NodeQuantity;

use crate::settings::NodeCounter;
use trace_format::kernel::files::{number_in, text_of};

/// A file that holds one number.
pub struct Source {
    pub name: String,
    pub quantity: NodeQuantity,
    pub file: PathBuf,
    /// How many of the quantity's units one count is.
    pub unit: u64,
    /// The count at which it begins again from zero, if the kernel says.
    pub range: Option<u64>,
}

impl Source {
    fn new(name: String, quantity: NodeQuantity, file: PathBuf) -> Self {
        Self { name, quantity, file, unit: 1, range: None }
    }
}

/// The sources of a counter under `sys`, the root of sysfs. Those of a later list stand in where none of an
/// earlier one can be read.
pub fn candidates(counter: NodeCounter, sys: &Path) -> Vec<Vec<Source>> {
    match counter {
        NodeCounter::Energy => vec![cray_energy(sys), powercap(sys)],
        NodeCounter::Temperature => vec![processor_sensors(sys), thermal_zones(sys)],
        NodeCounter::Network => vec![infiniband(sys).into_iter().chain(interfaces(sys)).collect()],
    }
}

/// The name and path of each entry of a folder, in order.
fn entries(folder: PathBuf) -> Vec<(String, PathBuf)> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries = Vec::from_iter(found.map(|it| (it.file_name().to_string_lossy().into(), it.path())));
    entries.sort();
    entries
}

fn word_in(file: PathBuf) -> String {
    text_of(file).unwrap_or_default().trim().into()
}

/// The whole node's, in joules.
fn cray_energy(sys: &Path) -> Vec<Source> {
    let file = sys.join("cray/pm_counters/energy");
    vec![Source { unit: 1_000_000, ..Source::new("node".into(), NodeQuantity::Energy, file) }]
}

/// Each package's and its memory's, on AMD's processors too. The other zones are parts or sums of these.
fn powercap(sys: &Path) -> Vec<Source> {
    let source = |(zone, folder): (String, PathBuf)| {
        let package = zone.strip_prefix("intel-rapl:")?.split(':').next()?;
        let name = match word_in(folder.join("name")) {
            name if name == "dram" => format!("dram-{package}"),
            name => Some(name).filter(|name| name.starts_with("package"))?,
        };
        let range = number_in(&folder.join("max_energy_range_uj"));
        Some(Source { range, ..Source::new(name, NodeQuantity::Energy, folder.join("energy_uj")) })
    };
    entries(sys.join("class/powercap")).into_iter().filter_map(source).collect()
}

/// The first sensor of each is its package's. To read a core's would interrupt that core.
fn processor_sensors(sys: &Path) -> Vec<Source> {
    let is_a_processors =
        |folder: &PathBuf| ["coretemp", "k10temp", "zenpower"].contains(&&*word_in(folder.join("name")));
    let folders =
        entries(sys.join("class/hwmon")).into_iter().map(|(_, folder)| folder).filter(is_a_processors);
    let source = |(number, folder): (usize, PathBuf)| {
        Source::new(format!("processor-{number}"), NodeQuantity::Temperature, folder.join("temp1_input"))
    };
    folders.enumerate().map(source).collect()
}

fn thermal_zones(sys: &Path) -> Vec<Source> {
    let source = |(zone, folder): (String, PathBuf)| {
        let name = format!("{}-{}", word_in(folder.join("type")), zone.strip_prefix("thermal_zone")?);
        Some(Source::new(name, NodeQuantity::Temperature, folder.join("temp")))
    };
    entries(sys.join("class/thermal")).into_iter().filter_map(source).collect()
}

fn both_ways(name: &str, folder: &Path, [received, sent]: [&str; 2], unit: u64) -> [Source; 2] {
    [(NodeQuantity::Received, received), (NodeQuantity::Sent, sent)]
        .map(|(quantity, file)| Source { unit, ..Source::new(name.into(), quantity, folder.join(file)) })
}

/// A port counts words of four bytes.
fn infiniband(sys: &Path) -> Vec<Source> {
    let mut sources = Vec::new();
    for (adapter, folder) in entries(sys.join("class/infiniband")) {
        for (port, folder) in entries(folder.join("ports")) {
            let files = ["port_rcv_data", "port_xmit_data"];
            sources.extend(both_ways(&format!("{adapter}:{port}"), &folder.join("counters"), files, 4));
        }
    }
    sources
}

/// Bonds, bridges and VLANs repeat the traffic of the devices beneath them, and IP over InfiniBand that of its
/// port. A container has no devices, and there all interfaces count.
fn interfaces(sys: &Path) -> Vec<Source> {
    const OVER_INFINIBAND: u64 = 32;
    let mut all = entries(sys.join("class/net"));
    let is_a_device = |folder: &Path| folder.join("device").exists();
    let has_devices = all.iter().any(|(_, folder)| is_a_device(folder));
    all.retain(|(name, folder)| {
        (name == "lo" || is_a_device(folder) || !has_devices)
            && number_in(&folder.join("type")) != Some(OVER_INFINIBAND)
    });
    let files = ["rx_bytes", "tx_bytes"];
    all.iter().flat_map(|(name, folder)| both_ways(name, &folder.join("statistics"), files, 1)).collect()
}
