//! The exported symbols.
//!
//! Each function is exported as `MPI_X` and as `PMPI_X`, since Fortran bindings go straight to the
//! second. An export is a few instructions: it leaves the arguments alone, puts the return address,
//! the stack pointer and its own [`Export`] into floating-point registers, which no MPI function
//! uses, and jumps to the body for its number of arguments.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use trace_format::Function;

use super::{Call, lane};
use crate::abi::{Arg, Flavour, library};
use crate::sites::Caller;

/// What is particular to one function.
pub struct Row {
    pub function: Function,
    /// Describes a call from its arguments. It may be run a second time, after the real call.
    pub describe: fn(&mut Call),
}

/// One exported symbol.
pub struct Export {
    /// The function to forward to, once it is looked up.
    target: AtomicUsize,
    pub row: Row,
    name: &'static str,
}

impl Export {
    /// `name` ends with a zero byte.
    pub const fn new(name: &'static str, row: Row) -> Self {
        Self { target: AtomicUsize::new(0), row, name }
    }

    /// The function to forward to, or 0 until that has been looked up.
    #[inline(always)]
    pub(super) fn target(&self) -> usize {
        self.target.load(Relaxed)
    }

    /// Makes the real call.
    #[inline(always)]
    pub fn forward(&self, args: impl Forward) -> c_int {
        match self.target.load(Relaxed) {
            0 => self.resolve().map_or_else(unsupported, |target| args.call(target)),
            target => args.call(target),
        }
    }

    #[cold]
    fn resolve(&self) -> Option<usize> {
        let target = library::next(CStr::from_bytes_with_nul(self.name.as_bytes()).ok()?)?;
        // Without an MPI the target is a stand-in, which may be unloaded or superseded.
        if library::find().is_some() {
            self.target.store(target, Relaxed);
        }
        Some(target)
    }
}

/// What a function that the MPI lacks returns: `MPI_ERR_UNSUPPORTED_OPERATION`.
#[cold]
fn unsupported() -> c_int {
    library::find().and_then(|mpi| mpi.abi()).map_or(1, |abi| abi.constants.err_unsupported)
}

/// Arguments that can be passed on.
pub trait Forward: Copy {
    fn call(self, target: usize) -> c_int;
}

/// What a function tries before the general way.
pub trait Shortcut<const N: usize> {
    /// Records and forwards a call that the lane has seen before, or does nothing and gives `None`.
    #[inline(always)]
    fn again(_args: [Arg; N], _export: &'static Export, _caller: Caller) -> Option<c_int> {
        None
    }

    /// Records and forwards the call on the lane, or does nothing at all and gives `None`.
    fn attempt(flavour: Flavour) -> Option<c_int>;
}

/// A shortcut is compiled once for each flavour, in which the layouts are then constants.
#[inline(never)]
fn on_lane<S: Shortcut<N>, const N: usize, const FLAVOUR: usize>() -> c_int
where
    [Arg; N]: Forward,
{
    S::attempt([Flavour::OpenMpi, Flavour::Mpich, Flavour::Standard][FLAVOUR])
        .unwrap_or_else(lane::decline::<N>)
}

/// The bodies for functions of `N` arguments.
pub struct Arity<const N: usize>;

#[inline(always)]
fn unpack(address: f64, stack: f64, export: f64) -> (&'static Export, Caller) {
    // SAFETY: only an export jumps to a body, with the address of its own static.
    let export = unsafe { &*(export.to_bits() as *const Export) };
    (export, Caller { address: address.to_bits() as usize, stack: stack.to_bits() as usize })
}

macro_rules! arities {
    ($($count:literal: $($arg:ident)*;)*) => {$(
        impl Forward for [Arg; $count] {
            #[inline(always)]
            fn call(self, target: usize) -> c_int {
                let [$($arg),*] = self;
                // SAFETY: the target is the function whose export received these very arguments.
                unsafe { std::mem::transmute::<usize, extern "C-unwind" fn($($arg: Arg),*) -> c_int>(target)($($arg),*) }
            }
        }

        impl Arity<$count> {
            #[allow(clippy::too_many_arguments)]
            #[inline(never)]
            pub extern "C-unwind" fn body($($arg: Arg,)* address: f64, stack: f64, export: f64) -> c_int {
                let (export, caller) = unpack(address, stack, export);
                super::intercept([$($arg),*], export, caller)
            }

            #[allow(clippy::too_many_arguments, dead_code)]
            pub extern "C-unwind" fn quick<S: Shortcut<$count>>($($arg: Arg,)* address: f64, stack: f64, export: f64) -> c_int {
                let (own, caller) = unpack(address, stack, export);
                if !lane::is_open() {
                    return Self::body($($arg,)* address, stack, export);
                }
                let args = [$($arg),*];
                if let Some(code) = S::again(args, own, caller) {
                    return code;
                }
                lane::admit(own, caller);
                lane::lane().args.iter_mut().zip(args).for_each(|(place, arg)| *place = arg);
                match lane::lane().flavour {
                    Flavour::OpenMpi => on_lane::<S, $count, 0>(),
                    Flavour::Mpich => on_lane::<S, $count, 1>(),
                    Flavour::Standard => on_lane::<S, $count, 2>(),
                }
            }
        }
    )*};
}

