/* Forks between parallel regions and within them, while another thread keeps passing through the hooks. Each child
 * passes through them too. The parent opens 40 regions. */
#include <omp.h>
#include <pthread.h>
#include <sys/wait.h>

#include "case.h"

static void *use_a_new_team(void *count) {
#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        ++*(int *)count;
    }
    return NULL;
}

static void run_child(int is_within_region) {
    int count = 0, status;
    pthread_t thread;
    pid_t child = fork();
    if (child == 0) {
        if (is_within_region) {
#pragma omp taskwait
        } else {
            /* GCC's runtime has no team left for the thread that has forked. */
            pthread_create(&thread, NULL, use_a_new_team, &count);
            pthread_join(thread, NULL);
        }
        _exit(count);
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == (is_within_region ? 0 : 2));
}

int main(void) {
    begin();
    for (int round = 0; round < 40; round++) {
        int is_done = 0;
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 0) {
#ifndef LLVM_RUNTIME
            /* LLVM's runtime starts afresh in a child, where this thread is then in no region. */
            if (round % 8 == 0) run_child(1);
#endif
            __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
        } else {
            while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) {
#pragma omp taskwait
                sched_yield();
            }
        }
        if (round % 8 == 1) run_child(0);
    }
    return MPI_Finalize();
}
