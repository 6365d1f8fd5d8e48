/* usage: calls WORKLOAD ROUNDS [SPANS]
 *
 * Makes MPI calls as fast as it can, in SPANS spans of ROUNDS rounds. Rank 0 prints one line of JSON:
 * its calls, the seconds of MPI_Init, of each span and of MPI_Finalize, and its peak memory.
 *
 *   self    a receive, a send to itself and a wait, with a few tags and sizes
 *   halo    the same with a partner, so that each rank's delay holds up the other
 *   varied  self, with tags and sizes that hardly ever come again
 *   poll    probes that find nothing
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { LONGEST = 64, MOST_SPANS = 1000 };

/* The seconds since the last call. */
static double lap(void) {
    static struct timespec last;
    struct timespec before = last;
    clock_gettime(CLOCK_MONOTONIC, &last);
    return (last.tv_sec - before.tv_sec) + 1e-9 * (last.tv_nsec - before.tv_nsec);
}

static long exchange(long rounds, int partner, long tags, long sizes) {
    static double sent[LONGEST], received[LONGEST];
    for (long round = 0, tag = 0, size = 0; round < rounds; round++) {
        MPI_Request both[2];
        MPI_Irecv(received, LONGEST, MPI_DOUBLE, partner, tag, MPI_COMM_WORLD, &both[0]);
        MPI_Isend(sent, size + 1, MPI_DOUBLE, partner, tag, MPI_COMM_WORLD, &both[1]);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        tag = (tag + 1) % tags;
        size = (size + tag + 1) % sizes;
    }
    return 3 * rounds;
}

static long probe(long rounds) {
    int found;
    for (long round = 0; round < rounds; round++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return rounds;
}

static long work(const char *workload, long rounds, int rank) {
    if (!strcmp(workload, "poll")) return probe(rounds);
    if (!strcmp(workload, "varied")) return exchange(rounds, rank, 32003, 59);
    return exchange(rounds, strcmp(workload, "halo") ? rank : 1 - rank, 4, 8);
}

/* The workload's depth on the stack, so that MPITRACE_STACK=8 finds eight frames. */
__attribute__((noinline)) static long nested(int depth, const char *workload, long rounds, int rank) {
    volatile long calls = depth ? nested(depth - 1, workload, rounds, rank) : work(workload, rounds, rank);
    return calls;
}

int main(int argc, char **argv) {
    int rank, spans = argc > 3 ? atoi(argv[3]) : 1;
    double seconds[MOST_SPANS];
    long calls = 0;
    struct rusage usage;
    if (argc < 3 || spans > MOST_SPANS) return 2;
    lap();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = lap();
    for (int span = 0; span < spans; span++) {
        calls += nested(8, argv[1], atol(argv[2]), rank);
        seconds[span] = lap();
    }
    MPI_Finalize();
    double end = lap();
    getrusage(RUSAGE_SELF, &usage);
    if (rank > 0) return 0;
    printf("{\"calls\": %ld, \"start\": %f, \"end\": %f, \"kilobytes\": %ld, \"spans\": [", calls, start, end,
           usage.ru_maxrss);
    for (int span = 0; span < spans; span++) printf("%s%f", span ? ", " : "", seconds[span]);
    puts("]}");
    return 0;
}
