/* usage: crashes right | crashes CASE
 * The last rank crashes as CASE says while the others wait for it. With `right` it runs each case without its fault. */
#include "case.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define OUT_OF_LINE __attribute__((noinline)) static

static volatile int wrong, sink;
static int *forbidden, allowed;

OUT_OF_LINE void store(void) { *(wrong ? forbidden : &allowed) = 1; } /* @store */

OUT_OF_LINE void past_a_file(void) {
    FILE *file = tmpfile();
    EXPECT(ftruncate(fileno(file), !wrong) == 0);
    volatile char *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, fileno(file), 0);
    sink = *mapped; /* @past_a_file */
}

OUT_OF_LINE void divide(void) { sink = size / !wrong + sink / (1 - wrong); } /* @divide */

OUT_OF_LINE void trap(void) { if (wrong) __builtin_trap(); } /* @trap */

OUT_OF_LINE void assertion(void) { assert(!wrong); } /* @assertion */

OUT_OF_LINE void descend(int depth) { volatile char room[256] = {0}; if (wrong || depth < 100) descend(depth + 1); sink = room[0]; } /* @recursion */
OUT_OF_LINE void recursion(void) { descend(0); }

OUT_OF_LINE void wild_call(void) {
    void (*volatile function)(void) = wrong ? NULL : store;
    function(); /* @wild_call */
}

OUT_OF_LINE void inside_mpi(void) {
    int *buffer = wrong ? forbidden : &allowed;
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, buffer, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); /* @inside_mpi */
}

static int forget(MPI_Comm comm, int key, void *value, void *state) { store(); return MPI_SUCCESS; }
OUT_OF_LINE void in_a_callback(void) {
    int key;
    MPI_Comm copy;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_set_attr(copy, key, NULL);
    MPI_Comm_free(&copy);
    MPI_Comm_free_keyval(&key);
}

static void *work(void *unused) { store(); return NULL; }
OUT_OF_LINE void in_a_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static struct sigaction before;
static void pass_on(int signal) { sigaction(signal, &before, NULL), raise(signal); }
OUT_OF_LINE void passed_on(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_NODEFER}, &before);
    store();
    sigaction(SIGSEGV, &before, NULL);
}

/* Uses faults in its normal work, as Java and Julia do. */
static void allow(int signal) { mprotect(forbidden, 1, PROT_READ | PROT_WRITE); }
static void survive_a_fault(void) {
    signal(SIGSEGV, allow);
    *(volatile int *)forbidden = 1;
}

int main(int argc, char **argv) {
#define CASE(name) if (rank == size - 1 && (!wrong || !strcmp(argv[1], #name))) name();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    wrong = strcmp(argv[1], "right") != 0;
    begin_threaded();
    MPI_Barrier(WORLD);
    CASE(store) CASE(past_a_file) CASE(divide) CASE(trap) CASE(assertion) CASE(recursion) CASE(wild_call)
    CASE(inside_mpi) CASE(in_a_callback) CASE(in_a_thread) CASE(passed_on) CASE(survive_a_fault)
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
