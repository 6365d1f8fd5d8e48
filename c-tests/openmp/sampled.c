/* A worker computes for 100 ms and touches 2,000 pages within a region, and spins for as long as its runtime lets it.
 * A task and a thread of the program's own compute as long. */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "../../include/mpitrace.h"
#include "../attribution/work.h"
#include "case.h"

static sem_t done;

OUT_OF_LINE void serial_part(void) { WORK(100); }
OUT_OF_LINE void in_task(void) { WORK(100); }

OUT_OF_LINE void workers_share(void) {
    size_t page = getpagesize(), bytes = 2000 * page;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page) pages[at] = 1;
    WORK(100);
}

OUT_OF_LINE void step(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        workers_share();
#pragma omp task
        in_task();
    }
}

OUT_OF_LINE void *in_pool(void *unused) {
    WORK(100);
    sem_post(&done);
    pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    begin();
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, in_pool, NULL);
    mpitrace_begin("solve");
    step();
    mpitrace_end("solve");
    serial_part();
    while (sem_wait(&done) != 0) {}
    return MPI_Finalize();
}
