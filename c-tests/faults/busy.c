/* Sends itself messages whose tags and sizes seldom repeat, so that the trace grows quickly.
 *
 * usage: busy MESSAGES [pause | limit]
 *   pause: wait for the file `go` half-way.
 *   limit: lower the file-size limit to 20 kB after MPI_Init, and send from a new thread. */
#include "case.h"

#include <pthread.h>
#include <sys/resource.h>

static int messages, pauses;

static void *work(void *unused) {
    char data[64] = {0};
    for (int i = 0; i < messages; i++) {
        int tag = rand() % 30000;
        if (pauses && i == messages / 2) await_go("half-way");
        MPI_Sendrecv_replace(data, rand() % 64, MPI_CHAR, rank, tag, rank, tag, WORLD, MPI_STATUS_IGNORE);
    }
    return unused;
}

int main(int argc, char **argv) {
    const char *option = argc > 2 ? argv[2] : "";
    messages = atoi(argv[1]);
    pauses = !strcmp(option, "pause");
    begin_threaded();
    if (!strcmp(option, "limit")) {
        pthread_t thread;
        EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000}) == 0);
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    work(NULL);
    MPI_Finalize();
    puts("finished");
    return 0;
}
