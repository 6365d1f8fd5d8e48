//! The conversions of Fortran's handles, which only matter while MPI is not running.
//!
//! Open MPI's Fortran bindings convert a handle before they make the call proper, and outside MPI the process ends
//! right there. While MPI runs they are sent straight to the real functions, so that a call costs nothing more.

use std::ffi::{CStr, c_int};

use trace_format::Function;

use super::export::stub;
use crate::abi::{Frame, RawCall, Role, Signature, Symbol, library};
use crate::outside;
use crate::sites::ModuleKind;
use crate::sys::loader;

macro_rules! conversions {
    ($($export:ident $function:ident $name:literal;)*) => {
        $(
            #[unsafe(naked)]
            #[unsafe(export_name = concat!("PMPI_", stringify!($function)))]
            extern "C" fn $export() {
                static SYMBOL: Symbol = Symbol::new(concat!("PMPI_", stringify!($function), "\0"));
                stub!(SYMBOL, convert::<{ Function::$function.0 }>, 1)
            }
        )*
        const EXPORTS: &[(&CStr, extern "C" fn())] = &[$(($name, $export)),*];
    };
}

conversions! {
    communicator Comm_f2c c"PMPI_Comm_f2c";
    datatype Type_f2c c"PMPI_Type_f2c";
}

/// # Safety
/// `frame` must be that of a call to the conversion.
unsafe extern "C-unwind" fn convert<const FUNCTION: u16>(frame: *mut Frame) -> usize {
    static SIGNATURE: Signature = Signature::new(&[Role::Other], false);
    type Convert = extern "C-unwind" fn(c_int) -> usize;
    // SAFETY: as the caller promises.
    let call = unsafe { RawCall::new(frame, &SIGNATURE) };
    // SAFETY: the function of that name has this signature.
    let real = call.symbol().target().map(|target| unsafe { std::mem::transmute::<usize, Convert>(target) });
    outside::watching(Function(FUNCTION), call, || real.map_or(0, |real| real(call.word_at(0) as c_int)))
}

/// Has MPI's bindings call the real conversions if MPI `is_running`, and else ours.
pub fn bypass(is_running: bool) {
    let target = |&(name, export): &(&'static CStr, extern "C" fn())| {
        library::next(name).map(|real| (name, if is_running { real } else { export as usize }))
    };
    let bindings = Vec::from_iter(EXPORTS.iter().filter_map(target));
    // SAFETY: either function can stand for the other.
    unsafe { loader::rebind(|module| ModuleKind::of(module) == ModuleKind::Binding, &bindings) };
}
