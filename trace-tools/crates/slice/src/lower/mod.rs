//! Builds the dependence graph and the pointer constraints, starting from `main`.

mod alignment;
mod callees;
mod calls;
mod charges;
mod expressions;
mod file_uses;
mod files;
mod formats;
mod library;
mod library_table;
mod lowerer;
mod memory;
mod messages;
mod mpi;
mod mpi_table;
mod nature;
mod plan;
mod statements;
mod transfers;
mod value;

use rustc_hash::FxHashMap;

use self::file_uses::Files;
pub use self::files::{Disarm, disarming};
pub use self::formats::conversions;
pub use self::library_table::{ASSEMBLY, FAILURE, THREAD_BARRIER, UNEXPLAINED, is_pure, only_reads};
pub use self::mpi_table::MPI_CONSTANTS;
pub use self::nature::{Nature, nature_of};
use self::transfers::Messages;
use self::value::Value;
use crate::control;
use crate::graph::{Graph, Instance, InstanceId, Node, OUTSIDE, Role, Site, Target};
use crate::ir::{Program, Storage, SymbolId, VarId};
use crate::pointers::{Extent, Place, Pointers, Ptr};
use lowerer::{ALIVE, CONSOLE, Context, ERRNO, Lowerer, NOWHERE, Precision, STDIN, UNKNOWN, Wanted};

/// Why [`lower`] may fail.
pub const TOO_ENTANGLED: &str = "too many pointers may point to too many objects";

/// None if the pointers are too entangled to follow.
pub fn lower(program: &Program) -> Option<(Graph, Pointers<'_>)> {
    lower_with_charges(program, &Wanted::default())
}

/// As [`lower`], with the nodes that a skeleton needs.
pub fn lower_with_charges<'p>(program: &'p Program, wanted: &Wanted) -> Option<(Graph, Pointers<'p>)> {
    [Precision::Full, Precision::Coarse].into_iter().find_map(|precision| {
        let mut lowerer = Lowerer::new(program, precision, wanted.clone());
        lowerer.start();
        lowerer.resolve()?;
        lowerer.finish();
        lowerer.graph.sort_edges();
        Some((lowerer.graph, lowerer.pointers))
    })
}

impl<'p> Lowerer<'p> {
    fn new(program: &'p Program, precision: Precision, wanted: Wanted) -> Self {
        let mut graph = Graph::default();
        let runs = graph.node(OUTSIDE, Role::Plain);
        let instance = InstanceId::new(0);
        graph.instances.push(Instance {
            function: None,
            first_site: 0,
            running: runs,
            demanded: runs,
            floating: false,
        });
        graph.sites.push(Site {
            instance,
            statement: 0,
            runs,
            first: 0,
            last: 0,
            earliest: 0,
            latest: 0,
            jumbled: true,
        });
        graph.kept =
            program.functions.iter().map(|function| control::add_statements(&mut graph, function)).collect();
        graph.armed = program.stubs.iter().map(|_| graph.node(OUTSIDE, Role::Kept)).collect();
        let mut pointers = Pointers::new(&program.fields);
        Self {
            program,
            precision,
            wanted,
            coarse_heap: Vec::new(),
            copied: plan::functions_to_copy(program),
            shared: FxHashMap::default(),
            at: NOWHERE,
            position: 0,
            rounds: Vec::new(),
            round_of: vec![None],
            hazards: 0,
            variables: FxHashMap::default(),
            constants: FxHashMap::default(),
            states: FxHashMap::default(),
            functions: FxHashMap::default(),
            function_at: FxHashMap::default(),
            variadic: FxHashMap::default(),
            indirect: Vec::new(),
            escaped: pointers.pointer(),
            incomplete: false,
            uses_errno: program.symbols.iter().any(|symbol| symbol.name == "__errno_location"),
            allocations: Vec::new(),
            releases: Vec::new(),
            files: Files::default(),
            messages: Messages::new(&mut graph, &mut pointers),
            graph,
            pointers,
        }
    }

    /// What the C runtime does.
    fn start(&mut self) {
        let unknown = self.state(UNKNOWN);
        self.escape(unknown);
        let reachable = self.pointers.load(self.escaped, Extent::Object);
        self.escape(reachable);
        self.pointers.store(self.escaped, Extent::Object, unknown);
        for initialiser in &self.program.initialisers {
            _ = self.value(initialiser);
        }
        let words = self.state("argv");
        self.pointers.store(words, Extent::Object, words);
        let arguments = [Value::default(), Value::pointing(words), Value::pointing(words)];
        self.incomplete = true;
        for (index, symbol) in self.program.symbols.iter().enumerate() {
            if symbol.runs_unasked {
                let address = self.function_address(SymbolId::new(index));
                self.escape(address);
            }
            for &main in symbol.definitions.iter().filter(|_| symbol.name == "main") {
                self.incomplete = false;
                self.at = Context { certain: symbol.definitions.len() == 1, conditional: false, ..NOWHERE };
                self.call_function(main, &arguments);
            }
        }
        self.at = NOWHERE;
        self.call_escaped_functions();
    }