arities! {
    0: ;
    1: a;
    2: a b;
    3: a b c;
    4: a b c d;
    5: a b c d e;
    6: a b c d e f;
    7: a b c d e f g;
    8: a b c d e f g h;
    9: a b c d e f g h i;
    10: a b c d e f g h i j;
    11: a b c d e f g h i j k;
    12: a b c d e f g h i j k l;
    13: a b c d e f g h i j k l m;
}

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($export:path, $body:path) => {
        std::arch::naked_asm!(
            "movq xmm0, qword ptr [rsp]", "lea r11, [rsp + 8]", "movq xmm1, r11",
            "lea r11, [rip + {export}]", "movq xmm2, r11", "jmp {body}",
            export = sym $export, body = sym $body,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    ($export:path, $body:path) => {
        std::arch::naked_asm!(
            "fmov d0, x30", "mov x9, sp", "fmov d1, x9",
            "adrp x9, {export}", "add x9, x9, :lo12:{export}", "fmov d2, x9", "b {body}",
            export = sym $export, body = sym $body,
        )
    };
}

/// Exports functions. A row is `Name/arguments => how to describe a call;`, with `+c` after the
/// number if there is a large-count form, `, PREFIX` after that for a second name, and `#[shortcut]` in
/// front to name a function that is tried first, or `#[shortcut, again]` for one more before that.
macro_rules! wrappers {
    ($($(#[$shortcut:path $(, $again:path)?])? $name:ident / $arity:literal $(+ $large:ident)? $(, $prefix:ident)? => $describe:expr;)*) => {$(
        const _: () = {
            use $crate::intercept::export::*;
            const DESCRIBE: fn(&mut $crate::intercept::Call) = $describe;
            const FUNCTION: trace_format::Function = trace_format::Function::$name;
            wrappers!(@main concat!("MPI_", stringify!($name)), $arity $(, $shortcut $(, $again)?)?);
            $(wrappers!(@pair concat!(stringify!($prefix), "_", stringify!($name)), FUNCTION, Arity::<$arity>::body);)?
            $(wrappers!(@pair concat!("MPI_", stringify!($name), "_", stringify!($large)), FUNCTION.large(), Arity::<$arity>::body);)?
        };
    )*};
    (@main $name:expr, $arity:literal) => { wrappers!(@pair $name, FUNCTION, Arity::<$arity>::body); };
    (@main $name:expr, $arity:literal, $shortcut:path $(, $again:path)?) => {
        struct Quick;
        impl Shortcut<$arity> for Quick {
            $(#[inline(always)]
            fn again(args: [$crate::abi::Arg; $arity], export: &'static Export, caller: $crate::sites::Caller) -> Option<std::ffi::c_int> {
                $again(args, export, caller)
            })?

            #[inline(always)]
            fn attempt(flavour: $crate::abi::Flavour) -> Option<std::ffi::c_int> {
                $shortcut(FUNCTION, flavour)
            }
        }
        wrappers!(@pair $name, FUNCTION, Arity::<$arity>::quick::<Quick>);
    };
    (@pair $name:expr, $function:expr, $body:path) => {
        wrappers!(@one $name, $function, $body);
        wrappers!(@one concat!("P", $name), $function, $body);
    };
    (@one $name:expr, $function:expr, $body:path) => {
        const _: () = {
            static EXPORT: Export = Export::new(concat!($name, "\0"), Row { function: $function, describe: DESCRIBE });

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn export() {
                stub!(EXPORT, $body)
            }
        };
    };
}

pub(crate) use {stub, wrappers};

/// Not recorded. Programs call it first, so it is our earliest chance to find an MPI that was loaded
/// late and hide what that lacks. With no MPI at all, the answer is no.
#[unsafe(export_name = "MPI_Initialized")]
extern "C-unwind" fn initialized(flag: Option<&mut c_int>) -> c_int {
    static EXPORT: Export =
        Export::new("MPI_Initialized\0", Row { function: Function::Init, describe: |_| () });
    match flag {
        Some(flag) if EXPORT.target.load(Relaxed) == 0 && EXPORT.resolve().is_none() => {
            *flag = 0;
            0
        }
        flag => EXPORT.forward([Arg(flag.map_or(0, |flag| std::ptr::from_mut(flag) as usize))]),
    }
}
