//! The C library's frames that start a process or a thread, which no call path shows.

/// How many of these functions, outermost first, only start the process or thread. One always remains.
pub fn start_up_frames(functions: &[&str]) -> usize {
    let starts_up = |name: &&&str| {
        let stems = ["__libc_start", "libc.so", "libpthread", "start_thread", "__clone", "__GI___clone"];
        stems.iter().any(|stem| name.starts_with(stem)) || matches!(**name, "clone" | "clone3")
    };
    // The program's own `_start` may have no name, and comes before the C library's frames.
    let entry = usize::from(functions.get(1).is_some_and(|name| name.starts_with("__libc_start")));
    let count = entry + functions[entry..].iter().take_while(starts_up).count();
    count.min(functions.len().saturating_sub(1))
}

/// How many of a stack's outermost frames are start-up code, judged by the file names of their modules. That
/// spares reading the C library, which is seldom the same where a trace is read as where it was made.
pub fn start_up_frames_by_module(modules: &[&str]) -> usize {
    let is_c_library =
        |name: &&&str| ["libc.so", "libc-2.", "libpthread"].iter().any(|stem| name.starts_with(stem));
    let entry = usize::from(modules.get(1).as_ref().is_some_and(is_c_library));
    let count = entry + modules[entry..].iter().take_while(is_c_library).count();
    count.min(modules.len().saturating_sub(1))
}
