//! What the common parts of the C library do. A function that is not here is treated as unknown.

/// An expression that libclang does not explain: an atomic operation, `a ?: b`, `offsetof`.
pub const UNEXPLAINED: &str = "<expression>";
pub const ASSEMBLY: &str = "inline assembly";
/// What a failed check does.
pub const FAILURE: &str = "<failure>";
pub const THREAD_BARRIER: &str = "<barrier>";

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    /// The result depends on the arguments alone, and any arguments are safe.
    Pure,
    /// Everything that it writes and returns depends on everything that it reads. The letters say what
    /// it does with each argument, and the last one repeats: uses the `v`alue; `r`eads, `w`rites or
    /// `m`odifies the item or string there; `R`, `W`, `M` the same for an array; stores a pointer to the
    /// `e`nd of the first argument; stores a pointer to memory that it `a`llocates; takes a `l`ist of
    /// arguments. It also reads and writes the named state, if any.
    Plain(&'static str, Returns, &'static str),
    Clock(&'static str),
    /// Destination, source (or a value), size.
    Copy {
        from_memory: bool,
    },
    Release,
    Tokenise,
    /// The array and the comparison function are at these positions.
    Search {
        array: usize,
        compare: usize,
    },
    Exit,
    /// The stream is at this position, or it is the terminal.
    Print(Option<usize>, &'static str),
    /// The data and the stream are at these positions.
    WriteBlock {
        data: usize,
        stream: usize,
    },
    Open,
    /// Looks at a file by name.
    Inspect,
    /// Deletes, renames, resizes or syncs files, none of which works on `/dev/null`.
    Destroy,
    /// Always runs, and may do anything to what its arguments reach, but touches no files or messages.
    Opaque,
    /// Has no effect that a slice should keep.
    Ignored,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Returns {
    Number,
    /// A pointer into the first argument.
    First,
    Fresh,
    /// A pointer to its state.
    State,
}

use Model::*;
use Returns::*;

/// The mathematical functions, which also exist with the suffixes `f` and `l`.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 \
    logb lrint lround nan nearbyint nextafter pow powi remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc \
    y0 y1 yn cabs cacos carg casin catan ccos ccosh cexp cimag clog conj cpow creal csin csinh csqrt ctan ctanh \
    huge_val inf isinf isnan finite signbit";

const TABLE: &[(&str, Model)] = &[
    (
        "abs labs llabs isfinite isnormal isinf_sign fpclassify isgreater isless isgreaterequal islessequal \
         isunordered tgmath complex expect assume_aligned constant_p popcount popcountl popcountll clz clzl clzll ctz ctzl \
         ctzll ffs bswap16 bswap32 bswap64 __bswap_16 __bswap_32 __bswap_64 htonl htons ntohl ntohs difftime fileno \
         fdopen sysconf getpagesize getuid object_size classify_type omp_get_thread_num omp_get_num_threads omp_get_max_threads \
         omp_get_num_procs omp_in_parallel omp_get_wtick",
        Pure,
    ),
    (
        "isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit tolower \
         toupper div ldiv lldiv",
        Plain("v", Number, ""),
    ),
    ("__ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc strerror", Plain("v", State, "tables")),
    ("__errno_location", Plain("v", State, "errno")),
    ("add_overflow sub_overflow mul_overflow remquo", Plain("vvw", Number, "")),
    ("frexp frexpf modf modff sincos sincosf", Plain("vw", Number, "")),
    (
        "atoi atol atoll atof strlen strnlen strcmp strncmp strcasecmp strncasecmp strspn strcspn",
        Plain("r", Number, ""),
    ),
    ("memcmp", Plain("R", Number, "")),
    ("strchr strrchr strstr strcasestr strpbrk index rindex", Plain("r", First, "")),
    ("memchr", Plain("Rv", First, "")),
    ("strtol strtoul strtoll strtoull strtod strtof strtold strtoimax strtoumax", Plain("rev", Number, "")),
    ("strcpy stpcpy strncpy", Plain("wr", First, "")),
    ("strcat strncat", Plain("mr", First, "")),
    ("sprintf snprintf strftime", Plain("wr", Number, "")),
    ("vsprintf vsnprintf", Plain("wl", Number, "")),
    ("asprintf", Plain("ar", Number, "")),
    ("sscanf", Plain("rrw", Number, "")),
    ("strdup strndup", Plain("r", Fresh, "")),
    ("malloc calloc aligned_alloc memalign valloc alloca _mm_malloc", Plain("v", Fresh, "")),
    ("realloc reallocarray", Plain("v", Fresh, "")),
    ("posix_memalign", Plain("av", Number, "")),
    ("free _mm_free fclose close", Release),
    ("memcpy memmove mempcpy", Copy { from_memory: true }),
    ("memset bzero", Copy { from_memory: false }),
    ("strtok strtok_r strsep", Tokenise),
    ("qsort", Search { array: 0, compare: 3 }),
    ("bsearch", Search { array: 1, compare: 4 }),
    ("rand srand random srandom", Plain("v", Number, "random")),
    ("drand48 lrand48 mrand48 srand48", Plain("v", Number, "rand48")),
    ("rand_r erand48 nrand48 jrand48", Plain("m", Number, "")),
    ("getenv", Plain("r", State, "environment")),
    ("localtime gmtime ctime asctime", Plain("r", State, "calendar")),
    ("gethostname uname", Plain("wv", Number, "")),
    ("time gettimeofday times timespec_get ftime", Clock("w")),
    ("clock clock_gettime getrusage getpid omp_get_wtime", Clock("vw")),
    ("__rdtsc ia32_rdtsc arc4random arc4random_uniform", Clock("v")),
    ("getrandom getentropy", Clock("Wv")),
    ("exit _exit _Exit quick_exit abort trap unreachable __assert_fail err errx", Exit),
    ("scanf", Plain("rw", Number, "stdin")),
    ("getchar getchar_unlocked", Plain("v", Number, "stdin")),
    ("gets", Plain("w", First, "stdin")),
    ("read pread", Plain("mWv", Number, "stdin")),
    ("fscanf", Plain("mrw", Number, "")),
    ("fgets", Plain("wvm", First, "")),
    ("fread", Plain("Wvvm", Number, "")),
    ("getline", Plain("amm", Number, "")),
    ("getdelim", Plain("amvm", Number, "")),
    ("fgetc getc getc_unlocked lseek", Plain("mv", Number, "")),
    ("ungetc", Plain("vm", Number, "")),
    ("feof ftell ftello fstat fgetpos", Plain("rw", Number, "")),
    ("fseek fseeko rewind fsetpos clearerr", Plain("wr", Number, "")),
    ("ferror", Plain("v", Number, "")),
    ("printf puts putchar perror", Print(None, "r")),
    ("vprintf", Print(None, "l")),
    ("fprintf dprintf fflush", Print(Some(0), "vr")),
    ("vfprintf", Print(Some(0), "vl")),
    ("fputs fputc putc", Print(Some(1), "rv")),
    ("fwrite", WriteBlock { data: 0, stream: 3 }),
    ("write pwrite", WriteBlock { data: 1, stream: 0 }),
    ("fopen fopen64 freopen open open64 creat", Open),
    ("access stat lstat", Inspect),
    ("remove unlink rename truncate rmdir ftruncate fsync fdatasync", Destroy),
    (
        "getopt getopt_long getopt_long_only atexit signal sigaction sigemptyset sigaddset alarm mkdir chdir getcwd \
         setenv putenv unsetenv setlocale getrlimit setrlimit omp_set_num_threads omp_set_dynamic fesetround <barrier>",
        Opaque,
    ),
    ("sleep usleep nanosleep sched_yield setvbuf setbuf setlinebuf prefetch feenableexcept", Ignored),
    // Level 1 to 3 of the BLAS touch nothing but their arguments.
    (
        "cblas_ddot cblas_sdot cblas_dnrm2 cblas_dasum cblas_idamax ddot_ dnrm2_ idamax_",
        Plain("R", Number, ""),
    ),
    ("cblas_dscal", Plain("vvMv", Number, "")),
    ("cblas_daxpy daxpy_ cblas_saxpy", Plain("RRRRMR", Number, "")),
    ("cblas_dgemv cblas_sgemv", Plain("RRRRRRRRRRMR", Number, "")),
    ("cblas_dgemm cblas_sgemm", Plain("RRRRRRRRRRRRMR", Number, "")),
    ("dgemm_ sgemm_", Plain("RRRRRRRRRRRMR", Number, "")),
];

pub fn is_pure(name: &str) -> bool {
    model_of(name) == Some(Pure)
}

/// Whether a call leaves all memory as it is, and gives the same number again.
pub fn only_reads(name: &str) -> bool {
    matches!(model_of(name), Some(Pure | Plain("r", Number, "")))
}

pub fn model_of(name: &str) -> Option<Model> {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    let lists = |names: &str, name: &str| names.split(' ').any(|listed| listed == name);
    if lists(MATHEMATICS, name) || name.strip_suffix(['f', 'l']).is_some_and(|stem| lists(MATHEMATICS, stem))
    {
        return Some(Pure);
    }
    // The vector intrinsics of x86, but for those that set how to round.
    if name.starts_with("_mm") && !["csr", "alloc", "free"].iter().any(|part| name.contains(part)) {
        let stores = ["store", "stream", "scatter", "maskmove"].iter().any(|part| name.contains(part));
        return Some(Plain(if stores { "M" } else { "R" }, Number, ""));
    }
    let is_blas = name.starts_with("cblas_") && name != "cblas_xerbla";
    let is_threading =
        ["pthread_", "sem_", "thrd_", "mtx_", "cnd_", "omp_"].iter().any(|start| name.starts_with(start));
    TABLE
        .iter()
        .find(|(names, _)| lists(names, name))
        .map(|&(_, model)| model)
        .or(is_threading.then_some(Opaque))
        .or(is_blas.then_some(Plain("M", Number, "")))
}
