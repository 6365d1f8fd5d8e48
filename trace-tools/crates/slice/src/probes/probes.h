/* What trace-tools writes into a copy of a program. It includes nothing, so that the program's own
 * feature macros still come before the system's headers. */

/* Notes the outcome of a test for convergence, and returns it. */
int mpitrace_outcome(int term, int outcome);

/* How often each block ran, and the sum of each size that was read off the source. */
extern unsigned long long mpitrace_counts[];
extern double mpitrace_sizes[];
#define MPITRACE_COUNT(block) mpitrace_counts[block]++;
#define MPITRACE_SIZE(number, size) mpitrace_sizes[number] += size;

/* The passes of a loop that has `distance` to go. */
static __inline__ __attribute__((unused)) double mpitrace_passes(double distance, double step) {
    if (distance <= 0 || step <= 0) return 0;
    return step == 1 ? distance : (double)(long long)((distance + step - 1) / step);
}
#define MPITRACE_TIMES(passes, each) ((passes) > 0 ? (passes) * (each) : 0)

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
