//! The exported symbols.
//!
//! Each function is exported as `MPI_X` and as `PMPI_X`, since Fortran bindings go straight to the
//! second. An export is a few instructions, which save its arguments in a [`Frame`] and call the body of
//! its row.

use std::ffi::c_int;

use crate::abi::{Frame, RawCall, Symbol};
use crate::call::{self, Effect, Row, Thread};
use crate::features::new_threads;
use crate::flusher::contained;
use crate::sites::ModuleKind;
use crate::sys::process::keeping_errno;
use crate::sys::thread_slot;
use crate::{lifecycle, outside};

/// A row as a type, so that it is a constant in its body.
pub trait Exported {
    const ROW: &'static Row;
}

/// What the exports of a row call.
///
/// # Safety
/// `frame` must be that of a call to the row's function.
pub unsafe extern "C-unwind" fn body<F: Exported>(frame: *mut Frame) -> c_int {
    // SAFETY: as the caller promises.
    let call = unsafe { RawCall::new(frame, &F::ROW.signature) };
    if const { matches!(F::ROW.effect, Effect::Local) } {
        return super::local::call::<F>(call);
    }
    if const { matches!(F::ROW.effect, Effect::Steps) } {
        return any_call(F::ROW, call);
    }
    if const { F::ROW.run().is_some() } {
        // SAFETY: as above.
        let polled = unsafe {
            as_outermost::<F>(
                frame,
                #[inline(always)]
                |thread, call| call::poll_untimed(thread, F::ROW, call),
            )
        };
        if let Some(code) = polled {
            return code;
        }
    }
    // SAFETY: as above.
    unsafe { outermost_call::<F>(frame) }
}

/// A call of a thread that records and is in no other call, with the row as a constant.
///
/// # Safety
/// As for [`body`].
#[inline(never)]
unsafe extern "C-unwind" fn outermost_call<F: Exported>(frame: *mut Frame) -> c_int {
    // SAFETY: as the caller promises.
    let call = move || unsafe { RawCall::new(frame, &F::ROW.signature) };
    // SAFETY: as above.
    unsafe {
        as_outermost::<F>(
            frame,
            #[inline(always)]
            |thread, _| match thread.stopwatch.count() {
                true => None,
                false => call::record(thread, &thread.outermost, || (F::ROW, call())),
            },
        )
        .unwrap_or_else(|| other_call(F::ROW, frame, outermost_call::<F>))
    }
}

/// A call that `usual` has not made: one that is due to be timed as it does so, or any other.
///
/// # Safety
/// As for [`body`], and `usual` must be that row's [`outermost_call`].
#[inline(never)]
unsafe fn other_call(
    row: &'static Row,
    frame: *mut Frame,
    usual: unsafe extern "C-unwind" fn(*mut Frame) -> c_int,
) -> c_int {
    // SAFETY: as the caller promises.
    let (call, make) = unsafe { (RawCall::new(frame, &row.signature), move || usual(frame)) };
    thread_slot::with(|thread: Option<&Thread>| match thread.filter(|thread| thread.stopwatch.is_due()) {
        Some(thread) => call::time_call(thread, row, call, &make),
        None => any_call(row, call),
    })
}

