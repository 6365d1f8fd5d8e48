/* Keeps what the probes in a copy of a program see, and writes it to a file as the process ends.
 * The sizes of the tables are defined before this text. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes.h"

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

__attribute__((constructor)) static void begin(void) { owner = getpid(); }

__attribute__((destructor)) static void report(void) {
    const char *folder = getenv("TRACE_TOOLS_REPORTS");
    char *path;
    /* A forked child has a copy of its parent's numbers. */
    if (!folder || getpid() != owner || asprintf(&path, "%s/XXXXXX", folder) < 0) return;
    FILE *file = fdopen(mkstemp(path), "w");
    if (!file) return;
    write_outcomes(file);
    fputs("end\n", file);
    fclose(file);
}
