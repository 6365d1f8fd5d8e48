//! Files. A slice writes a file exactly as the original did, or not at all.
//!
//! Each call that opens a file has a node that says whether it does so *for real*. Then everything
//! written to the file is needed. It is for real if the program may read the file back, or if the call
//! has to run and cannot be disarmed.

use std::collections::BTreeSet;

use super::file_uses::{Pattern, Use};
use super::library::Call;
use super::library_table::{Model, model_of};
use super::value::Value;
use super::{CONSOLE, Lowerer, UNKNOWN};
use crate::graph::{Node, Remark, Role};
use crate::ir::StubId;
use crate::pointers::{Extent, Ptr};

/// How to keep a call away from the user's files.
pub enum Disarm {
    /// Open `/dev/null` instead.
    Path,
    /// Put success in its place.
    Call,
}

pub fn disarming(name: &str) -> Option<Disarm> {
    match name {
        _ if name.starts_with("MPI_File_") => Some(Disarm::Call),
        _ if model_of(name) == Some(Model::Destroy) => Some(Disarm::Call),
        _ => (model_of(name) == Some(Model::Open)).then_some(Disarm::Path),
    }
}

fn pattern(format: &str) -> Pattern {
    let name = format.rsplit('/').next().unwrap_or(format);
    let (Some((start, _)), Some((_, last))) = (name.split_once('%'), name.rsplit_once('%')) else {
        return (name.to_owned(), name.to_owned());
    };
    let end =
        last.split_once(|c: char| c.is_ascii_alphabetic() && !"hlzjt".contains(c)).map_or("", |(_, end)| end);
    (if name.contains("%s") { "" } else { start }.to_owned(), end.to_owned())
}

fn may_be_equal((start, end): &Pattern, (other_start, other_end): &Pattern) -> bool {
    (start.starts_with(other_start) || other_start.starts_with(start))
        && (end.ends_with(other_end) || other_end.ends_with(end))
}

