//! `anchor.xml`, which names a Cube file's metrics, call tree and system tree.

use trace_base::text::safe;
use trace_load::Run;

use super::tree::{Callee, Node, Step, Tree};
use super::{Location, Metric};

/// XML 1.0 cannot hold control characters, even as references, so they are spelt out.
fn escaped(text: &str) -> String {
    let text = safe(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn xml<'m>(
    run: &Run,
    metrics: impl Iterator<Item = &'m Metric>,
    tree: &Tree,
    ids: &[usize],
    locations: &[Location],
) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let metrics: String = metrics.enumerate().map(metric).collect();
    let program = program(run, tree, ids);
    let system = system(run, locations);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<cube version=\"4.4\">\n\
         <attr key=\"Creator\" value=\"mpitrace {version}\"/>\n<doc>\n<mirrors>\n</mirrors>\n</doc>\n\
         <metrics>\n{metrics}</metrics>\n<program>\n{program}</program>\n\
         <system>\n{system}<topologies>\n</topologies>\n</system>\n</cube>\n"
    )
}

fn metric((id, metric): (usize, &Metric)) -> String {
    let [name, unit, about] = metric.words();
    let title = match metric {
        Metric::Counter(name) => escaped(name),
        _ => name[..1].to_uppercase() + &name[1..].replace('_', " "),
    };
    let (name, kind) = (escaped(name), if metric.is_time() { "DOUBLE" } else { "UINT64" });
    format!(
        "<metric id=\"{id}\" type=\"EXCLUSIVE\">\n<disp_name>{title}</disp_name>\n<uniq_name>{name}</uniq_name>\n\
         <dtype>{kind}</dtype>\n<uom>{unit}</uom>\n<url></url>\n<descr>{about}</descr>\n</metric>\n"
    )
}

fn program(run: &Run, tree: &Tree, ids: &[usize]) -> String {
    let root = Callee { name: run.program().into(), paradigm: "user", file: None };
    let region = |(id, Callee { name, paradigm, file }): (usize, &Callee)| {
        let (name, file) = (escaped(name), escaped(file.as_deref().unwrap_or_default()));
        format!(
            "<region id=\"{id}\" mod=\"{file}\" begin=\"-1\" end=\"-1\">\n<name>{name}</name>\n\
             <mangled_name>{name}</mangled_name>\n<paradigm>{paradigm}</paradigm>\n<role>function</role>\n\
             <url></url>\n<descr></descr>\n</region>\n"
        )
    };
    let step = |step| match step {
        Step::Down(index, Node { callee, file, line }) => {
            let site = file
                .as_ref()
                .zip(*line)
                .map(|(file, line)| format!(" line=\"{line}\" mod=\"{}\"", escaped(file)));
            format!("<cnode id=\"{}\"{} calleeId=\"{}\">\n", ids[index], site.unwrap_or_default(), callee + 1)
        }
        Step::Up => "</cnode>\n".into(),
    };
    let regions: String = [&root].into_iter().chain(tree.callees.values()).enumerate().map(region).collect();
    let nodes: String = tree.walk().into_iter().map(step).collect();
    format!("{regions}<cnode id=\"0\" calleeId=\"0\">\n{nodes}</cnode>\n")
}

fn system(run: &Run, locations: &[Location]) -> String {
    let host = |location: &Location| run.rank(location.0).map_or(0, |rank| rank.host);
    let mut xml = String::from("<systemtreenode Id=\"0\">\n<name>machine</name>\n<class>machine</class>\n");
    let (mut group_id, mut location_id) = (0, 0);
    for (id, on_host) in (1..).zip(locations.chunk_by(|a, b| host(a) == host(b))) {
        let name = escaped(&run.hosts[host(&on_host[0])]);
        xml += &format!("<systemtreenode Id=\"{id}\">\n<name>{name}</name>\n<class>node</class>\n");
        for threads in on_host.chunk_by(|a, b| a.0 == b.0) {
            let rank = threads[0].0;
            xml += &format!("<locationgroup Id=\"{group_id}\">\n<name>MPI Rank {rank}</name>\n");
            xml += &format!("<rank>{rank}</rank>\n<type>process</type>\n");
            for (_, thread) in threads {
                xml += &format!("<location Id=\"{location_id}\">\n<name>thread {thread}</name>\n");
                xml += &format!("<rank>{thread}</rank>\n<type>thread</type>\n</location>\n");
                location_id += 1;
            }
            xml += "</locationgroup>\n";
            group_id += 1;
        }
        xml += "</systemtreenode>\n";
    }
    xml + "</systemtreenode>\n"
}
