//! The C library's functions on files, with how to read a call of each.

use trace_format::Function;

use super::{Amount::*, Row, Subject::*, body};
use crate::sys::hooked_call::saving_stub;
use crate::sys::loader::hooks::Hook;

/// A row is `the names of some functions => what they are recorded as, their subject, their bytes;`.
macro_rules! rows {
    ($($($name:literal)+ => $how:tt;)*) => {
        pub static ROWS: &[&Row] = &[$($(rows!(@row $name $how)),+),*];
    };
    (@row $name:literal ($function:ident, $subject:expr, $amount:expr $(, $list:expr)?)) => {{
        #[unsafe(naked)]
        extern "C" fn stub() {
            saving_stub!(body, ROW, floating: true)
        }
        static ROW: Row = Row {
            // SAFETY: the body passes every call on with the same arguments, and gives its result.
            hook: unsafe { Hook::new($name, stub as *const ()) },
            function: Function::$function,
            subject: $subject,
            amount: $amount,
            as_list: rows!(@list $($list)?),
        };
        &ROW
    }};
    (@list) => { None };
    (@list $list:expr) => { Some(($list.0, $list.1, std::sync::OnceLock::new())) };
}

rows! {
    c"open" c"open64" c"openat" c"openat64" c"creat" c"creat64" c"mkstemp" c"mkstemp64"
        c"__open_2" c"__open64_2" c"__openat_2" c"__openat64_2" => (open, NewDescriptor, Nothing);
    c"dup" c"dup2" c"dup3" => (NONE, NewDescriptor, Nothing);
    c"close" => (close, Descriptor, Nothing);
    c"fsync" c"fdatasync" => (fsync, Descriptor, Nothing);
    c"read" c"__read_chk" => (read, Descriptor, Size);
    c"pread" c"pread64" c"__pread_chk" c"__pread64_chk" => (pread, Descriptor, Size);
    c"readv" c"preadv" c"preadv64" c"preadv2" c"preadv64v2" => (readv, Descriptor, Size);
    c"write" => (write, Descriptor, Size);
    c"pwrite" c"pwrite64" => (pwrite, Descriptor, Size);
    c"writev" c"pwritev" c"pwritev64" c"pwritev2" c"pwritev64v2" => (writev, Descriptor, Size);

    c"fopen" c"fopen64" c"freopen" c"freopen64" c"tmpfile" c"tmpfile64" => (fopen, NewStream, Nothing);
    c"fclose" c"pclose" => (fclose, Stream(0), Nothing);
    c"fflush" c"fflush_unlocked" => (fflush, Stream(0), Nothing);
    c"fread" c"fread_unlocked" => (fread, Stream(3), Items(1));
    c"__fread_chk" c"__fread_unlocked_chk" => (fread, Stream(4), Items(2));
    c"fgets" c"fgets_unlocked" => (fgets, Stream(2), TextReturned);
    c"__fgets_chk" c"__fgets_unlocked_chk" => (fgets, Stream(3), TextReturned);
    c"fgetc" c"getc" c"_IO_getc" c"fgetc_unlocked" c"getc_unlocked" => (fgetc, Stream(0), Character);
    c"getline" => (getline, Stream(2), Size);
    c"getdelim" c"__getdelim" => (getline, Stream(3), Size);
    c"fwrite" c"fwrite_unlocked" => (fwrite, Stream(3), Items(1));
    c"fputs" c"fputs_unlocked" => (fputs, Stream(1), TextGiven);
    c"fputc" c"putc" c"_IO_putc" c"fputc_unlocked" c"putc_unlocked" => (fputc, Stream(1), Character);
    c"vfprintf" c"__vfprintf_chk" => (fprintf, Stream(0), Count);
    c"fprintf" => (fprintf, Stream(0), Count, (c"vfprintf", 2));
    c"__fprintf_chk" => (fprintf, Stream(0), Count, (c"__vfprintf_chk", 3));
    c"vfscanf" c"__isoc99_vfscanf" c"__isoc23_vfscanf" => (fscanf, Stream(0), Advance);
    c"fscanf" => (fscanf, Stream(0), Advance, (c"vfscanf", 2));
    c"__isoc99_fscanf" => (fscanf, Stream(0), Advance, (c"__isoc99_vfscanf", 2));
    c"__isoc23_fscanf" => (fscanf, Stream(0), Advance, (c"__isoc23_vfscanf", 2));
}
