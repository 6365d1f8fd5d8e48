/* Computation that takes a known amount of processor time, whatever else the machine does. */
#include <time.h>

#define OUT_OF_LINE __attribute__((noinline, noclone)) static

static volatile double sink;

static inline __attribute__((no_instrument_function)) double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* A macro, so that the time is the calling function's own. */
#define WORK(ms) \
    for (double end_ = cpu_ms() + (ms); cpu_ms() < end_;) \
        for (int i_ = 0; i_ < 100000; i_++) sink += 1
