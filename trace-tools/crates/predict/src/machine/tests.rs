use proptest::prelude::*;

use super::*;

const FILE: &str = "\
processor speed = 2x
overhead = 100 ns

[between nodes]
eager limit = 8 KiB
latency = 2 us
bandwidth = 10 GB/s  # measured

[between nodes, from 8193 B]
latency = 7 us
allreduce = 3 us + size / 5 GB/s
";

fn error(text: &str) -> String {
    format!("{:#}", Machine::parse(text).unwrap_err())
}

#[test]
fn a_band_inherits_from_the_one_below() {
    let machine = Machine::parse(FILE).unwrap();
    let link = machine.link(false);
    assert_eq!((machine.speed, link.eager_limit, machine.within.is_none()), (2.0, 8192, true));
    assert_eq!(link.band(8192).cost(Quantity::OneWay).at(1000.0), 2100.0);
    assert_eq!(link.band(8193).cost(Quantity::OneWay), Cost { fixed: 7000.0, per_byte: 0.1 });
    assert_eq!(link.band(8193).cost(Quantity::Allreduce), Cost { fixed: 3000.0, per_byte: 0.2 });
    assert_eq!(link.band(1 << 30).cost(Quantity::Receive).fixed, 100.0);
}

#[test]
fn a_written_file_reads_back() {
    let machine = Machine::parse(FILE).unwrap();
    assert_eq!(Machine::parse(&machine.to_string()).unwrap(), machine);
}

#[test]
fn the_way_of_typing_does_not_matter() {
    let typed = [
        FILE.replace('\n', "\r\n"),
        FILE.replace('\n', "\r"),
        FILE.to_uppercase(),
        FILE.replace(" = ", ":\t").replace("eager limit", "Eager_Limit"),
        FILE.replace("2 us", "2\u{a0}µs").replace("10 GB/s", "\"80Gbit/s\""),
    ];
    for text in typed {
        assert_eq!(Machine::parse(&text).unwrap(), Machine::parse(FILE).unwrap(), "{text}");
    }
}

#[test]
fn bandwidths_tell_bits_from_bytes() {
    for text in ["12.5GB/s", "12.5 gB/S", "100 Gbit/s", "100GBIT/S", "100 Gb/s", "100gbps", "12500 MByte/sec"]
    {
        assert_eq!(parse_bandwidth(text), Ok(0.08), "{text}");
    }
    assert_eq!(parse_bandwidth("1 GiB/s"), Ok(1e9 / f64::from(1 << 30)));
    assert!(parse_bandwidth("10gb/s").unwrap_err().contains("10 GB/s or 10 Gbit/s"));
    for text in ["10", "10 GB", "0 GB/s", "-1 GB/s", "1,5 GB/s", "10 us", "1e-99 B/s", "nan GB/s", "1 İb/s"]
    {
        assert!(parse_bandwidth(text).is_err(), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    assert!(error("\nlatency = 2").starts_with("line 2, \"latency = 2\": 2 of what?"));
    assert!(error("latency = 1,5 us").contains("comma"));
    assert!(error("latency = -2 us").contains("line 1"));
    assert!(error("latency = 2us\nLatency = 3us").contains("line 1 has set this already"));
    assert!(error("latncy = 2us").contains("unknown name. Use latency"));
    assert!(error("[rack]").contains("[within nodes]"));
    assert!(error("latency = 2us").contains("no bandwidth"));
    assert!(error("# nothing").contains("no network"));
}

proptest! {
    #[test]
    fn no_line_panics(name in "(latency|bandwidth|gap|speed|\\[within|\\[from) ?=?", value in "[0-9.e+ ]{0,5}(\\PC{0,4}|size /|[Gİk]i?[bB](ps|/s))\\]?") {
        let _ = Machine::parse(&format!("{name}{value}"));
    }
}
