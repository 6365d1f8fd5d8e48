/* What trace-tools writes into a copy of a program. It includes nothing, so that the program's own
 * feature macros still come before the system's headers. */

/* Notes the outcome of a test for convergence, and returns it. */
int mpitrace_outcome(int term, int outcome);

/* How often each block ran, and the sum of each size that was read off the source. */
extern unsigned long long mpitrace_counts[];
extern double mpitrace_sizes[];
#define MPITRACE_COUNT(block) mpitrace_counts[block]++;
#define MPITRACE_SIZE(number, size) mpitrace_sizes[number] += size;

/* The passes of a loop that adds `step` to its counter, or takes it away. */
static __inline__ __attribute__((unused)) double mpitrace_passes(
    double first, double limit, double step, int descends, int inclusive, int extra) {
    double steps = (descends ? first - limit : limit - first) / step, passes;
    if (!(step > 0 && steps >= 0 && steps < 1e18)) return 0;
    passes = (double)(long long)steps;
    passes += (inclusive || passes < steps) + extra;
    return passes > 0 ? passes : 0;
}

/* Those of a loop that multiplies its counter by `factor`, or divides it. */
static __inline__ __attribute__((unused)) double mpitrace_geometric_passes(
    double counter, double limit, double factor, int descends, int inclusive, int extra) {
    int passes = extra;
    while (factor > 1 && counter >= 1 && counter < 1e19 && passes < 1000
           && (counter == limit ? inclusive : descends == (counter > limit))) {
        counter = descends ? (double)(unsigned long long)(counter / factor) : counter * factor;
        passes++;
    }
    return passes > 0 ? passes : 0;
}
#define MPITRACE_TIMES(passes, each) ((passes) > 0 ? (passes) * (each) : 0)

/* How far apart the passes of a sample lie. A prime gets to all outcomes of a test such as `i % ranks == rank`. */
static __inline__ __attribute__((unused)) long long mpitrace_stride(long long passes, long long least) {
    static const int primes[] = {1, 11, 37, 101, 331, 1009, 3301, 10007, 33013, 100003, 330017, 1000003, 10000019};
    const int *stride = primes;
    while (*stride < 10000019 && (*stride < least || passes > *stride * 16384LL)) stride++;
    return *stride;
}

/* The work of a loop in which that of `each` pass depends on the counter. Each sample starts one pass further on. */
#define MPITRACE_SAMPLED(counter, first, step, passes, least_stride, each) __extension__({ \
    static long long mpitrace_start; \
    long long mpitrace_first = first, mpitrace_step = step, mpitrace_all = passes, mpitrace_pass, mpitrace_taken = 0; \
    long long mpitrace_gap = mpitrace_stride(mpitrace_all, least_stride); \
    double mpitrace_sum = 0; \
    if (++mpitrace_start >= mpitrace_gap || mpitrace_start >= mpitrace_all) mpitrace_start = 0; \
    for (mpitrace_pass = mpitrace_start; mpitrace_pass < mpitrace_all; mpitrace_pass += mpitrace_gap) { \
        long long counter = mpitrace_first + mpitrace_pass * mpitrace_step; \
        mpitrace_sum += each, mpitrace_taken++; \
    } \
    mpitrace_taken ? mpitrace_sum * mpitrace_all / mpitrace_taken : 0; \
})

/* Work is counted in elementary operations, and each part of the program has its own cost for one. */
extern double mpitrace_work;
extern int mpitrace_part, mpitrace_muted;
void mpitrace_enter(int part);
void mpitrace_communicate(void);

/* Adds work to the current part, or to another from now on. */
#define MPITRACE_WORK(work) if (!mpitrace_muted) mpitrace_work += work;
#define MPITRACE_PART(part, work) \
    if (!mpitrace_muted) { if (mpitrace_part != part) mpitrace_enter(part); mpitrace_work += work; }

/* For a function after which code that could not be edited may call MPI. */
static __inline__ __attribute__((unused)) void mpitrace_hand_back(int *muted) {
    if (!*muted) mpitrace_communicate();
}
#define MPITRACE_RETURNS_TO_MPI int mpitrace_was_muted __attribute__((cleanup(mpitrace_hand_back))) = mpitrace_muted;

/* Until the end of the block, work has been charged already, so the functions that are called add none. */
static __inline__ __attribute__((unused)) void mpitrace_unmute(int *before) { mpitrace_muted = *before; }
#define MPITRACE_MUTE int mpitrace_before __attribute__((cleanup(mpitrace_unmute))) = mpitrace_muted++;
