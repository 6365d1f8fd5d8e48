/* Rank 0 of two has a second thread that calls MPI. The first argument names a thread level. With a second, `right`,
 * the program does what looks much the same and is legal. */
#include "case.h"
#include <pthread.h>

static MPI_Comm comm;

static void *barrier(void *unused) {
    MPI_Barrier(comm); /* @second */
    return unused;
}

static void *make_info(void *unused) {
    MPI_Info info;
    int is_main;
    MPI_Is_thread_main(&is_main);
    MPI_Info_create(&info);
    MPI_Info_free(&info);
    return unused;
}

int main(int argc, char **argv) {
    int wrong = argc < 3, level, wanted = MPI_THREAD_MULTIPLE;
    pthread_t thread;
    if (!strcmp(argv[1], "funneled")) wanted = MPI_THREAD_FUNNELED;
    if (!strcmp(argv[1], "serialized")) wanted = MPI_THREAD_SERIALIZED;
    MPI_Init_thread(NULL, NULL, wanted, &level);
    EXPECT(level == wanted);
    learn_place();
    comm = WORLD;
    if (level == MPI_THREAD_MULTIPLE && !wrong) MPI_Comm_dup(WORLD, &comm);
    int only_info = level == MPI_THREAD_FUNNELED && !wrong;
    int take_turns = level == MPI_THREAD_FUNNELED || (level == MPI_THREAD_SERIALIZED && !wrong);

    if (rank == 0) {
        pthread_create(&thread, NULL, only_info ? make_info : barrier, NULL);
        if (take_turns) pthread_join(thread, NULL);
        MPI_Barrier(WORLD);
        if (!take_turns) pthread_join(thread, NULL);
    } else {
        /* This keeps both threads of rank 0 in their barriers until the test has seen them there. */
        if (!take_turns) await_go("waiting");
        if (!only_info) MPI_Barrier(comm);
        MPI_Barrier(WORLD);
    }
    if (comm != WORLD) MPI_Comm_free(&comm);
    MPI_Finalize();
}
