/* Keeps what the probes in a copy of a program see, and writes it to a file as the process ends.
 * The sizes of the tables, and the costs or the clocks of the parts, are defined before this text. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "mpitrace.h"
#include "probes.h"

unsigned long long mpitrace_counts[BLOCKS + 1];
double mpitrace_sizes[SIZES + 1], mpitrace_work;
int mpitrace_part, mpitrace_muted;

/* Equal outcomes in a row: their number, which is negative if they were false. */
enum { MOST_STREAKS = 20000 };
static struct {
    long *streaks;
    int count;
} outcomes[TERMS + 1];

static pid_t owner;

int mpitrace_outcome(int term, int outcome) {
    long *streaks = outcomes[term].streaks;
    int *count = &outcomes[term].count;
    if (!streaks) streaks = outcomes[term].streaks = calloc(MOST_STREAKS + 1, sizeof *streaks);
    if (!streaks || *count > MOST_STREAKS) return outcome;
    if (*count == 0 || (streaks[*count - 1] > 0) != outcome) ++*count;
    streaks[*count - 1] += outcome ? 1 : -1;
    return outcome;
}

static void write_outcomes(FILE *file) {
    for (int term = 0; term < TERMS; term++) {
        if (outcomes[term].count == 0) continue;
        fprintf(file, "outcomes %d", term);
        for (int at = 0; at < outcomes[term].count && at < MOST_STREAKS; at++)
            fprintf(file, " %ld", outcomes[term].streaks[at]);
        fputc('\n', file);
    }
}

/* The visits to a part, in stretches. When they are all taken, neighbours merge. */
enum { MOST_STRETCHES = 16 };
static struct part {
    struct stretch {
        double visits, work, nanoseconds;
    } stretches[MOST_STRETCHES];
    int current, merges;
} parts[PARTS + 1];

static void add_visit(struct part *part, double work, double nanoseconds) {
    if (part->stretches[part->current].visits >= 1L << part->merges && ++part->current == MOST_STRETCHES) {
        for (int at = 0; at < MOST_STRETCHES / 2; at++) {
            struct stretch a = part->stretches[2 * at], b = part->stretches[2 * at + 1];
            part->stretches[at] = (struct stretch){a.visits + b.visits, a.work + b.work, a.nanoseconds + b.nanoseconds};
        }
        part->current = MOST_STRETCHES / 2, part->merges++;
        memset(part->stretches + part->current, 0, sizeof part->stretches / 2);
    }
    struct stretch *stretch = &part->stretches[part->current];
    stretch->visits++, stretch->work += work, stretch->nanoseconds += nanoseconds;
}

#if IS_SKELETON
/* The virtual time that the trace has not been told yet. */
static double untold;

/* A part has the cost of the first learnt size that holds its mean visit so far, or else that of the largest.
 * Warming up is no steady cost of the part, so it counts for part 0. */
static double time_of_visit(void) {
    static struct stretch totals[PARTS];
    struct stretch *total = &totals[mpitrace_part];
    total->visits++, total->work += mpitrace_work;
    const struct cost *cost = costs[mpitrace_part];
    while (cost[1].most_work > 0 && total->work > cost->most_work * total->visits) cost++;
    double steady = mpitrace_work * cost->steady;
    double warming = total->visits <= cost->cold_visits ? mpitrace_work * cost->cold_extra : 0;
    parts[0].stretches[0].nanoseconds += warming;
    untold += steady + warming;
    return steady;
}

/* The time goes into the trace as the parameters of empty regions. Each value takes a definition there, so it
 * is told in two numbers of a few bits each, and the small rest waits for the next call. */
static void tell_time(void) {
    for (int told = 0; told < 2 && untold >= 64; told++) {
        int64_t whole = untold < 1e18 ? (int64_t)untold : (int64_t)1e18;
        int fine_bits = 64 - __builtin_clzll(whole) - 7;
        whole = whole >> fine_bits << fine_bits;
        mpitrace_begin_int(CLOCK_REGION, whole);
        mpitrace_end(CLOCK_REGION);
        untold -= whole;
    }
}

/* While Open MPI starts and ends, each rank looks for the others ten thousand times a second. A hundred that do so
 * on one core leave no time for the last ones, so their sleeps may last 10 ms longer. */
static void start_clock(void) { prctl(PR_SET_TIMERSLACK, 10000000UL); }
#else
/* The last readings of the thread's processor time and of the wall clock, and what taking them costs. */
static double readings[2], overhead;

static double time_of_visit(void) {
    static const clockid_t clocks[2] = {CLOCK_THREAD_CPUTIME_ID, CLOCK_MONOTONIC};
    double before = readings[by_wall_clock[mpitrace_part]];
    for (int which = 0; which < 2; which++) {
        struct timespec now;
        clock_gettime(clocks[which], &now);
        readings[which] = now.tv_sec * 1e9 + now.tv_nsec;
    }
    return readings[by_wall_clock[mpitrace_part]] - before - overhead;
}

static void tell_time(void) {}

static void start_clock(void) {
    double least = 1e9;
    for (int try = 0; try < 200; try++) {
        double time = time_of_visit();
        if (time < least) least = time;
    }
    overhead = least;
}
#endif

/* The time in all parts but 0: so far, and as it was at the first call of MPI and at the latest. */
static double computed, at_first_call = -1, at_latest_call = -1;

void mpitrace_enter(int part) {
    int error = errno;
    double nanoseconds = time_of_visit();
    add_visit(&parts[mpitrace_part], mpitrace_work, nanoseconds);
    if (mpitrace_part != 0) computed += nanoseconds;
    mpitrace_part = part, mpitrace_work = 0;
    errno = error;
}

/* Part 0 is whatever lies between the others, MPI included. */
void mpitrace_communicate(void) {
    if (mpitrace_part != 0 || IS_SKELETON) mpitrace_enter(0);
    tell_time();
    at_latest_call = computed;
    if (at_first_call == -1) at_first_call = computed;
}

static void write_tables(FILE *file) {
    for (int block = 0; block < BLOCKS; block++)
        if (mpitrace_counts[block]) fprintf(file, "count %d %llu\n", block, mpitrace_counts[block]);
    for (int size = 0; size < SIZES; size++)
        if (mpitrace_sizes[size]) fprintf(file, "size %d %.0f\n", size, mpitrace_sizes[size]);
    for (int part = 0; part < PARTS; part++)
        for (struct stretch *it = parts[part].stretches; it <= parts[part].stretches + parts[part].current; it++)
            if (it->visits) fprintf(file, "part %d %.0f %.0f %.0f\n", part, it->visits, it->work, it->nanoseconds);
}

static void write_process(FILE *file) {
    char host[256] = "";
    struct rusage usage = {0};
    gethostname(host, sizeof host - 1);
    getrusage(RUSAGE_SELF, &usage);
    fprintf(file, "process %.0f %ld %s\n", at_latest_call - at_first_call, usage.ru_maxrss, host);
}

__attribute__((constructor)) static void begin(void) {
    owner = getpid();
    start_clock();
}

__attribute__((destructor)) static void report(void) {
    const char *folder = getenv("TRACE_TOOLS_REPORTS");
    char *path;
    /* A forked child has a copy of its parent's numbers. */
    if (!folder || getpid() != owner || asprintf(&path, "%s/XXXXXX", folder) < 0) return;
    FILE *file = fdopen(mkstemp(path), "w");
    if (!file) return;
    mpitrace_enter(0);
    write_outcomes(file);
    write_tables(file);
    write_process(file);
    fputs("end\n", file);
    fclose(file);
}
