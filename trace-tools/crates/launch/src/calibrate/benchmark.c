/* Measures what messages and collectives cost, within a node and between two.
 *
 * usage: benchmark SECONDS
 * Rank 0 prints "calibrate LINK QUANTITY BYTES NANOSECONDS" for each measurement, and at last
 * "calibrate end". This is C99 and MPI 3, so that any cluster's mpicc compiles it.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGEST = 1 << 22, WINDOW = 8, MAX_SIZES = 64, MOST_PAIRS = 50000 };
enum { FEWEST_SWEEPS = 2, SWEEPS = 5 };
enum { DATA = 1, SIGNAL = 2 };

static char *out, *in;
static volatile char sink;
static double clock_cost;
/* The ranks that take part, and this one's partner among them. The lower of a pair leads. */
static MPI_Comm comm;
static int rank, size, partner, leads;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    static time_t first;
    if (!first) first = time.tv_sec;
    return (double)(time.tv_sec - first) * 1e9 + (double)time.tv_nsec;
}

static double since(double start) { return now() - start - clock_cost; }

static void spin(double nanoseconds) {
    for (double start = now(); now() - start < nanoseconds;) {}
}

/* Programs compute between their calls, and a call after a pause is slower than one in a tight loop:
 * over TCP by up to a third. This gives the time that the pause took. */
static double compute(void) {
    double start = now();
    spin(20000);
    return now() - start;
}

/* Programs send what they have just written, and read what they get. Caches notice. */
static void use_buffers(int bytes) {
    char sum = 0;
    for (int i = 0; i < bytes; i += 64) sum ^= in[i];
    sink = sum;
    memset(out, sum + 1, (size_t)bytes);
}

static void send_to(int bytes, int tag) { MPI_Send(out, bytes, MPI_BYTE, partner, tag, comm); }
static void receive(int bytes, int tag) { MPI_Recv(in, bytes, MPI_BYTE, partner, tag, comm, MPI_STATUS_IGNORE); }

/* Returns on both ranks of a pair at about the same moment. */
static void meet(void) {
    MPI_Sendrecv(out, 0, MPI_BYTE, partner, SIGNAL, in, 0, MPI_BYTE, partner, SIGNAL, comm, MPI_STATUS_IGNORE);
}

/* Each of these does one round and gives this rank's time for it. */

static double one_way(int bytes) {
    double pause;
    meet();
    if (!leads) {
        receive(bytes, DATA);
        pause = compute() + clock_cost;
        MPI_Send(in, bytes, MPI_BYTE, partner, DATA, comm);
        /* Only when asked, so that this does not cross the message that is being timed. */
        receive(0, SIGNAL);
        MPI_Send(&pause, 1, MPI_DOUBLE, partner, SIGNAL, comm);
        return 0;
    }
    compute();
    double start = now();
    send_to(bytes, DATA);
    receive(bytes, DATA);
    double time = since(start);
    send_to(0, SIGNAL);
    MPI_Recv(&pause, 1, MPI_DOUBLE, partner, SIGNAL, comm, MPI_STATUS_IGNORE);
    return (time - pause) / 2;
}

static double send_overhead(int bytes) {
    MPI_Request request;
    if (!leads) {
        MPI_Irecv(in, bytes, MPI_BYTE, partner, DATA, comm, &request);
        send_to(0, SIGNAL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return 0;
    }
    receive(0, SIGNAL);
    compute();
    double start = now();
    MPI_Isend(out, bytes, MPI_BYTE, partner, DATA, comm, &request);
    double time = since(start);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return time;
}

/* How long a message of this size is sure to need. */
static double flight;

static double receive_overhead(int bytes) {
    if (!leads) {
        receive(0, SIGNAL);
        send_to(bytes, DATA);
        return 0;
    }
    send_to(0, SIGNAL);
    spin(flight);
    double start = now();
    receive(bytes, DATA);
    return since(start);
}

static double gap(int bytes) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    meet();
    double start = now();
    for (int i = 0; i < WINDOW; i++) {
        if (leads) MPI_Irecv(in + (size_t)i * bytes, bytes, MPI_BYTE, partner, DATA, comm, &requests[i]);
        else MPI_Isend(out, bytes, MPI_BYTE, partner, DATA, comm, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, statuses);
    return since(start) / WINDOW;
}

static double exchange(int bytes) {
    MPI_Request request;
    double start = now();
    MPI_Irecv(in, bytes, MPI_BYTE, partner, DATA, comm, &request);
    send_to(bytes, DATA);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return since(start);
}

static double barrier(int bytes) {
    double start = now();
    (void)bytes;
    MPI_Barrier(comm);
    return since(start);
}

/* Roots take turns, so that one round cannot run ahead into the next. */
static int next_root(void) {
    static int turn;
    turn = (turn + 1) % 2;
    return turn * (size - 1);
}

static double broadcast(int bytes) {
    double start = now();
    MPI_Bcast(out, bytes, MPI_BYTE, next_root(), comm);
    return since(start);
}

static double reduce(int bytes) {
    double start = now();
    MPI_Reduce(out, in, bytes / (int)sizeof(int), MPI_INT, MPI_MAX, next_root(), comm);
    return since(start);
}

static double allreduce(int bytes) {
    double start = now();
    MPI_Allreduce(out, in, bytes / (int)sizeof(int), MPI_INT, MPI_MAX, comm);
    return since(start);
}

static double alltoall(int bytes) {
    double start = now();
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm);
    return since(start);
}

