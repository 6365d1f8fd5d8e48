//! Opens a parallel region with a body of ours, which each thread of the team runs around the program's.

use std::ffi::c_int;

use super::Hooked;
use super::notice_board::NoticeBoard;
use crate::call::Thread;
use crate::features::teams::{self, Opening, Team};
use crate::sys::hooked_call::Words;
use crate::sys::thread_slot;

/// What our body is given. It stays as it is until every body has ended.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Shared<Arguments> {
    /// GCC's runtime may read the first word of a body's data.
    first_word: usize,
    team: Team,
    /// For the program's body.
    arguments: Arguments,
}

/// `GOMP_parallel*(body, data, threads, ...)`, where 0 threads stands for the usual number.
pub fn gomp(call: Hooked) -> usize {
    gomp_with(call, 0)
}

/// The same, where the data begins with the address of the reductions.
pub fn gomp_with_reductions(call: Hooked) -> usize {
    // SAFETY: the runtime itself reads this word.
    gomp_with(call, unsafe { *(call.words.registers[1] as *const usize) })
}

#[inline(always)]
fn gomp_with(call: Hooked, first_word: usize) -> usize {
    extern "C-unwind" fn run(&Shared { team, arguments: data, .. }: &Shared<usize>) {
        // SAFETY: this is the program's body, with its own data.
        team.work(|| unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize)>(team.body)(data) });
    }
    let [body, data, threads, ..] = call.words.registers;
    open(&call, body, Some(threads as u32), |team| {
        static BOARD: NoticeBoard<Shared<usize>> = NoticeBoard::new();
        BOARD.post(team.number(), Shared { first_word, team, arguments: data }, |shared| {
            let mut call = call;
            call.words.registers[..2]
                .copy_from_slice(&[run as *const () as usize, &raw const *shared as usize]);
            call.forward()
        })
    })
}

/// `__kmpc_fork_call(place, count, body, ...)`, whose body takes two pointers to its thread's numbers, and then
/// the further arguments.
pub fn kmp(mut call: Hooked) -> usize {
    extern "C-unwind" fn run(global_number: usize, number: usize, shared: &Shared<Words>) {
        let Shared { team, mut arguments, .. } = *shared;
        arguments.registers[..2].copy_from_slice(&[global_number, number]);
        // SAFETY: this is the program's body, with its own arguments.
        team.work(|| unsafe { arguments.pass_to(team.body) });
    }
    let [_, count, body, ..] = call.words.registers;
    // SAFETY: the runtime itself reads so many.
    call.words = unsafe { call.words.counted(3 + usize::try_from(count as c_int).unwrap_or(0)) };
    open(&call, body, None, |team| {
        static BOARD: NoticeBoard<Shared<Words>> = NoticeBoard::new();
        BOARD.post(
            team.number(),
            Shared { first_word: 0, team, arguments: call.words.without_first() },
            |shared| {
                let mut call = call;
                call.words.registers[1..4].copy_from_slice(&[
                    1,
                    run as *const () as usize,
                    &raw const *shared as usize,
                ]);
                // SAFETY: they are all in registers.
                call.words = unsafe { call.words.counted(4) };
                call.forward()
            },
        )
    })
}

/// Lets `fork` open the region if it is to be measured, and else forwards the call as it is.
#[inline(always)]
fn open(call: &Hooked, body: usize, threads: Option<u32>, fork: impl FnOnce(Team) -> usize) -> usize {
    let opening = Opening { caller: call.caller, body, runtime: call.real, threads };
    let opened = thread_slot::with(|thread: Option<&Thread>| match thread {
        // A region within a call of MPI is part of that call.
        Some(thread) => thread.between_calls(|calls| teams::open(opening, Some(calls))).flatten(),
        None => teams::open(opening, None),
    });
    match opened {
        Some(opened) => opened.until_joined(fork),
        None => call.forward(),
    }
}
