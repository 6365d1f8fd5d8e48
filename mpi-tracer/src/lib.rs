//! `libmpitrace.so`: records the MPI calls of an unchanged program. It records facts and interprets none.
//!
//! A call enters through an export of [`wrappers`], and [`intercept`] takes it from there: it finds
//! the [`sites`] and [`handles`], lets the wrapper describe the call, forwards it to the MPI that
//! [`abi`] found, and puts the result into the thread's ring for the [`flusher`].

mod abi;
mod clock;
mod config;
mod flusher;
mod handles;
mod identity;
mod intercept;
mod loader;
mod options;
mod session;
mod sites;
mod steer;
mod warn;
mod wrappers;

/// Runs in every process that the library is loaded into, so it starts no thread, opens no file and
/// prints nothing.
extern "C" fn on_load() {
    loader::note_permanent_modules();
    abi::library::find_if_linked();
}

extern "C" fn on_exit() {
    let _ = std::panic::catch_unwind(session::exiting);
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;
