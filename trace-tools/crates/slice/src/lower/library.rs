//! Calls of functions whose source is not given.

use super::library_table::{FAILURE, Model, Returns, UNEXPLAINED, model_of};
use super::mpi_table::row_of;
use super::value::Value;
use super::{ALIVE, CONSOLE, ERRNO, Lowerer, STDIN, UNKNOWN};
use crate::graph::{Node, Remark, Role};
use crate::ir::{StubId, Symbol};
use crate::pointers::Extent;

pub struct Call<'a> {
    pub name: &'a str,
    pub symbol: Option<&'a Symbol>,
    pub arguments: Vec<Value>,
    pub stub: Option<StubId>,
}

/// Each with parts of the names of the system's functions that use it.
const HIDDEN_STATES: &[(&str, &[&str])] = &[
    ("random", &["rand", "state"]),
    ("rand48", &["48"]),
    ("strtok", &[]),
    (STDIN, &["scanf", "getchar", "getwchar"]),
];

static ABSENT: Value = Value { inputs: Vec::new(), pointer: None, constant: None, leaves: Vec::new() };

impl Call<'_> {
    pub fn argument(&self, index: usize) -> &Value {
        self.arguments.get(index).unwrap_or(&ABSENT)
    }

    /// What is needed for all arguments to be right.
    pub fn inputs(&self) -> Vec<Node> {
        self.arguments.iter().flat_map(|argument| &argument.inputs).copied().collect()
    }

    /// Each argument with its letter. The last letter repeats.
    fn lettered(&self, letters: &'static str) -> impl Iterator<Item = (&Value, char)> {
        self.arguments.iter().zip(letters.chars().chain(letters.chars().last().into_iter().cycle()))
    }

    /// How far a block reaches whose size is the product of these arguments.
    pub fn extent(&self, factors: &[usize]) -> Extent {
        let sizes = factors.iter().map(|&index| u64::try_from(self.argument(index).integer()?).ok());
        sizes.reduce(|a, b| a?.checked_mul(b?)).flatten().map_or(Extent::Array, Extent::Bytes)
    }

    /// How far the one array that a function of the C library works on reaches.
    fn block(&self) -> Extent {
        match self.name {
            "fread" | "fwrite" => self.extent(&[1, 2]),
            "read" | "pread" | "write" | "pwrite" | "memcmp" | "memchr" => self.extent(&[2]),
            _ => Extent::Array,
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, name: &'static str, operands: &[Value]) -> Value {
        let arguments = operands.iter().map(|operand| self.merge([operand])).collect();
        let call = Call { name, symbol: None, arguments, stub: None };
        if name == FAILURE {
            let alive = self.still_alive();
            let failure = self.effect(Role::Plain, [alive]);
            self.graph.failures.push(failure);
            self.hazards += 1;
            return Value::default();
        }
        if name != UNEXPLAINED {
            return self.opaque(&call).1;
        }
        self.atomic(&call)
    }

    /// May move any operand, or what it points to, to what any other points to.
    fn atomic(&mut self, call: &Call) -> Value {
        let mut result = self.plain(call, "m", Returns::Number, "");
        let all = self.merge(&call.arguments);
        if let Some(pointer) = all.pointer {
            let held = Value::pointing(self.pointers.load(pointer, Extent::ITEM));
            result.pointer = self.merge([&all, &held]).pointer;
            if call.arguments.iter().filter(|argument| argument.pointer.is_some()).count() > 1
                && let Some(moved) = result.pointer
            {
                self.pointers.store(pointer, Extent::ITEM, moved);
            }
        }
        result
    }

    pub(super) fn library(&mut self, call: &Call) -> Value {
        // MPI's own callbacks for attributes, such as MPI_COMM_DUP_FN.
        if call.name.contains("MPI") && call.name.to_ascii_uppercase().ends_with("_FN") {
            return self.opaque(call).1;
        }
        if let Some(name) = call.name.strip_prefix("MPI_").or(call.name.strip_prefix("PMPI_")) {
            return self.mpi(call, name);
        }
        if let Some(name) =
            call.name.strip_prefix("MPIX_").filter(|name| name.ends_with("_init") && row_of(name).is_some())
        {
            return self.mpi(call, name);
        }
        let sets_sign =
            call.name.starts_with("lgamma") && self.program.vars.iter().any(|var| var.name == "signgam");
        let is_odd = sets_sign || self.has_odd_format(call);
        let Some(model) = model_of(call.name).filter(|_| !is_odd) else {
            let is_atomic = call.name.starts_with("__sync_") || call.name.starts_with("__atomic_");
            return if is_atomic { self.atomic(call) } else { self.unknown(call) };
        };
        let result = match model {
            Model::Pure if call.name == "fdopen" && call.argument(0).integer() == Some(0) => {
                Value::pointing(self.state(STDIN))
            }
            Model::Pure => self.merge(&call.arguments),
            Model::Plain("v", Returns::State, ERRNO) => return Value::pointing(self.state(ERRNO)),
            Model::Plain(letters, returns, state) => self.plain(call, letters, returns, state),
            Model::Clock(letters) => self.clock(call, letters),
            Model::Copy { from_memory } => self.copy_memory(call, from_memory),
            Model::Release => self.release(call),
            Model::Tokenise => self.tokenise(call),
            Model::Search { array, compare } => self.search(call, array, compare),
            Model::Exit => self.exit(call),
            Model::Print(stream, letters) => {
                let inputs = self.read_arguments(call, letters);
                self.require(inputs.iter().copied());
                self.output(stream.map(|stream| call.argument(stream)), inputs.clone());
                Value::of(inputs, None)
            }
            Model::WriteBlock { data, stream } => {
                self.require(call.inputs());
                let data = call.argument(data).pointer.map(|data| self.read(data, call.block()));
                self.output(Some(call.argument(stream)), data.into_iter().collect());
                Value::default()
            }
            Model::Open => self.open(call),
            Model::Inspect => {
                self.note_inspection(call.argument(0).pointer);
                self.plain(call, "rw", Returns::Number, "")
            }
            Model::Destroy => self.destroy(call),
            Model::Opaque => self.opaque(call).1,
            Model::Ignored => {
                self.require(call.inputs());
                Value::default()
            }
        };
        if self.uses_errno && !matches!(model, Model::Print(..) | Model::WriteBlock { .. } | Model::Exit) {
            let (errno, hazards) = (self.state(ERRNO), self.hazards);
            self.write(errno, Extent::Object, result.inputs.iter().copied());
            self.hazards = hazards;
        }
        result
    }

    /// The arguments, and what they point to where the letters say so.
    pub(super) fn read_arguments(&mut self, call: &Call, letters: &'static str) -> Vec<Node> {
        let mut inputs = call.inputs();
        for (argument, letter) in call.lettered(letters) {
            let Some(mut address) = argument.pointer else { continue };
            match letter {
                'r' | 'm' | 'a' => inputs.push(self.read(address, Extent::ITEM)),
                'R' | 'M' => inputs.push(self.read(address, call.block())),
                // The list, the arguments behind it, and the strings among them.
                'l' => (0..3).for_each(|_| {
                    inputs.push(self.read(address, Extent::ITEM));
                    address = self.pointers.load(address, Extent::ITEM);
                }),
                _ => {}
            }
        }
        inputs
    }

    fn plain(&mut self, call: &Call, letters: &'static str, returns: Returns, state: &'static str) -> Value {
        let mut inputs = self.read_arguments(call, letters);
        let state = (!state.is_empty()).then(|| self.state(state));
        self.require(inputs.iter().copied());
        inputs.extend(state.map(|state| self.read(state, Extent::Object)));
        let outcome = self.join(inputs);
        self.write_arguments(call, letters, outcome);
        let pointer = match (returns, state) {
            (Returns::State, Some(state)) => {
                self.pointers.store(state, Extent::Object, state);
                Some(state)
            }
            (Returns::First, _) => call.argument(0).pointer,
            (Returns::Fresh, _) => {
                let fresh = self.allocate();
                self.write(fresh, Extent::Object, [outcome]);
                // The new block holds what the old one did, so the two are treated as one.
                let old = if call.name.contains("realloc") { call.argument(0) } else { &ABSENT };
                self.merge([&Value::pointing(fresh), old]).pointer
            }
            _ => None,
        };
        if let Some(state) = state.filter(|_| returns != Returns::State || letters != "v") {
            self.write(state, Extent::Object, [outcome]);
        }
        Value::of(vec![outcome], pointer)
    }

    fn write_arguments(&mut self, call: &Call, letters: &'static str, outcome: Node) {
        for (argument, letter) in call.lettered(letters) {
            let Some(address) = argument.pointer.filter(|_| "wWmMea".contains(letter)) else { continue };
            self.write(address, if letter.is_uppercase() { call.block() } else { Extent::ITEM }, [outcome]);
            if let (Some(write), "sprintf" | "snprintf" | "strcpy") =
                (self.graph.writes.last_mut(), call.name)
            {
                write.format =
                    call.argument(if call.name == "snprintf" { 2 } else { 1 }).text().map(str::to_owned);
            }
            match (letter, call.argument(0).pointer) {
                ('e', Some(first)) => self.pointers.store(address, Extent::ITEM, first),
                ('a', _) => {
                    let fresh = self.allocate();
                    let block = self.pointers.load(address, Extent::ITEM);
                    self.pointers.store(address, Extent::ITEM, fresh);
                    self.write(block, Extent::Object, [outcome]);
                }
                _ => {}
            }
        }
    }

    pub(super) fn clock(&mut self, call: &Call, letters: &'static str) -> Value {
        let reading = self.join([]);
        self.remark(Remark::Clock, call, reading);
        self.require(call.inputs());
        self.write_arguments(call, letters, reading);
        Value::of(vec![reading], None)
    }

    fn copy_memory(&mut self, call: &Call, from_memory: bool) -> Value {
        let (target, source) = (call.argument(0), call.argument(1));
        let extent = call.extent(&[call.arguments.len().saturating_sub(1)]);
        self.require(call.inputs());
        let source = source.pointer.filter(|_| from_memory);
        let data = source.map(|source| self.read(source, extent));
        if let Some(target) = target.pointer {
            self.write(target, extent, data);
            let moved = source.map(|source| self.pointers.load(source, extent));
            if let Some(moved) = moved {
                self.pointers.store(target, extent, moved);
            }
        }
        Value::of(target.inputs.clone(), target.pointer)
    }

    pub(super) fn release(&mut self, call: &Call) -> Value {
        self.require(call.inputs());
        if let Some(address) = call.argument(0).pointer {
            // Closing a file flushes it.
            let node = match call.name.ends_with("close") {
                true => self.write(address, Extent::Object, []),
                false => self.effect(Role::Plain, []),
            };
            self.releases.push((address, node));
        }
        Value::default()
    }

    fn tokenise(&mut self, call: &Call) -> Value {
        let saved = match call.name {
            "strsep" => call.argument(0).pointer,
            _ => call.argument(2).pointer,
        };
        let saved = saved.unwrap_or_else(|| self.state("strtok"));
        if let Some(string) = call.argument(0).pointer.filter(|_| call.name != "strsep") {
            self.pointers.store(saved, Extent::ITEM, string);
        }
        let string = self.pointers.load(saved, Extent::ITEM);
        let mut inputs = self.read_arguments(call, "r");
        inputs.extend([saved, string].map(|address| self.read(address, Extent::ITEM)));
        self.require(inputs);
        for address in [saved, string] {
            self.write(address, Extent::ITEM, []);
        }
        Value::of(Vec::new(), Some(string))
    }

    fn search(&mut self, call: &Call, array: usize, compare: usize) -> Value {
        let item = self.merge(&call.arguments[..call.arguments.len().min(array + 1)]);
        let verdict = self.call_through(call.argument(compare).pointer, vec![item.clone(), item.clone()]);
        self.require(call.inputs().into_iter().chain(verdict.inputs));
        if let (0, Some(array)) = (array, item.pointer) {
            // Whole elements move, so each field keeps the values that it had somewhere.
            self.write(array, Extent::Array, []);
        }
        item
    }

    pub(super) fn exit(&mut self, call: &Call) -> Value {
        let inputs = self.read_arguments(call, "r");
        self.require(inputs);
        let alive = self.state(ALIVE);
        let ends = self.write(alive, Extent::Object, []);
        self.graph.nodes[ends.index()].1 = Role::Exit;
        Value::default()
    }

    /// Returns the call's anchor and its result.
    pub(super) fn opaque(&mut self, call: &Call) -> (Node, Value) {
        let alive = self.still_alive();
        let anchor = self.anchor(call.inputs().into_iter().chain([alive]));
        for pointer in call.arguments.iter().filter_map(|argument| argument.pointer) {
            self.escape(pointer);
        }
        (anchor, Value::pointing(self.state(UNKNOWN)))
    }

    pub(super) fn unknown(&mut self, call: &Call) -> Value {
        let (anchor, result) = self.opaque(call);
        self.remark(Remark::UnknownFunction, call, anchor);
        let is_foreign = call.symbol.is_some_and(|symbol| !symbol.in_system_header);
        self.incomplete |= is_foreign;
        self.note_unknown_file_use(call, is_foreign);
        // The C library keeps these for itself, so no argument shows that a call uses them.
        for (state, clues) in HIDDEN_STATES {
            if is_foreign || call.symbol.is_none() || clues.iter().any(|clue| call.name.contains(clue)) {
                let state = self.state(state);
                let earlier_calls = self.read(state, Extent::Object);
                self.graph.needs(anchor, [earlier_calls]);
            }
        }
        if call.name.contains("MPI") || matches!(call.name, "dlopen" | "dlsym") {
            self.incomplete = true;
        }
        if call.name.starts_with("dup") {
            // From here on, what looks like the terminal may be a file.
            let console = self.state(CONSOLE);
            let printed = self.read_any_time(console, Extent::Object);
            self.graph.needs(anchor, [printed]);
        }
        result
    }

    pub(super) fn remark(&mut self, remark: Remark, call: &Call, node: Node) {
        self.graph.remarks.push((remark, call.name.to_owned(), node));
    }
}
