//! The questions that we put to MPI. All are local, and none is seen by another tool.
//!
//! A query about a bad handle would raise an error of our own making. So callers ask only about
//! handles that they saw being made, or that MPI has just accepted.

use std::ffi::{CStr, c_char, c_int};

use trace_format::Bytes;

use super::Handle;
use crate::sys::text;

macro_rules! queries {
    ($($field:ident = $name:literal ($($parameter:ty),*);)*) => {
        /// The real MPI's functions.
        pub struct Queries {
            $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
            group_of_set: Option<unsafe extern "C" fn(Handle, *const c_char, *mut Handle) -> c_int>,
        }

        impl Queries {
            /// `None` if the MPI lacks one, and so is older than MPI 3.
            pub fn find(symbol: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
                // SAFETY: each has this signature in the standard.
                unsafe {
                    Some(Self {
                        $($field: std::mem::transmute::<usize, unsafe extern "C" fn($($parameter),*) -> c_int>(symbol($name)?),)*
                        group_of_set: symbol(c"PMPI_Group_from_session_pset")
                            .map(|address| std::mem::transmute::<usize, unsafe extern "C" fn(_, _, _) -> _>(address)),
                    })
                }
            }
        }
    };
}

type Out = *mut c_int;

queries! {
    library_version = c"PMPI_Get_library_version"(*mut u8, Out);
    thread_level = c"PMPI_Query_thread"(Out);
    error_class = c"PMPI_Error_class"(c_int, Out);
    parent = c"PMPI_Comm_get_parent"(*mut Handle);
    attribute = c"PMPI_Comm_get_attr"(Handle, c_int, *mut *const c_int, Out);
    rank = c"PMPI_Comm_rank"(Handle, Out);
    size = c"PMPI_Comm_size"(Handle, Out);
    remote_size = c"PMPI_Comm_remote_size"(Handle, Out);
    is_inter = c"PMPI_Comm_test_inter"(Handle, Out);
    group = c"PMPI_Comm_group"(Handle, *mut Handle);
    remote_group = c"PMPI_Comm_remote_group"(Handle, *mut Handle);
    group_size = c"PMPI_Group_size"(Handle, Out);
    group_rank = c"PMPI_Group_rank"(Handle, Out);
    translate = c"PMPI_Group_translate_ranks"(Handle, c_int, *const c_int, Handle, Out);
    free_group = c"PMPI_Group_free"(*mut Handle);
    type_size = c"PMPI_Type_size_x"(Handle, *mut i64);
    type_name = c"PMPI_Type_get_name"(Handle, *mut u8, Out);
    elements = c"PMPI_Get_elements_x"(usize, Handle, *mut i64);
    cancelled = c"PMPI_Test_cancelled"(usize, Out);
    topology = c"PMPI_Topo_test"(Handle, Out);
    dimensions = c"PMPI_Cartdim_get"(Handle, Out);
    grid = c"PMPI_Cart_get"(Handle, c_int, Out, Out, Out);
    shift = c"PMPI_Cart_shift"(Handle, c_int, c_int, Out, Out);
    graph_degree = c"PMPI_Graph_neighbors_count"(Handle, c_int, Out);
    graph_neighbours = c"PMPI_Graph_neighbors"(Handle, c_int, c_int, Out);
    degrees = c"PMPI_Dist_graph_neighbors_count"(Handle, Out, Out, Out);
    neighbours = c"PMPI_Dist_graph_neighbors"(Handle, c_int, Out, Out, c_int, Out, Out);
}

/// Calls a query whose last parameter is its result. A result starts as zero, so that a 32-bit
/// handle written into it comes out clean.
macro_rules! result {
    ($query:expr $(, $argument:expr)*) => {{
        let mut result = Default::default();
        // SAFETY: the arguments are valid by this module's rule, and the result has room.
        unsafe { ($query)($($argument,)* &raw mut result) };
        result
    }};
}

/// A group that we asked for, and free again.
pub struct Group<'a>(Handle, &'a Queries);

impl Group<'_> {
    pub fn handle(&self) -> Handle {
        self.0
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (self.1.free_group)(&raw mut self.0) };
    }
}

impl Queries {
    /// The first line of the library's version.
    pub fn library_version(&self) -> String {
        let mut version = vec![0; 8192];
        let _: c_int = result!(self.library_version, version.as_mut_ptr());
        text(&version).lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn thread_level(&self) -> c_int {
        result!(self.thread_level)
    }

    pub fn error_class(&self, code: c_int) -> c_int {
        result!(self.error_class, code)
    }

    pub fn parent(&self) -> Handle {
        result!(self.parent)
    }

    /// A predefined attribute that is an `int`.
    pub fn attribute(&self, comm: Handle, key: c_int) -> Option<c_int> {
        let mut value = std::ptr::null();
        let is_set: c_int = result!(self.attribute, comm, key, &raw mut value);
        // SAFETY: MPI has given the address of the value.
        (is_set != 0 && !value.is_null()).then(|| unsafe { *value })
    }

    pub(super) fn is_inter(&self, comm: Handle) -> bool {
        c_int::ne(&result!(self.is_inter, comm), &0)
    }

    pub(super) fn rank(&self, comm: Handle) -> c_int {
        result!(self.rank, comm)
    }

    /// The size of the local group.
    pub(super) fn size(&self, comm: Handle) -> usize {
        c_int::max(result!(self.size, comm), 0) as usize
    }

    /// The size of the group that peers belong to.
    pub(super) fn peers(&self, comm: Handle) -> usize {
        let query = if self.is_inter(comm) { self.remote_size } else { self.size };
        c_int::max(result!(query, comm), 0) as usize
    }

    pub fn group(&self, comm: Handle) -> Group<'_> {
        Group(result!(self.group, comm), self)
    }

