//! The hooks on the functions that compiled OpenMP code calls: GCC's `GOMP_*`, and LLVM's and Intel's `__kmpc_*`.
//!
//! All of these take only integers and pointers. So a hook passes on every argument register as it finds it, and a
//! row needs to know only how many arguments there are. The rows follow `libgomp_g.h` and `kmp.h`.

mod notice_board;
mod regions;
mod tasks;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::features::teams::{self, Wait};
use crate::state::RECORDER;
use crate::sys::hooked_call::{SavedCall, Words, saving_stub};
use crate::sys::loader::hooks::{self, Hook};
use crate::sys::stack::Caller;

/// A call of one of the runtime's functions.
#[derive(Clone, Copy)]
struct Hooked {
    words: Words,
    caller: Caller,
    real: usize,
}

impl Hooked {
    /// Makes the real call.
    #[inline(always)]
    fn forward(&self) -> usize {
        // SAFETY: these are the arguments that the function was called with, or others that can stand for them.
        unsafe { self.words.pass_to(self.real) }
    }
}

/// A row is `"name"(the number of its arguments) => what its hook does;`.
macro_rules! hooks {
    ($($($name:literal)|+ ($count:expr) => $body:expr;)*) => {
        static HOOKS: &[&Hook] = &[$($({
            unsafe extern "C-unwind" fn body(call: &SavedCall, hook: &Hook) -> usize {
                // SAFETY: only a slot that was bound to the function leads here.
                let (words, real) = unsafe { (call.words($count), hook.real()) };
                let body: fn(Hooked) -> usize = $body;
                body(Hooked { words, caller: call.caller(), real })
            }
            #[unsafe(naked)]
            extern "C" fn replacement() {
                saving_stub!(body, HOOK, floating: false)
            }
            // SAFETY: the body passes the arguments on, and gives the result back.
            static HOOK: Hook = unsafe { Hook::new($name, replacement as *const ()) };
            &HOOK
        },)+)*];
    };
}

/// GCC has several times added arguments to its functions for tasks, under the same symbol's version. So one more is
/// passed on than the 11 that they have at most.
const GOMP_TASK_ARGUMENTS: usize = 12;

hooks! {
    // Fortran calls the names that end in an underscore.
    c"omp_set_lock" | c"omp_set_lock_" | c"omp_set_nest_lock" | c"omp_set_nest_lock_" (1) => for_others;

    c"GOMP_parallel" (4) => regions::gomp;
    c"GOMP_parallel_sections" (5) => regions::gomp;
    c"GOMP_parallel_loop_runtime" | c"GOMP_parallel_loop_nonmonotonic_runtime"
        | c"GOMP_parallel_loop_maybe_nonmonotonic_runtime" (7) => regions::gomp;
    c"GOMP_parallel_loop_static" | c"GOMP_parallel_loop_dynamic" | c"GOMP_parallel_loop_guided"
        | c"GOMP_parallel_loop_nonmonotonic_dynamic" | c"GOMP_parallel_loop_nonmonotonic_guided" (8) => regions::gomp;
    c"GOMP_parallel_reductions" (4) => regions::gomp_with_reductions;
    c"GOMP_barrier" | c"GOMP_barrier_cancel" | c"GOMP_loop_end" | c"GOMP_loop_end_cancel" | c"GOMP_sections_end"
        | c"GOMP_sections_end_cancel" | c"GOMP_single_copy_start" (0) => for_team;
    c"GOMP_single_copy_end" (1) => for_team;
    c"GOMP_critical_start" | c"GOMP_ordered_start" | c"GOMP_taskwait" | c"GOMP_taskgroup_end" (0) => for_others;
    c"GOMP_critical_name_start" | c"GOMP_taskwait_depend" (1) => for_others;
    c"GOMP_task" (GOMP_TASK_ARGUMENTS) => |call| tasks::with_trampoline(call, 0).forward();
    // It ends by waiting for its tasks.
    c"GOMP_taskloop" | c"GOMP_taskloop_ull" (GOMP_TASK_ARGUMENTS) => |call| for_team(tasks::with_trampoline(call, 0));

    // Its second argument says how many more follow the third.
    c"__kmpc_fork_call" (3) => regions::kmp;
    c"__kmpc_push_num_threads" (3) => |call| {
        teams::ask_for_threads(call.words.registers[2] as c_int);
        call.forward()
    };
    // A region that runs without a team uses that number up too.
    c"__kmpc_serialized_parallel" (2) => |call| {
        teams::ask_for_threads(0);
        call.forward()
    };
    c"__kmpc_barrier" | c"__kmpc_cancel_barrier" (2) => for_team;
    c"__kmpc_end_reduce" (3) => for_team;
    c"__kmpc_copyprivate" (6) => for_team;
    c"__kmpc_reduce" | c"__kmpc_reduce_nowait" (7) => for_team;
    c"__kmpc_taskloop" (11) => for_team;
    c"__kmpc_ordered" | c"__kmpc_omp_taskwait" | c"__kmpc_end_taskgroup" (2) => for_others;
    c"__kmpc_critical" | c"__kmpc_doacross_wait" (3) => for_others;
    c"__kmpc_critical_with_hint" (4) => for_others;
    c"__kmpc_omp_wait_deps" (6) => for_others;
    c"__kmpc_omp_task_alloc" (6) => |call| tasks::with_trampoline(call, 5).forward();
}

fn for_team(call: Hooked) -> usize {
    teams::waiting(Wait::ForTeam, || call.forward())
}

fn for_others(call: Hooked) -> usize {
    teams::waiting(Wait::ForOthers, || call.forward())
}

/// Has every module that uses OpenMP call the hooks, unless the settings have no use for that or it has been done.
pub fn install() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let is_wanted = RECORDER.get().is_some_and(|recorder| teams::are_wanted(&recorder.config));
    if is_wanted && !IS_DONE.swap(true, Relaxed) {
        hooks::install(HOOKS.iter().copied(), |_| true);
    }
}