/* Who takes part: the first pair alone, every pair at once, or all the ranks together. */
enum Cast { ONE_PAIR, ALL_PAIRS, ALL_RANKS };

static const struct Quantity {
    const char *name;
    double (*round)(int bytes);
    enum Cast cast;
} QUANTITIES[] = {
    {"one-way", one_way, ONE_PAIR},    {"send", send_overhead, ONE_PAIR},   {"receive", receive_overhead, ONE_PAIR},
    {"gap", gap, ONE_PAIR},            {"exchange", exchange, ALL_PAIRS},   {"barrier", barrier, ALL_RANKS},
    {"broadcast", broadcast, ALL_RANKS}, {"reduce", reduce, ALL_RANKS},     {"allreduce", allreduce, ALL_RANKS},
    {"alltoall", alltoall, ALL_RANKS},
};
enum { QUANTITY_COUNT = sizeof QUANTITIES / sizeof *QUANTITIES };

static int in_first_pair(void) { return partner >= 0 && (rank == 0 || partner == 0); }

static int by_value(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The mean without the stalls, by the rule of `predict`, which takes those from the trace. */
static double usual(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, by_value);
    double limit = 4 * times[(count - 1) / 2] + 20000, sum = times[0];
    int kept = 1;
    while (kept < count && times[kept] <= limit) sum += times[kept++];
    return sum / kept;
}

/* The usual time of a round. Rounds come in pairs, since roots take turns. */
static double pairs_of_rounds(const struct Quantity *quantity, int bytes, int pairs) {
    static double times[MOST_PAIRS];
    int active = quantity->cast == ALL_RANKS || (quantity->cast == ALL_PAIRS ? partner >= 0 : in_first_pair());
    if (!active) return 0;
    for (int pair = 0; pair < pairs; pair++) {
        times[pair] = 0;
        for (int round = 0; round < 2; round++) {
            compute();
            use_buffers(bytes);
            times[pair] += quantity->round(bytes);
        }
    }
    return usual(times, pairs) / 2;
}

/* The usual time of a round on rank 0, over as many rounds as fit in the time allowed. */
static double measure(const struct Quantity *quantity, int bytes, double allowed) {
    pairs_of_rounds(quantity, bytes, 1);
    double start = now(), trial = pairs_of_rounds(quantity, bytes, 1);
    double fitting = allowed / (now() - start + 1);
    int pairs = (int)(fitting < MOST_PAIRS ? fitting : MOST_PAIRS);
    MPI_Bcast(&pairs, 1, MPI_INT, 0, comm);
    return pairs > 0 ? pairs_of_rounds(quantity, bytes, pairs) : trial;
}

/* Whether rank 0 finds that a moment has passed. */
static int is_past(double deadline) {
    int past = now() > deadline;
    MPI_Bcast(&past, 1, MPI_INT, 0, comm);
    return past;
}