    /// Solves the pointers, and binds the calls through them, until nothing changes.
    fn resolve(&mut self) -> Option<()> {
        let mut exposed = false;
        loop {
            let expose = self.incomplete && !std::mem::replace(&mut exposed, true);
            if expose {
                self.expose_external_names();
            }
            self.pointers.solve().then_some(())?;
            if !(self.bind_indirect_calls() | self.extend_derived_buffers()) {
                return Some(());
            }
        }
    }

    fn expose_external_names(&mut self) {
        for (index, var) in self.program.vars.iter().enumerate() {
            if var.storage == Storage::External && var.defined {
                let place = self.variable(VarId::new(index));
                let address = self.pointers.address(place);
                self.escape(address);
            }
        }
        for (index, symbol) in self.program.symbols.iter().enumerate() {
            if symbol.external && symbol.name != "main" && !symbol.definitions.is_empty() {
                let address = self.function_address(SymbolId::new(index));
                self.escape(address);
            }
        }
        self.graph.needs(self.graph.root(), [self.messages.everything]);
    }

    /// Adds the edges that depend on where pointers point.
    fn finish(&mut self) {
        self.at = NOWHERE;
        for (site, round) in self.graph.sites.iter_mut().zip(&self.round_of) {
            (site.earliest, site.latest) = match round {
                _ if self.graph.instances[site.instance.index()].floating => (0, u32::MAX),
                Some(round) => self.rounds[*round],
                None => (site.first, site.last),
            };
        }
        let console = self.state_place(CONSOLE);
        for place in
            self.pointers.targets(self.escaped).to_vec().into_iter().filter(|&place| place != console)
        {
            let address = self.pointers.address(place);
            let read = self.read_any_time(address, Extent::Object);
            self.require([read]);
        }
        self.graph.writers = vec![Vec::new(); self.pointers.place_count()];
        for (index, write) in self.graph.writes.iter().enumerate() {
            for place in write.target.places(&self.pointers) {
                self.graph.writers[place.index()].push(index as u32);
            }
        }
        self.graph.timeless = vec![false; self.pointers.place_count()];
        for place in Target::Through(self.messages.timeless, Extent::Object).places(&self.pointers) {
            self.graph.timeless[place.index()] = true;
        }
        self.match_messages();
        self.match_files();
        self.match_releases();
    }

    /// What is allocated or opened again and again has to be released, or the slice would run out.
    fn match_releases(&mut self) {
        let mut piling_up = FxHashMap::from_iter([(self.state_place(UNKNOWN), self.graph.root())]);
        for (place, site) in std::mem::take(&mut self.allocations) {
            let runs = self.graph.sites[site.index()].runs;
            if self.graph.sites[site.index()].repeats() {
                let node = *piling_up.entry(place).or_insert_with(|| self.join([]));
                self.graph.needs(runs, [node]);
            }
        }
        for &(address, release) in &self.releases {
            let causes = self.pointers.targets(address).iter().filter_map(|place| piling_up.get(place));
            self.graph.edges.extend(causes.map(|&cause| (cause, release)));
        }
    }

    fn site(&self) -> &Site {
        &self.graph.sites[self.at.site.index()]
    }

    /// A node that needs these.
    fn join(&mut self, inputs: impl IntoIterator<Item = Node>) -> Node {
        let node = self.graph.node(self.at.site, Role::Plain);
        self.graph.needs(node, inputs);
        node
    }

    /// An effect of the current site that is seen outside its function.
    fn effect(&mut self, role: Role, inputs: impl IntoIterator<Item = Node>) -> Node {
        let node = self.graph.node(self.at.site, role);
        let runs = self.site().runs;
        let demanded = self.graph.instance_of(self.site()).demanded;
        self.graph.needs(node, inputs.into_iter().chain([runs, demanded]));
        node
    }

    /// Notes that the `inputs` must be right whenever the current site runs.
    fn require(&mut self, inputs: impl IntoIterator<Item = Node>) {
        self.hazards += 1;
        self.graph.needs(self.site().runs, inputs);
    }

    /// The current call runs in every slice, just when it did in the original.
    fn anchor(&mut self, inputs: impl IntoIterator<Item = Node>) -> Node {
        self.hazards += 1;
        let node = self.effect(Role::Anchor, inputs);
        self.graph.needs(self.graph.root(), [node]);
        node
    }

    fn still_alive(&mut self) -> Node {
        let alive = self.state(ALIVE);
        self.read(alive, Extent::Object)
    }

    fn state_place(&mut self, name: &'static str) -> Place {
        *self.states.entry(name).or_insert_with(|| self.pointers.blob())
    }

    fn state(&mut self, name: &'static str) -> Ptr {
        let place = self.state_place(name);
        self.pointers.address(place)
    }

    fn escape(&mut self, pointer: Ptr) {
        let objects = self.pointers.widen(pointer);
        self.pointers.copy(objects, self.escaped);
    }
}
