//! Asks MPI how a datatype was built. As with all queries, the datatype must be a valid one.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::ops::Range;

use super::{Abi, Combiner, Handle};

type Extent = unsafe extern "C" fn(Handle, *mut i64, *mut i64) -> c_int;
type Free = unsafe extern "C" fn(*mut Handle) -> c_int;
type Envelope = unsafe extern "C" fn(Handle, *mut c_int, *mut c_int, *mut c_int, *mut c_int) -> c_int;
type Decode = unsafe extern "C" fn(Handle, c_int, c_int, c_int, *mut c_int, *mut i64, *mut usize) -> c_int;
type LargeEnvelope =
    unsafe extern "C" fn(Handle, *mut i64, *mut i64, *mut i64, *mut i64, *mut c_int) -> c_int;
type LargeDecode =
    unsafe extern "C" fn(Handle, i64, i64, i64, i64, *mut c_int, *mut i64, *mut i64, *mut usize) -> c_int;

/// The real MPI's functions.
pub struct TypeQueries {
    extent: Extent,
    true_extent: Extent,
    free: Free,
    plain: (Envelope, Decode),
    /// Where these exist, the plain ones refuse a type that a large-count constructor has made.
    large: Option<(LargeEnvelope, LargeDecode)>,
}

/// The arguments of the constructor that made a datatype.
pub struct Contents<'a> {
    pub combiner: Combiner,
    /// Its counts, displacements and other numbers, in the order of its parameters.
    pub numbers: Vec<i64>,
    /// Its datatypes, which are ours to free.
    pub datatypes: Vec<Handle>,
    abi: &'a Abi,
}

/// How a datatype was made, and how many integers, addresses, large counts and datatypes that took.
struct Sizes(Option<Combiner>, [i64; 4]);

impl TypeQueries {
    pub fn find(symbol: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        let large = symbol(c"PMPI_Type_get_envelope_c").zip(symbol(c"PMPI_Type_get_contents_c"));
        // SAFETY: each has this signature in the standard.
        unsafe {
            Some(Self {
                extent: transmute::<usize, Extent>(symbol(c"PMPI_Type_get_extent_x")?),
                true_extent: transmute::<usize, Extent>(symbol(c"PMPI_Type_get_true_extent_x")?),
                free: transmute::<usize, Free>(symbol(c"PMPI_Type_free")?),
                plain: (
                    transmute::<usize, Envelope>(symbol(c"PMPI_Type_get_envelope")?),
                    transmute::<usize, Decode>(symbol(c"PMPI_Type_get_contents")?),
                ),
                large: large.map(|(envelope, decode)| {
                    (transmute::<usize, LargeEnvelope>(envelope), transmute::<usize, LargeDecode>(decode))
                }),
            })
        }
    }

    /// The distance from one element to the next.
    pub fn extent(&self, datatype: Handle) -> i64 {
        bound_and_extent(self.extent, datatype).1
    }

    /// From an element's first byte to the end of its last.
    pub fn true_bounds(&self, datatype: Handle) -> Range<i64> {
        let (start, length) = bound_and_extent(self.true_extent, datatype);
        start..start.saturating_add(length)
    }
}

fn bound_and_extent(query: Extent, datatype: Handle) -> (i64, i64) {
    let (mut bound, mut extent) = (0, 0);
    // SAFETY: the datatype is valid by this module's rule, and the results have room.
    unsafe { query(datatype, &raw mut bound, &raw mut extent) };
    (bound, extent)
}

impl Abi {
    fn sizes(&self, datatype: Handle) -> Sizes {
        let (mut plain, mut large, mut combiner) = ([0; 4], [0; 4], -1);
        let ([integers, addresses, _, datatypes], [a, b, c, d]) = (plain.each_mut(), large.each_mut());
        // SAFETY: the datatype is valid by this module's rule, and the results have room.
        unsafe {
            match self.types.large {
                Some((envelope, _)) => envelope(datatype, a, b, c, d, &raw mut combiner),
                None => (self.types.plain.0)(datatype, integers, addresses, datatypes, &raw mut combiner),
            }
        };
        let known = self.constants.combiners.iter().find(|(number, _)| *number == combiner);
        let sizes = if self.types.large.is_some() { large } else { plain.map(i64::from) };
        Sizes(known.map(|(_, combiner)| *combiner), sizes.map(|size| size.max(0)))
    }

    /// How a datatype was made, unless it is predefined.
    pub fn contents(&self, datatype: Handle) -> Option<Contents<'_>> {
        let Sizes(combiner, sizes @ [a, b, c, d]) = self.sizes(datatype);
        let combiner = combiner?;
        // One spare element keeps an empty array's pointer from being null or dangling.
        let room = sizes.map(|size| size as usize + 1);
        let (mut integers, mut addresses, mut counts, mut handles) =
            (vec![0; room[0]], vec![0; room[1]], vec![0; room[2]], vec![0usize; room[3]]);
        let out = (integers.as_mut_ptr(), addresses.as_mut_ptr(), counts.as_mut_ptr(), handles.as_mut_ptr());
        // SAFETY: each array has room for as many as MPI has just named.
        let code = unsafe {
            match self.types.large {
                Some((_, decode)) => decode(datatype, a, b, c, d, out.0, out.1, out.2, out.3),
                None => {
                    (self.types.plain.1)(datatype, a as c_int, b as c_int, d as c_int, out.0, out.1, out.3)
                }
            }
        };
        (code == 0).then_some(())?;

        let mut numbers = Vec::from_iter(integers[..a as usize].iter().copied().map(i64::from));
        let before_counts = match combiner {
            Combiner::Subarray => 1,
            Combiner::Darray => 3,
            _ => 0,
        };
        let place = before_counts.min(numbers.len());
        numbers.splice(place..place, counts[..c as usize].iter().copied());
        numbers.extend(&addresses[..b as usize]);
        let handle = |index: usize| match self.has_wide_handles() {
            true => Handle(handles[index]),
            false => Handle((handles[index / 2] >> (index % 2 * 32)) as u32 as usize),
        };
        Some(Contents { combiner, numbers, datatypes: (0..d as usize).map(handle).collect(), abi: self })
    }
}

impl Drop for Contents<'_> {
    fn drop(&mut self) {
        for datatype in &mut self.datatypes {
            if self.abi.sizes(*datatype).0.is_some() {
                // SAFETY: MPI has given us this handle of a derived type, to be freed.
                unsafe { (self.abi.types.free)(datatype) };
            }
        }
    }
}
