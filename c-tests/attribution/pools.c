/* Threads that never call MPI each touch 1,000 pages: one that is older than MPI, one that outlives it, and ten that
 * compute for 20 ms and end, some of them through pthread_exit. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "case.h"
#include "work.h"

static sem_t go, done;

static void touch_pages(void) {
    size_t page = getpagesize(), bytes = 1000 * page;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page) pages[at] = 1;
}

static void *long_lived(void *unused) {
    while (sem_wait(&go) != 0) {}
    touch_pages();
    sem_post(&done);
    for (;;) pause();
    return unused;
}

OUT_OF_LINE void compute(void) { WORK(20); }

static void *short_lived(void *number) {
    touch_pages();
    compute();
    if ((long)number % 2) pthread_exit(number);
    return number;
}

int main(void) {
    pthread_t thread;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, long_lived, NULL);
    begin();
    pthread_create(&thread, NULL, long_lived, NULL);
    for (int at = 0; at < 2; at++) sem_post(&go);
    for (long number = 0; number < 10; number++) {
        void *result;
        EXPECT(pthread_create(&thread, NULL, short_lived, (void *)number) == 0);
        EXPECT(pthread_join(thread, &result) == 0 && result == (void *)number);
    }
    for (int at = 0; at < 2; at++)
        while (sem_wait(&done) != 0) {}
    return MPI_Finalize();
}
