//! The exported symbols.
//!
//! Each function is exported as `MPI_X` and as `PMPI_X`, since Fortran bindings go straight to the
//! second. An export is a few instructions: it leaves the arguments alone, puts the return address,
//! the stack pointer and its own [`Export`] into floating-point registers, which no MPI function
//! uses, and jumps to the body for its number of arguments.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use trace_format::Function;

use super::Call;
use crate::abi::{Arg, library};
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

/// A wrapper that is compiled into a body of its own, for the functions that programs call most.
pub trait Inlined {
    fn describe(export: &Export, call: &mut Call);
}

/// The body that all other functions with the same number of arguments share.
pub struct Shared;

impl Inlined for Shared {
    #[inline(always)]
    fn describe(export: &Export, call: &mut Call) {
        (export.row.describe)(call);
    }
}

/// The bodies for functions of `N` arguments.
pub struct Arity<const N: usize>;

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
            pub extern "C-unwind" fn body<W: Inlined>($($arg: Arg,)* address: f64, stack: f64, export: f64) -> c_int {
                // SAFETY: only an export jumps here, with the address of its own static.
                let export = unsafe { &*(export.to_bits() as *const Export) };
                let caller = Caller { address: address.to_bits() as usize, stack: stack.to_bits() as usize };
                super::intercept([$($arg),*], export, caller, #[inline(always)] |call| W::describe(export, call))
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
/// number if there is a large-count form, `, PREFIX` after that for a second name, and `#[hot]` in
/// front for a body of its own.
macro_rules! wrappers {
    ($($(#[$hot:ident])? $name:ident / $arity:literal $(+ $large:ident)? $(, $prefix:ident)? => $describe:expr;)*) => {$(
        const _: () = {
            use $crate::intercept::export::*;
            const DESCRIBE: fn(&mut $crate::intercept::Call) = $describe;
            const FUNCTION: trace_format::Function = trace_format::Function::$name;
            wrappers!(@body $($hot)?);
            wrappers!(@pair concat!("MPI_", stringify!($name)), FUNCTION, $arity, Body);
            $(wrappers!(@pair concat!(stringify!($prefix), "_", stringify!($name)), FUNCTION, $arity, Shared);)?
            $(wrappers!(@pair concat!("MPI_", stringify!($name), "_", stringify!($large)), FUNCTION.large(), $arity, Shared);)?
        };
    )*};
    (@body) => { type Body = Shared; };
    (@body hot) => {
        struct Body;
        impl Inlined for Body {
            #[inline(always)]
            fn describe(_: &Export, call: &mut $crate::intercept::Call) {
                DESCRIBE(call)
            }
        }
    };
    (@pair $name:expr, $function:expr, $arity:literal, $body:ty) => {
        wrappers!(@one $name, $function, $arity, $body);
        wrappers!(@one concat!("P", $name), $function, $arity, $body);
    };
    (@one $name:expr, $function:expr, $arity:literal, $body:ty) => {
        const _: () = {
            static EXPORT: Export = Export::new(concat!($name, "\0"), Row { function: $function, describe: DESCRIBE });

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn export() {
                stub!(EXPORT, Arity::<$arity>::body::<$body>)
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
