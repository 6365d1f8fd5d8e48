//! The exported symbols.
//!
//! Each function is exported as `MPI_X` and as `PMPI_X`, since Fortran bindings go straight to the
//! second. An export is a few instructions: it leaves the arguments alone, puts the return address,
//! the stack pointer and its own [`Export`] into floating-point registers, which no MPI function
//! uses, and jumps to the body for its number of arguments. One with a [shortcut](super::shortcut)
//! has bodies of its own.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use trace_format::Function;

use super::shortcut::{FLAVOURS, Shortcut, Symbol, shortcut_bodies};
use super::{Call, lane};
use crate::abi::{Arg, library};
use crate::sites::Caller;

/// What is particular to one function.
pub struct Row {
    pub function: Function,
    /// Describes a call from its arguments. It may be run a second time, after the real call.
    pub describe: fn(&mut Call),
}

/// One exported symbol.
#[repr(C)]
pub struct Export {
    /// The body that it jumps to, if it has a shortcut.
    way: AtomicPtr<()>,
    /// The function to forward to, once it is looked up.
    target: AtomicUsize,
    pub row: Row,
    name: &'static str,
}

impl Export {
    /// `name` ends with a zero byte.
    pub const fn new(name: &'static str, row: Row) -> Self {
        Self { way: AtomicPtr::new(std::ptr::null_mut()), target: AtomicUsize::new(0), row, name }
    }

    /// The same export, with the body that its shortcut starts at.
    pub const fn through(self, way: *mut ()) -> Self {
        Self { way: AtomicPtr::new(way), ..self }
    }

    #[inline(always)]
    fn in_register(&'static self) -> f64 {
        f64::from_bits(std::ptr::from_ref(self) as u64)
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

/// The bodies for functions of `N` arguments.
pub struct Arity<const N: usize>;

/// What a call puts on the stack.
const PUSHED: usize = if cfg!(target_arch = "x86_64") { 8 } else { 0 };

#[inline(always)]
fn unpack(address: f64, stack: f64, export: f64) -> (&'static Export, Caller) {
    // SAFETY: only an export jumps to a body, with the address of its own static.
    let export = unsafe { &*(export.to_bits() as *const Export) };
    (export, Caller { address: address.to_bits() as usize, stack: stack.to_bits() as usize + PUSHED })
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
        }

        shortcut_bodies!($count: $($arg)*);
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

/// An export's instructions: with a given body, or else through its `way`.
#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($export:path, $body:path) => {
        std::arch::naked_asm!(
            "movq xmm0, qword ptr [rsp]", "movq xmm1, rsp",
            "lea r11, [rip + {export}]", "movq xmm2, r11", "jmp {body}",
            export = sym $export, body = sym $body,
        )
    };
    ($export:path) => {
        std::arch::naked_asm!(
            "movq xmm0, qword ptr [rsp]", "movq xmm1, rsp", "jmp qword ptr [rip + {export}]",
            export = sym $export,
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
    ($export:path) => {
        std::arch::naked_asm!(
            "fmov d0, x30", "mov x9, sp", "fmov d1, x9",
            "adrp x16, {export}", "ldr x16, [x16, :lo12:{export}]", "br x16",
            export = sym $export,
        )
    };
}

/// Exports functions. A row is `Name/arguments => how to describe a call;`, with `+c` after the
/// number if there is a large-count form, `, PREFIX` after that for a second name, and `#[Shortcut]` in
/// front to name what is tried first.
macro_rules! wrappers {
    ($($(#[$shortcut:ty])? $name:ident / $arity:literal $(+ $large:ident)? $(, $prefix:ident)? => $describe:expr;)*) => {$(
        const _: () = {
            use $crate::intercept::export::*;
            const DESCRIBE: fn(&mut $crate::intercept::Call) = $describe;
            const FUNCTION: trace_format::Function = trace_format::Function::$name;
            wrappers!(@pair concat!("MPI_", stringify!($name)), FUNCTION, $arity $(, $shortcut)?);
            $(wrappers!(@pair concat!(stringify!($prefix), "_", stringify!($name)), FUNCTION, $arity);)?
            $(wrappers!(@pair concat!("MPI_", stringify!($name), "_", stringify!($large)), FUNCTION.large(), $arity);)?
        };
    )*};
    (@pair $name:expr, $($rest:tt)*) => {
        const _: () = { wrappers!(@one $name, $($rest)*); };
        const _: () = { wrappers!(@one concat!("P", $name), $($rest)*); };
    };
    (@one $name:expr, $function:expr, $arity:literal) => {
        wrappers!(@export $name, $function, body { Arity::<$arity>::body });
    };
    (@one $name:expr, $function:expr, $arity:literal, $shortcut:ty) => {
        struct This;
        impl $crate::intercept::shortcut::Symbol for This {
            const EXPORT: &'static Export = &EXPORT;
        }
        wrappers!(@export $name, $function, way { Arity::<$arity>::first::<$shortcut, This> });
    };
    (@export $name:expr, $function:expr, $(body { $body:path })? $(way { $way:path })?) => {
        static EXPORT: Export = Export::new(concat!($name, "\0"), Row { function: $function, describe: DESCRIBE })
            $(.through($way as *mut ()))?;

        #[unsafe(naked)]
        #[unsafe(export_name = $name)]
        extern "C" fn export() {
            stub!(EXPORT $(, $body)?)
        }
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
