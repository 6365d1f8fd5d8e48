//! Values, and reading and writing them.

use super::value::Value;
use super::{CONSOLE, Lowerer, Precision, STDIN};
use crate::graph::{InstanceId, Node, Read, Role, Target, Write};
use crate::ir::{Class, Storage, Type, VarId};
use crate::pointers::{Extent, Place, Ptr};

const COARSE_OBJECTS: usize = 16;

/// What an lvalue denotes.
#[derive(Clone)]
pub struct Location {
    pub target: Target,
    /// What is needed for its address to be right.
    pub inputs: Vec<Node>,
    /// It is a local of the current function, reached by name.
    pub local: bool,
}

impl Location {
    pub fn at(address: Ptr, local: bool) -> Self {
        Self { target: Target::Through(address, Extent::ITEM), inputs: Vec::new(), local }
    }
}

impl Lowerer<'_> {
    pub(super) fn variable(&mut self, id: VarId) -> Place {
        let var = &self.program.vars[id.index()];
        let owner = if var.storage == Storage::Automatic { self.site().instance } else { InstanceId::new(0) };
        if let Some(&place) = self.variables.get(&(owner, id)) {
            return place;
        }
        let place = self.pointers.object();
        self.variables.insert((owner, id), place);
        self.constants.extend(var.constant.clone().map(|constant| (place, constant)));
        if var.storage == Storage::External && !var.defined {
            let stream = match &*var.name {
                "stdin" => Some(STDIN),
                "stdout" | "stderr" => Some(CONSOLE),
                _ => None,
            };
            match stream.map(|name| self.state(name)) {
                Some(stream) => self.pointers.copy(stream, self.pointers.stored(place)),
                // Addresses such as MPI_IN_PLACE and MPI_UNWEIGHTED, behind which there is nothing.
                None if var.name.starts_with("MPI") => {}
                None => {
                    let address = self.pointers.address(place);
                    self.escape(address);
                }
            }
        }
        place
    }

    pub(super) fn locate_variable(&mut self, id: VarId) -> Location {
        let (var, place) = (&self.program.vars[id.index()], self.variable(id));
        let local = var.storage == Storage::Automatic;
        if var.ty.is_scalar() {
            Location { target: Target::Named { place, var: id }, inputs: Vec::new(), local }
        } else {
            Location::at(self.pointers.address(place), local)
        }
    }

    pub(super) fn address_of(&mut self, location: &Location) -> Ptr {
        match location.target {
            Target::Named { place, .. } => self.pointers.address(place),
            Target::Through(address, _) => address,
        }
    }

    /// One value that stands for any of these.
    pub(super) fn merge<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Value {
        let (mut inputs, mut sources) = (Vec::new(), Vec::new());
        for part in values.into_iter().flat_map(|value| value.leaves.iter().chain([value])) {
            inputs.extend(&part.inputs);
            sources.extend(part.pointer);
        }
        if inputs.len() > 8 {
            inputs = vec![self.join(inputs)];
        }
        if sources.len() < 2 {
            return Value::of(inputs, sources.pop());
        }
        let union = self.pointers.pointer();
        for source in sources {
            self.pointers.copy(source, union);
        }
        Value::of(inputs, Some(union))
    }

    /// A value as `count` leaves.
    pub(super) fn spread(&mut self, value: &Value, count: usize) -> Vec<Value> {
        if value.leaves.len() == count { value.leaves.clone() } else { vec![self.merge([value]); count] }
    }

    pub(super) fn leaf_count(&self, ty: Type) -> usize {
        let Class::Record(record) = ty.class else { return 1 };
        self.program.records[record.index()]
            .iter()
            .map(|f| self.leaf_count(self.program.fields[f.index()].ty))
            .sum()
    }

    fn leaves(&mut self, target: Target, ty: Type) -> Vec<(Target, Type)> {
        match (target, ty.class) {
            (Target::Through(address, _), Class::Record(record)) => {
                let fields = self.program.records[record.index()].iter().flat_map(|&field| {
                    let inner = Target::Through(self.pointers.field(address, field), Extent::ITEM);
                    self.leaves(inner, self.program.fields[field.index()].ty)
                });
                fields.collect()
            }
            (Target::Through(address, _), _) => {
                vec![(Target::Through(address, Extent::Bytes(ty.size.into())), ty)]
            }
            (Target::Named { .. }, _) => vec![(target, ty)],
        }
    }

    pub(super) fn load(&mut self, location: &Location, ty: Type) -> Value {
        self.check_address(location);
        let mut leaves = Vec::new();
        for (target, ty) in self.leaves(location.target, ty) {
            let is_float = ty.class == Class::Float;
            let inputs =
                vec![self.add_read(Read { target, any_time: false, is_float, on_entry: self.at.on_entry })];
            let (pointer, constant) = match target {
                _ if is_float => (None, None),
                Target::Named { place, .. } => {
                    (Some(self.pointers.seen(place)), self.constants.get(&place).cloned())
                }
                Target::Through(address, extent) => (Some(self.pointers.load(address, extent)), None),
            };
            leaves.push(Value { inputs, pointer, constant, leaves: Vec::new() });
        }
        match ty.class {
            Class::Record(_) => Value { leaves, ..Value::default() },
            _ => leaves.pop().unwrap_or_default(),
        }
    }

    pub(super) fn store(&mut self, location: &Location, ty: Type, value: &Value) {
        self.check_address(location);
        self.hazards += 1;
        let leaves = self.leaves(location.target, ty);
        let values = self.spread(value, leaves.len());
        let unordered = self.is_unordered();
        for ((target, _), value) in leaves.into_iter().zip(values) {
            let runs = self.site().runs;
            let node = match location.local {
                true => self.join(value.inputs.into_iter().chain([runs])),
                false => self.effect(Role::Plain, value.inputs),
            };
            self.graph.needs(runs, unordered.then_some(node));
            self.graph.writes.push(Write {
                node,
                target,
                kills: !self.at.conditional && !unordered,
                format: None,
            });
            match (target, value.pointer) {
                (Target::Named { place, .. }, Some(pointer)) => {
                    self.pointers.copy(pointer, self.pointers.stored(place))
                }
                (Target::Through(address, extent), Some(pointer)) => {
                    self.pointers.store(address, extent, pointer)
                }
                (_, None) => {}
            }
        }
    }

    /// A value may be rubbish in the slice; the address that it comes from or goes to may not.
    fn check_address(&mut self, location: &Location) {
        if matches!(location.target, Target::Through(..)) {
            self.require(location.inputs.iter().copied());
        }
    }

    fn is_unordered(&self) -> bool {
        let statement = self.graph.statement_of(self.site());
        statement.is_some_and(|(function, index)| {
            self.program.functions[function.index()].statements[index].unordered
        })
    }

    fn add_read(&mut self, read: Read) -> Node {
        self.graph.reads.push(read);
        self.graph.node(self.at.site, Role::Read(self.graph.reads.len() as u32 - 1))
    }

    pub(super) fn read(&mut self, address: Ptr, extent: Extent) -> Node {
        self.add_read(Read {
            target: Target::Through(address, extent),
            any_time: false,
            is_float: false,
            on_entry: false,
        })
    }

    pub(super) fn read_any_time(&mut self, address: Ptr, extent: Extent) -> Node {
        self.add_read(Read {
            target: Target::Through(address, extent),
            any_time: true,
            is_float: false,
            on_entry: false,
        })
    }

    /// A write by a library.
    pub(super) fn write(
        &mut self,
        address: Ptr,
        extent: Extent,
        inputs: impl IntoIterator<Item = Node>,
    ) -> Node {
        self.hazards += 1;
        let node = self.effect(Role::Plain, inputs);
        self.graph.writes.push(Write {
            node,
            target: Target::Through(address, extent),
            kills: false,
            format: None,
        });
        node
    }

    /// A new object on the heap.
    pub(super) fn allocate(&mut self) -> Ptr {
        let count = self.allocations.len();
        let place =
            self.coarse_heap.get(count % COARSE_OBJECTS).copied().unwrap_or_else(|| self.pointers.object());
        if self.precision == Precision::Coarse && count < COARSE_OBJECTS {
            self.coarse_heap.push(place);
        }
        self.allocations.push((place, self.at.site));
        self.pointers.address(place)
    }
}