impl Lowerer<'_> {
    /// A node that is needed if the current call is made as it is written.
    pub(super) fn for_real(&mut self, call: &Call, can_be_disarmed: bool, inputs: Vec<Node>) -> Node {
        let real = self.effect(Role::Plain, inputs);
        match call.stub {
            Some(stub) if can_be_disarmed => {
                let armed = self.graph.armed[stub.index()];
                let gate = self.graph.gate(self.at.site, [armed, self.site().runs]);
                self.graph.edges.extend([(real, armed), (gate, real)]);
                self.graph.stubs.push((stub, self.at.site));
                self.hazards += 1;
            }
            Some(stub) => self.require([real, self.graph.armed[stub.index()]]),
            None => self.require([real]),
        }
        real
    }

    pub(super) fn open(&mut self, call: &Call) -> Value {
        let mode = call.argument(1);
        let (reads, writes) = match (call.name, mode.text(), mode.integer()) {
            ("creat", ..) => (false, true),
            (_, Some(mode), _) => {
                (mode.starts_with('r') || mode.contains('+'), !mode.starts_with('r') || mode.contains('+'))
            }
            (_, _, Some(flags)) => {
                let flags = flags as i32;
                (
                    flags & libc::O_ACCMODE != libc::O_WRONLY,
                    flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0,
                )
            }
            _ => (true, true),
        };
        // With these modes, whether the call succeeds tells the program whether the file exists.
        let probes = mode.text().is_some_and(|mode| mode.contains('x'))
            || reads && mode.text().is_none_or(|m| m.starts_with('r'));
        let probes = probes || mode.integer().is_some_and(|flags| flags as i32 & libc::O_EXCL != 0);
        let stream =
            call.argument(2).pointer.filter(|_| call.name == "freopen").unwrap_or_else(|| self.allocate());
        self.require(call.arguments.iter().skip(1).flat_map(|argument| argument.inputs.clone()));
        let inputs = self.read_arguments(call, "rrv");
        let is_spared = |stub: StubId| self.program.stubs[stub.index()].mode.is_some();
        let real = if !writes && call.stub.is_some_and(is_spared) {
            let real = self.effect(Role::Plain, inputs);
            self.require([real]);
            real
        } else {
            self.for_real(call, writes && !probes, inputs)
        };
        self.open_stream(call, stream, real, (reads || probes, writes), false);
        Value::pointing(stream)
    }

    pub(super) fn open_stream(
        &mut self,
        call: &Call,
        stream: Ptr,
        real: Node,
        access: (bool, bool),
        collective: bool,
    ) {
        let (reads, writes) = access;
        self.write(stream, Extent::Object, [real]);
        if writes {
            let contents = self.read_any_time(stream, Extent::Object);
            let alive = self.still_alive();
            self.graph.needs(real, [contents, alive]);
            self.remark(Remark::FileWritten, call, real);
        }
        let path = call.argument(usize::from(collective)).pointer;
        self.files.uses.push(Use { path, real, reads, writes, collective, unless_opaque: None });
    }

    pub(super) fn destroy(&mut self, call: &Call) -> Value {
        let mut inputs = self.read_arguments(call, "r");
        let path = self.merge(&call.arguments).pointer;
        inputs.push(self.still_alive());
        let real = self.for_real(call, true, inputs);
        self.remark(Remark::FileWritten, call, real);
        if let (Some(stream), "ftruncate") = (path, call.name) {
            self.write(stream, Extent::Object, [real]);
        }
        self.files.uses.push(Use {
            path,
            real,
            reads: false,
            writes: true,
            collective: false,
            unless_opaque: None,
        });
        Value::default()
    }

    pub(super) fn note_inspection(&mut self, path: Option<Ptr>) {
        let real = self.site().runs;
        self.files.uses.push(Use {
            path,
            real,
            reads: true,
            writes: false,
            collective: false,
            unless_opaque: None,
        });
    }

    pub(super) fn note_unknown_file_use(&mut self, call: &Call, is_foreign: bool) {
        let handed = self.merge(&call.arguments).pointer;
        if is_foreign || handed.is_some() {
            // A command may delete the results, so they have to be written again.
            let only_makes_folders =
                |command: &str| command.starts_with("mkdir ") && !command.contains([';', '&', '|', '\n']);
            let is_command =
                call.name == "system" && !call.argument(0).text().is_some_and(only_makes_folders);
            let real = self.site().runs;
            let writes = is_command || call.name.contains("open") || call.name.contains("creat");
            let unless_opaque = handed.filter(|_| !is_foreign);
            self.files.uses.push(Use {
                path: None,
                real,
                reads: true,
                writes,
                collective: false,
                unless_opaque,
            });
        }
    }

    pub(super) fn output(&mut self, stream: Option<&Value>, data: Vec<Node>) {
        let alive = self.still_alive();
        let data = self.join(data.into_iter().chain([alive]));
        let stream = stream.and_then(|stream| stream.pointer);
        let target = stream.unwrap_or_else(|| self.state(CONSOLE));
        self.write(target, Extent::Object, [data]);
        self.files.outputs.push((stream, self.at.site, data));
    }

    pub(super) fn match_files(&mut self) {
        let (console, unknown) = (self.state_place(CONSOLE), self.state_place(UNKNOWN));
        for &(stream, site, data) in &self.files.outputs {
            let targets = stream.map_or(&[][..], |stream| self.pointers.targets(stream));
            if targets.is_empty() || targets.contains(&console) {
                self.graph.needs(self.graph.sites[site.index()].runs, [data]);
            }
            if targets.iter().all(|&target| target == console) {
                self.graph.prints.push(site);
            }
        }

        let is_handed = |handed: Ptr| self.pointers.targets(handed).iter().any(|&place| place != unknown);
        let uses = self.files.uses.iter().filter(|usage| usage.unless_opaque.is_none_or(is_handed));
        let uses: Vec<_> =
            uses.map(|usage| (usage, self.names(usage.path), self.graph.site_of(usage.real))).collect();
        let talking = self.messages.sites.iter().map(|site| &self.graph.sites[site.index()]);
        let first_talk = talking.clone().map(|site| site.earliest).min().unwrap_or(u32::MAX);
        let last_talk = talking.map(|site| site.latest).max().unwrap_or(0);
        let mut edges = Vec::new();
        for (other, other_names, other_site) in
            uses.iter().filter(|(usage, ..)| usage.writes || usage.collective)
        {
            for (usage, names, site) in &uses {
                // Another rank's writing can be relied on only with a message in between.
                let comes_first = other_site.earliest <= site.latest
                    || first_talk <= site.latest && other_site.earliest <= last_talk;
                let is_tied = other.writes && (usage.writes || usage.reads && comes_first)
                    || other.collective && usage.collective && other.writes == usage.writes;
                if is_tied
                    && names.iter().any(|name| other_names.iter().any(|other| may_be_equal(name, other)))
                {
                    edges.push((usage.real, other.real));
                }
            }
        }
        self.graph.edges.extend(edges);
    }

    fn names(&self, path: Option<Ptr>) -> Vec<Pattern> {
        let mut names = Vec::new();
        for &place in path.map_or(&[][..], |path| self.pointers.targets(path)) {
            let known = names.len();
            names.extend(self.files.literals.get(&place).map(|literal| pattern(literal)));
            for &write in
                self.pointers.overlapping(place).flat_map(|place| &self.graph.writers[place.index()])
            {
                names.push(
                    self.graph.writes[write as usize].format.as_deref().map(pattern).unwrap_or_default(),
                );
            }
            // One call may write the start of a name, and another its end.
            let pieces: BTreeSet<_> = names.drain(known..).collect();
            for (start, _) in &pieces {
                names.extend(pieces.iter().map(|(_, end)| (start.clone(), end.clone())));
            }
            names.extend(pieces.is_empty().then(Pattern::default));
        }
        names.extend(names.is_empty().then(Pattern::default));
        names.sort();
        names.dedup();
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_differ_only_where_their_fixed_parts_do() {
        let same = |a, b| may_be_equal(&pattern(a), &pattern(b));
        assert!(same("./a.txt", "a.txt") && same("part%03ld.dat", "part007.dat") && same("%s", "x"));
        assert!(!same("in_%d.dat", "out_%d.dat") && !same("%s.in", "%s.out") && !same("a", "b"));
    }
}