/// Lets `record` make a call, if its thread records.
///
/// # Safety
/// As for [`body`].
#[inline(always)]
unsafe fn as_outermost<F: Exported>(
    frame: *mut Frame,
    record: impl FnOnce(&Thread, RawCall<'_>) -> Option<c_int>,
) -> Option<c_int> {
    // SAFETY: as the caller promises.
    let call = move || unsafe { RawCall::new(frame, &F::ROW.signature) };
    let on_throw = OnThrow(move || record_thrown(F::ROW, call()));
    let code = thread_slot::with(
        #[inline(always)]
        |thread| record(thread?, call()),
    );
    std::mem::forget(on_throw);
    code
}

/// Runs if an exception leaves the real call, as a C++ error handler's may.
struct OnThrow<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnThrow<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn record_thrown(row: &'static Row, call: RawCall<'_>) {
    thread_slot::with(|thread| thread.map(|thread| call::record_thrown(thread, row, call)));
}

/// Any call, recorded or not.
#[inline(never)]
fn any_call(row: &'static Row, call: RawCall<'_>) -> c_int {
    if row.starts_mpi()
        && let Some(code) = outside::watching(row.function, call, || lifecycle::start_mpi(row, call))
    {
        keeping_errno(|| contained(super::files::hook_if_wanted));
        keeping_errno(|| contained(new_threads::follow_if_wanted));
        return code;
    }
    let recorded = lifecycle::with_recording_thread(|thread| {
        let record = || {
            let on_throw = OnThrow(|| record_thrown(row, call));
            let code = call::record_any(thread, thread.level(), row, call);
            std::mem::forget(on_throw);
            code
        };
        if !thread.level().is_busy() {
            return record();
        }
        // MPI never calls its own language bindings: this is from a callback that has no trampoline.
        let kind =
            contained(|| Some(thread.state.try_borrow_mut().ok()?.paths.kind_at(call.caller().address - 1)))?;
        (kind == Some(ModuleKind::Binding)).then(|| thread.call_back(0, None, record))?
    });
    recorded.flatten().unwrap_or_else(|| outside::forward(row.function, call))
}

/// An export's instructions. They lay out a [`Frame`].
#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($symbol:path, $body:path, $arity:expr) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 72",
            ".cfi_def_cfa_offset 80",
            ".if {arity} > 0", "mov [rsp], rdi", ".endif",
            ".if {arity} > 1", "mov [rsp + 8], rsi", ".endif",
            ".if {arity} > 2", "mov [rsp + 16], rdx", ".endif",
            ".if {arity} > 3", "mov [rsp + 24], rcx", ".endif",
            ".if {arity} > 4", "mov [rsp + 32], r8", ".endif",
            ".if {arity} > 5", "mov [rsp + 40], r9", ".endif",
            "lea rax, [rip + {symbol}]",
            "mov [rsp + 48], rax",
            "mov [rsp + 64], rbp",
            "mov rdi, rsp",
            "call {body}",
            "add rsp, 72",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            symbol = sym $symbol, body = sym $body, arity = const $arity,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    ($symbol:path, $body:path, $arity:expr) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub sp, sp, #96",
            ".cfi_def_cfa_offset 96",
            "stp x29, x30, [sp, #80]",
            ".cfi_offset x29, -16",
            ".cfi_offset x30, -8",
            "add x29, sp, #80",
            ".if {arity} > 0", "stp x0, x1, [sp]", ".endif",
            ".if {arity} > 2", "stp x2, x3, [sp, #16]", ".endif",
            ".if {arity} > 4", "stp x4, x5, [sp, #32]", ".endif",
            ".if {arity} > 6", "stp x6, x7, [sp, #48]", ".endif",
            "adrp x9, {symbol}",
            "add x9, x9, :lo12:{symbol}",
            "str x9, [sp, #64]",
            "mov x0, sp",
            "bl {body}",
            "ldp x29, x30, [sp, #80]",
            "add sp, sp, #96",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            symbol = sym $symbol, body = sym $body, arity = const $arity,
        )
    };
}

/// Exports functions that have one [`Effect`]. A row is `Name(the role of each argument) => how to describe
/// a call;`, with `+c` after the roles if there is a large-count form, and `, PREFIX` for a second name.
macro_rules! wrappers {
    ($effect:ident: $($name:ident $roles:tt $(+ $large:ident)? $(, $prefix:ident)? => $describe:expr;)*) => {$(
        #[allow(unsafe_code)]
        const _: () = {
            use trace_format::Function;
            use $crate::call::{Call, Effect, Row};
            use $crate::entry::export::{Exported, stub};

            const fn row(function: Function) -> Row {
                let describe: fn(&mut Call<'_>) = $describe;
                let signature = $crate::abi::Signature::new(wrappers!(@roles $roles), function.is_large());
                Row { function, signature, effect: Effect::$effect, describe }
            }
            wrappers!(@row Function::$name; concat!("MPI_", stringify!($name)) $(, concat!(stringify!($prefix), "_", stringify!($name)))?);
            $(wrappers!(@row Function::$name.large(); concat!("MPI_", stringify!($name), "_", stringify!($large)));)?
        };
    )*};
    (@roles ($($role:ident),*)) => { &[$($crate::abi::Role::$role),*] };
    (@row $function:expr; $($name:expr),*) => {
        const _: () = {
            struct This;
            impl Exported for This {
                const ROW: &'static Row = &row($function);
            }
            $(wrappers!(@export $name); wrappers!(@export concat!("P", $name));)*
        };
    };
    (@export $name:expr) => {
        const _: () = {
            static SYMBOL: $crate::abi::Symbol = $crate::abi::Symbol::new(concat!($name, "\0"));

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn export() {
                stub!(SYMBOL, $crate::entry::export::body::<This>, This::ROW.signature.arity())
            }
        };
    };
}

pub(crate) use {stub, wrappers};

/// Not recorded. Programs call it first, so it is our earliest chance to find an MPI that was loaded
/// late and hide what that lacks. With no MPI at all, the answer is no.
#[unsafe(export_name = "MPI_Initialized")]
extern "C-unwind" fn initialized(flag: Option<&mut c_int>) -> c_int {
    type Initialized = extern "C-unwind" fn(Option<&mut c_int>) -> c_int;
    static SYMBOL: Symbol = Symbol::new("MPI_Initialized\0");
    match SYMBOL.target() {
        // SAFETY: the function of that name has this signature.
        Some(target) => unsafe { std::mem::transmute::<usize, Initialized>(target)(flag) },
        None => flag.map_or(1, |flag| {
            *flag = 0;
            0
        }),
    }
}