    /// The remote group of an inter-communicator.
    pub fn remote_group(&self, comm: Handle) -> Option<Group<'_>> {
        self.is_inter(comm).then(|| Group(result!(self.remote_group, comm), self))
    }

    /// The ranks that were started together, as a session sees them.
    pub fn session_world(&self, session: Handle) -> Option<Group<'_>> {
        let (query, mut group) = (self.group_of_set?, Handle(0));
        // SAFETY: every session has this process set.
        (unsafe { query(session, c"mpi://WORLD".as_ptr(), &raw mut group) } == 0).then(|| Group(group, self))
    }

    pub fn group_size(&self, group: Handle) -> u32 {
        c_int::max(result!(self.group_size, group), 0) as u32
    }

    pub fn group_rank(&self, group: Handle) -> u32 {
        c_int::max(result!(self.group_rank, group), 0) as u32
    }

    /// The rank in `other` of each member of `group`; negative where it has none.
    pub fn translate(&self, group: Handle, other: Handle) -> Vec<c_int> {
        let ranks: Vec<c_int> = (0..self.group_size(group) as c_int).collect();
        let mut translated = vec![-1; ranks.len()];
        if !ranks.is_empty() {
            // SAFETY: both arrays have the length given.
            unsafe {
                (self.translate)(group, ranks.len() as c_int, ranks.as_ptr(), other, translated.as_mut_ptr())
            };
        }
        translated
    }

    pub fn type_size(&self, datatype: Handle) -> Bytes {
        Bytes(i64::max(result!(self.type_size, datatype), 0) as u64)
    }

    pub fn type_name(&self, datatype: Handle) -> String {
        let mut name = [0; 256];
        let _: c_int = result!(self.type_name, datatype, name.as_mut_ptr());
        text(&name)
    }

    pub(super) fn elements(&self, status: usize, datatype: Handle) -> u64 {
        i64::max(result!(self.elements, status, datatype), 0) as u64
    }

    pub(super) fn cancelled(&self, status: usize) -> bool {
        c_int::is_positive(result!(self.cancelled, status))
    }

    /// The kind of a communicator's topology.
    pub fn topology(&self, comm: Handle) -> c_int {
        result!(self.topology, comm)
    }

    /// How many dimensions a Cartesian communicator has.
    pub fn dimensions(&self, comm: Handle) -> usize {
        c_int::max(result!(self.dimensions, comm), 0) as usize
    }

    /// The length of each of those, and whether it is periodic.
    pub fn axes(&self, comm: Handle) -> impl Iterator<Item = (c_int, bool)> + use<> {
        let count = self.dimensions(comm);
        let [mut lengths, mut periods, mut place] = [(); 3].map(|()| vec![0; count + 1]);
        // SAFETY: each array has room for all dimensions.
        unsafe {
            (self.grid)(comm, count as c_int, lengths.as_mut_ptr(), periods.as_mut_ptr(), place.as_mut_ptr())
        };
        lengths.into_iter().zip(periods).take(count).map(|(length, period)| (length, period != 0))
    }

    /// The sources and the destinations of this rank in a neighbourhood collective, in the order
    /// of its buffers. `kinds` are the constants for Cartesian, graph and distributed graph.
    pub fn neighbours(&self, comm: Handle, kinds: [c_int; 3]) -> [Vec<c_int>; 2] {
        let topology = self.topology(comm);
        // One spare element keeps an empty array's pointer from being one of MPI's markers.
        let room = |count: c_int| vec![0; count as usize + 1];
        let trim = |mut ranks: Vec<c_int>| ranks.pop().map_or(Vec::new(), |_| ranks);
        match kinds.iter().position(|&kind| kind == topology) {
            Some(0) => {
                let pair = |axis| {
                    let mut source = 0;
                    let destination = result!(self.shift, comm, axis, 1, &raw mut source);
                    [source, destination]
                };
                let ranks: Vec<c_int> = (0..self.dimensions(comm) as c_int).flat_map(pair).collect();
                [ranks.clone(), ranks]
            }
            Some(1) => {
                let own = self.rank(comm);
                let degree = result!(self.graph_degree, comm, own);
                let mut ranks = room(degree);
                // SAFETY: the array has room for `degree` ranks.
                unsafe { (self.graph_neighbours)(comm, own, degree, ranks.as_mut_ptr()) };
                [ranks.clone(), ranks].map(trim)
            }
            Some(_) => {
                let (mut ins, mut outs) = (0, 0);
                let _: c_int = result!(self.degrees, comm, &raw mut ins, &raw mut outs);
                let mut arrays = [ins, ins, outs, outs].map(room);
                let [sources, source_weights, destinations, weights] =
                    arrays.each_mut().map(|array| array.as_mut_ptr());
                // SAFETY: each array has room for its degree.
                unsafe { (self.neighbours)(comm, ins, sources, source_weights, outs, destinations, weights) };
                let [sources, _, destinations, _] = arrays;
                [sources, destinations].map(trim)
            }
            None => Default::default(),
        }
    }
}
