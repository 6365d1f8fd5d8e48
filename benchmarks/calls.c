/* usage: calls WORKLOAD ROUNDS [SPANS]
 *
 * Makes MPI calls as fast as it can, in SPANS spans of about 3 x ROUNDS calls. Rank 0 prints one line of JSON:
 * its calls, the seconds of MPI_Init, of each span and of MPI_Finalize, and its peak memory.
 * Each workload is a function below, which makes one round and gives its number of calls.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { LONGEST = 64, MOST_SPANS = 1000, NEIGHBOURS = 26, CLIENTS = 1000, LAYERS = 11 };

static double sent[LONGEST], received[CLIENTS][LONGEST];
static MPI_Request requests[CLIENTS];
static int rank;

/* The seconds since the last call. */
static double lap(void) {
    static struct timespec last;
    struct timespec before = last;
    clock_gettime(CLOCK_MONOTONIC, &last);
    return (last.tv_sec - before.tv_sec) + 1e-9 * (last.tv_nsec - before.tv_nsec);
}

static void post(int place, int partner, int tag) {
    MPI_Irecv(received[place], LONGEST, MPI_DOUBLE, partner, tag, MPI_COMM_WORLD, &requests[place]);
}

static int swap(int partner, int tag, int size) {
    post(0, partner, tag);
    MPI_Isend(sent, size, MPI_DOUBLE, partner, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

/* A receive, a send to itself and a wait, with a few tags and sizes. */
static int self(long round) { return swap(rank, round % 4, 1 + round % 8); }

/* The same under MPI_THREAD_MULTIPLE. */
static int multiple(long round) { return self(round); }

/* The same with a partner, so that each rank's delay holds up the other. */
static int halo(long round) { return swap(1 - rank, round % 4, 1 + round % 8); }

/* The same with tags and sizes that hardly ever come again. */
static int varied(long round) { return swap(rank, round % 32003, 1 + round * 7 % 59); }

__attribute__((noipa)) static int layer(long round, int below) {
    volatile int calls = below ? layer(round, below - 1) : self(round);
    return calls;
}

__attribute__((noipa)) static int side_door(long round) {
    volatile int calls = layer(round, LAYERS - 1);
    return calls;
}

/* The same below a dozen frames, by two paths of equal depth. */
static int deep(long round) { return round % 3 ? layer(round, LAYERS) : side_door(round); }

/* A probe that finds nothing. */
static int poll(long round) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return 1;
}

static int collective(long round) {
    MPI_Barrier(MPI_COMM_SELF);
    MPI_Bcast(sent, 3, MPI_DOUBLE, 0, MPI_COMM_SELF);
    MPI_Allreduce(sent, received, 1 + round % 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_SELF);
    return 3;
}

static int sendrecv(long round) {
    MPI_Sendrecv(sent, 1 + round % 8, MPI_DOUBLE, rank, 5, received, LONGEST, MPI_DOUBLE, rank, 5, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return 1;
}

static int persistent(long round) {
    if (round == 0) {
        MPI_Recv_init(received, LONGEST, MPI_DOUBLE, rank, 5, MPI_COMM_WORLD, &requests[0]);
        MPI_Send_init(sent, 4, MPI_DOUBLE, rank, 5, MPI_COMM_WORLD, &requests[1]);
    }
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 2;
}

static int start_stencil(void) {
    for (int side = 0; side < NEIGHBOURS; side++) post(side, rank, side);
    for (int side = 0; side < NEIGHBOURS; side++)
        MPI_Isend(sent, 1 + side, MPI_DOUBLE, rank, side, MPI_COMM_WORLD, &requests[NEIGHBOURS + side]);
    return 2 * NEIGHBOURS;
}

/* The exchange of a 27-point stencil. */
static int wide(long round) {
    int started = start_stencil();
    MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
    return started + 1;
}

/* The same, with a wait for any receive at a time. */
static int any(long round) {
    int started = start_stencil(), place;
    for (int side = 0; side < NEIGHBOURS; side++) MPI_Waitany(NEIGHBOURS, requests, &place, MPI_STATUS_IGNORE);
    MPI_Waitall(NEIGHBOURS, &requests[NEIGHBOURS], MPI_STATUSES_IGNORE);
    return started + NEIGHBOURS + 1;
}

/* A server that keeps a receive posted for each of a thousand clients. */
static int pool(long round) {
    int client;
    for (client = 0; round == 0 && client < CLIENTS; client++) post(client, rank, client);
    MPI_Send(sent, 1, MPI_DOUBLE, rank, round % CLIENTS, MPI_COMM_WORLD);
    MPI_Waitany(CLIENTS, requests, &client, MPI_STATUS_IGNORE);
    post(client, rank, client);
    return 3;
}

static int put(long round) {
    static MPI_Win window;
    static double *exposed;
    if (round == 0) {
        MPI_Win_allocate(sizeof sent, sizeof *sent, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
        MPI_Win_lock_all(0, window);
    }
    MPI_Put(sent, 1 + round % 8, MPI_DOUBLE, rank, 0, 1 + round % 8, MPI_DOUBLE, window);
    MPI_Win_flush(rank, window);
    return 2;
}

typedef int Workload(long round);

static Workload *named(const char *name) {
#define OFFER(workload) if (!strcmp(name, #workload)) return workload;
    OFFER(self) OFFER(multiple) OFFER(halo) OFFER(varied) OFFER(deep) OFFER(poll) OFFER(collective)
    OFFER(sendrecv) OFFER(persistent) OFFER(wide) OFFER(any) OFFER(pool) OFFER(put)
    return NULL;
}

int main(int argc, char **argv) {
    int spans = argc > 3 ? atoi(argv[3]) : 1, level;
    Workload *workload = argc > 2 ? named(argv[1]) : NULL;
    double seconds[MOST_SPANS];
    long calls = 0, round = 0;
    struct rusage usage;
    if (!workload || spans > MOST_SPANS) return 2;
    lap();
    MPI_Init_thread(NULL, NULL, strcmp(argv[1], "multiple") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = lap();
    for (int span = 0; span < spans; span++) {
        for (long until = calls + 3 * atol(argv[2]); calls < until;) calls += workload(round++);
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
