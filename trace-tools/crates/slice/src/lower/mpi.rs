//! Calls of MPI. All that they are told must be right; the data in their buffers only if it is needed.

use super::Lowerer;
use super::library::Call;
use super::messages::Buffer;
use super::mpi_table::{Class, Row, row_of};
use super::transfers::Envelope;
use super::value::Value;
use crate::graph::{Node, Remark};
use crate::ir::Constant;
use crate::pointers::{Extent, Ptr};

/// The arguments of one call, sorted by what it does with them.
#[derive(Default)]
struct Arguments<'v> {
    inputs: Vec<Node>,
    outputs: Vec<(Ptr, Extent)>,
    buffers: Vec<Buffer<'v>>,
    envelope: Envelope,
    wildcard: bool,
}

impl Lowerer<'_> {
    pub(super) fn mpi_constant(&self, name: &str) -> Option<&Constant> {
        self.program.mpi_constants.iter().find(|(known, _)| *known == name).map(|(_, constant)| constant)
    }

    pub(super) fn is_constant(&self, value: Option<&Constant>, name: &str) -> bool {
        value.is_some() && value == self.mpi_constant(name)
    }

    /// `name` is without its `MPI_`. An error code depends on nothing but the arguments.
    pub(super) fn mpi(&mut self, call: &Call, name: &str) -> Value {
        match name {
            "Wtime" => return self.clock(call, "v"),
            "Abort" => return self.exit(call),
            "Free_mem" => return self.release(call),
            "File_delete" => {
                let runs = self.site().runs;
                self.remark(Remark::MpiIo, call, runs);
                return self.destroy(call);
            }
            "Aint_add" | "Aint_diff" | "Comm_c2f" | "Comm_f2c" => return self.merge(&call.arguments),
            "Win_get_attr" => self.escape(self.messages.windows),
            _ => {}
        }
        self.share_memory(call, name);
        let row = match name {
            "Alloc_mem" => Some(Row { name, class: Class::Local, letters: "vvo", persistent: false }),
            _ => row_of(name),
        };
        let Some(row) = row else {
            let is_known = name.contains("attr") || name.contains("keyval") || name.contains("rrhandler");
            return if is_known { self.opaque(call).1 } else { self.unknown(call) };
        };
        let arguments = self.sort_arguments(call, &row);
        let outcome = match row.class {
            Class::Local => {
                self.require(arguments.inputs.iter().copied());
                self.join([])
            }
            Class::File => self.file_operation(call, &row, &arguments),
            _ => self.communicate(call, &row, &arguments),
        };
        for &(address, extent) in &arguments.outputs {
            self.write(address, extent, [outcome]);
        }
        self.move_data(&row, &arguments.buffers, arguments.envelope, outcome);
        Value::default()
    }

    fn sort_arguments<'v>(&mut self, call: &'v Call, row: &Row) -> Arguments<'v> {
        let mut sorted = Arguments { inputs: call.inputs(), ..Arguments::default() };
        let arrays = call.symbol.map_or(&[][..], |symbol| &symbol.array_parameters);
        let mut letters = row.letters.chars();
        let (mut counted, mut typed, mut tagged) = (0, 0, 0);
        for (index, argument) in call.arguments.iter().enumerate() {
            let letter = letters.next().unwrap_or(if arrays.get(index) == Some(&true) { 'M' } else { 'm' });
            let total = sorted.buffers.len();
            let pending = |done: &mut usize| std::mem::replace(done, total)..total;
            match letter {
                's' | 'r' | 'b' => sorted.buffers.push(Buffer::new(argument, letter != 'r', letter != 's')),
                'n' => sorted.buffers[pending(&mut counted)]
                    .iter_mut()
                    .for_each(|b| b.count = argument.integer()),
                'g' => {
                    sorted.buffers[pending(&mut tagged)].iter_mut().for_each(|b| b.tag = argument.integer())
                }
                't' => sorted.buffers[pending(&mut typed)]
                    .iter_mut()
                    .for_each(|b| b.datatype = argument.constant.clone()),
                'N' => counted = total,
                'T' => typed = total,
                'x' => {
                    let bytes = self.mpi_constant("MPI_BYTE");
                    for b in &mut sorted.buffers[pending(&mut typed)] {
                        b.datatype = bytes.cloned();
                    }
                    counted = total;
                }
                'a' => sorted.wildcard |= self.may_be_any_source(argument),
                'k' => sorted.envelope.root = argument.integer().filter(|&root| root >= 0),
                'p' => sorted.envelope.reduction = Some(argument.constant.clone()),
                'c' => sorted.envelope.world = self.is_constant(argument.constant.as_ref(), "MPI_COMM_WORLD"),
                _ => {}
            }
            let Some(address) = argument.pointer else { continue };
            let extent = if letter.is_uppercase() { Extent::Array } else { Extent::ITEM };
            if "iImMNT".contains(letter) {
                sorted.inputs.push(self.read(address, extent));
            }
            if "oOmM".contains(letter) {
                sorted.outputs.push((address, extent));
            }
        }
        sorted
    }

    fn may_be_any_source(&self, source: &Value) -> bool {
        match &source.constant {
            Some(constant) => self.is_constant(Some(constant), "MPI_ANY_SOURCE"),
            None => self.program.passes_any_source,
        }
    }

    /// Returns a node that is needed if anything that the call reports is.
    fn communicate(&mut self, call: &Call, row: &Row, arguments: &Arguments) -> Node {
        let anchor = self.anchor(arguments.inputs.iter().copied());
        // Tidying up at the end does no harm after a check that would have ended the original.
        self.messages.finalize_sites.extend((row.name == "Finalize").then_some(self.at.site));
        let may_repeat = self.at.round.is_some() || self.graph.instance_of(self.site()).floating;
        if row.name == "Finalize" && !may_repeat {
            let alive = self.still_alive();
            self.messages.finalizations.push((anchor, alive));
        } else if may_repeat || !row.name.ends_with("_free") {
            let alive = self.still_alive();
            self.graph.needs(anchor, [alive]);
        }
        if row.class != Class::Setup || row.name.starts_with("Wait") || row.name.starts_with("Win_") {
            self.messages.sites.push(self.at.site);
        }
        if ["Comm_spawn", "Comm_connect", "Comm_accept", "Comm_join"]
            .iter()
            .any(|start| row.name.starts_with(start))
        {
            // Another program is at the other end, and anything that it gets may steer it.
            self.graph.needs(anchor, [self.messages.everything]);
            self.opaque(call);
        }
        let outcome = self.join([]);
        let is_blocking = !call.name.contains("_I") && !row.persistent;
        if arguments.wildcard {
            self.remark(Remark::Wildcard, call, if is_blocking { outcome } else { anchor });
        } else if row.class == Class::Poll || row.class == Class::OneSided && arguments.buffers.len() > 1 {
            self.remark(Remark::Poll, call, outcome);
        }
        outcome
    }

    /// One call on a file that is made for real makes all calls on it so, as most are collective.
    fn file_operation(&mut self, call: &Call, row: &Row, arguments: &Arguments) -> Node {
        let mut inputs = arguments.inputs.clone();
        inputs.push(self.still_alive());
        let mode = call.argument(2).integer();
        let read_only = matches!((mode, self.mpi_constant("MPI_MODE_RDONLY")), (Some(mode), Some(Constant::Integer(bit))) if mode & bit != 0);
        let is_open = row.name == "File_open";
        let real = self.for_real(call, !(is_open && read_only), inputs);
        self.remark(Remark::MpiIo, call, real);
        let file = if is_open {
            let file = self.allocate();
            if let Some(handle) = call.argument(4).pointer {
                self.pointers.store(handle, Extent::ITEM, file);
            }
            self.open_stream(call, file, real, (true, !read_only), true);
            Some(file)
        } else if row.name == "File_close" {
            call.argument(0).pointer.map(|handle| self.pointers.load(handle, Extent::ITEM))
        } else {
            call.argument(0).pointer
        };
        if let Some(file) = file {
            let others = self.read_any_time(file, Extent::Object);
            self.graph.needs(real, [others]);
            self.write(file, Extent::Object, [real]);
        }
        real
    }

    /// The calls that hand out memory, or give MPI a lasting way to the program's.
    fn share_memory(&mut self, call: &Call, name: &str) {
        let handed_out = match name.strip_suffix("_c").unwrap_or(name) {
            "Win_allocate" | "Win_allocate_shared" | "Win_shared_query" => {
                let memory = self.state("windows");
                self.expose_window(Some(memory));
                Some((4, memory))
            }
            "Alloc_mem" => Some((2, self.allocate())),
            "Buffer_detach" => Some((0, self.state("buffer"))),
            other => {
                match other {
                    "Win_create" => self.expose_window(call.argument(0).pointer),
                    "Win_attach" => self.expose_window(call.argument(1).pointer),
                    "Get_address" | "Address" => self.note_displacement(call.argument(0)),
                    "Op_create" => self.define_reduction(call.argument(0).pointer),
                    _ => {}
                }
                None
            }
        };
        if let Some((address, memory)) =
            handed_out.and_then(|(index, memory)| Some((call.argument(index).pointer?, memory)))
        {
            self.pointers.store(address, Extent::ITEM, memory);
        }
        self.messages.has_displacements |=
            name.starts_with("Type_") && (name.contains("struct") || name.contains("_h"));
    }
}