/* Whether a send of this size can end while its receiver is in MPI but has posted no receive. */
static int is_eager(int bytes) {
    int done = 0;
    MPI_Request request;
    if (leads) {
        MPI_Isend(out, bytes, MPI_BYTE, partner, DATA, comm, &request);
        for (int trip = 0; trip < 8 && !done; trip++) {
            send_to(1, SIGNAL);
            receive(1, SIGNAL);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        send_to(0, SIGNAL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        for (int more = 1; more;) {
            MPI_Status status;
            MPI_Recv(in, 1, MPI_BYTE, partner, SIGNAL, comm, &status);
            MPI_Get_count(&status, MPI_BYTE, &more);
            if (more) send_to(1, SIGNAL);
        }
        receive(bytes, DATA);
    }
    return done;
}

static int eager_limit(void) {
    int eager = 0, waiting = LARGEST + 1;
    while (waiting - eager > 1) {
        int bytes = eager + (waiting - eager) / 2, done = in_first_pair() && is_eager(bytes);
        MPI_Bcast(&done, 1, MPI_INT, 0, comm);
        *(done ? &eager : &waiting) = bytes;
    }
    return eager;
}

/* Measures the link between the two halves of a communicator. */
static void measure_link(const char *link, MPI_Comm among, double seconds) {
    comm = among;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    leads = rank < size / 2;
    partner = leads ? rank + size / 2 : rank < size / 2 * 2 ? rank - size / 2 : -1;

    int sizes[MAX_SIZES], count = 0, limit = eager_limit();
    /* All the sizes take about a second even with the fewest rounds. */
    int brief = seconds < 1;
    for (int bytes = 8; bytes <= LARGEST; bytes *= brief ? 16 : bytes < 128 ? 4 : 2) {
        sizes[count++] = bytes;
        if (!brief && bytes >= 256 && bytes <= 1 << 16) sizes[count++] = bytes + bytes / 2;
    }
    if (limit >= 8 && limit < LARGEST - 8) {
        sizes[count++] = limit;
        sizes[count++] = limit + 8;
    }
    if (rank == 0) printf("calibrate %s ranks 0 %d\ncalibrate %s eager 0 %d\n", link, size, link, limit);

    /* Several sweeps, so that a moment of noise spoils only one measurement of a size. */
    double allowed = seconds * 1e9 / (SWEEPS * count * QUANTITY_COUNT), deadline = now() + 2 * seconds * 1e9;
    for (int sweep = 0; sweep < FEWEST_SWEEPS || (sweep < SWEEPS && !is_past(deadline)); sweep++)
        for (int s = 0; s < count; s++)
            for (const struct Quantity *quantity = QUANTITIES; quantity < QUANTITIES + QUANTITY_COUNT; quantity++) {
                if (quantity->round == barrier && s > 0) continue;
                if (quantity->round == alltoall && (double)sizes[s] * size > (double)LARGEST * WINDOW) continue;
                double time = measure(quantity, sizes[s], allowed);
                if (quantity->round == one_way) flight = 3 * time;
                if (rank == 0) printf("calibrate %s %s %d %.1f\n", link, quantity->name, sizes[s], time);
            }
    fflush(stdout);
}

/* Ranks that have no part in a measurement sleep, so as not to disturb it. */
static void wait_for_all(void) {
    MPI_Request request;
    int done = 0;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done) nanosleep(&(struct timespec){0, 1000000}, NULL);
}

int main(int argc, char **argv) {
    int world_rank, node_rank, node_size, node, nodes, first_size, fewest, length;
    MPI_Comm on_node, first_ranks, pair_of_nodes;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Init(&argc, &argv);
    double seconds = argc > 1 ? atof(argv[1]) : 1;
    out = calloc(WINDOW, LARGEST);
    in = calloc(WINDOW, LARGEST);
    if (!out || !in) MPI_Abort(MPI_COMM_WORLD, 1);
    clock_cost = 1e9;
    for (int i = 0; i < 1000; i++) {
        double start = now(), cost = now() - start;
        if (cost < clock_cost) clock_cost = cost;
    }

    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &on_node);
    MPI_Comm_rank(on_node, &node_rank);
    MPI_Comm_size(on_node, &node_size);
    MPI_Comm_split(MPI_COMM_WORLD, node_rank == 0, 0, &first_ranks);
    MPI_Comm_rank(first_ranks, &node);
    MPI_Comm_size(first_ranks, &nodes);
    MPI_Bcast(&node, 1, MPI_INT, 0, on_node);
    MPI_Bcast(&nodes, 1, MPI_INT, 0, on_node);
    first_size = node < 2 ? node_size : 1 << 30;
    MPI_Allreduce(&first_size, &fewest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    /* Equally many ranks of the first two nodes, one node in each half. */
    MPI_Comm_split(MPI_COMM_WORLD, node < 2 && node_rank < fewest ? 0 : MPI_UNDEFINED, node, &pair_of_nodes);

    MPI_Get_library_version(version, &length);
    if (world_rank == 0) printf("calibrate mpi %.*s\n", (int)strcspn(version, ",\n"), version);
    if (node == 0 && node_size > 1) measure_link("within", on_node, seconds);
    wait_for_all();
    if (nodes > 1 && pair_of_nodes != MPI_COMM_NULL) measure_link("between", pair_of_nodes, seconds);
    wait_for_all();
    if (world_rank == 0) printf("calibrate end\n");
    MPI_Finalize();
    return 0;
}
