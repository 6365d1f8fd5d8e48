/* Uses plain files in many ways, and checks each result. The files' names say how. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "case.h"

static char block[1000];

static void posix(void) {
    int file = open("posix", O_CREAT | O_RDWR, 0640);
    for (int i = 0; i < 10; i++) EXPECT(write(file, block, 100 + i) == 100 + i); /* @posix */
    struct iovec parts[] = {{block, 20}, {block, 35}};
    EXPECT(writev(file, parts, 2) == 55 && pwrite(file, block, 900, 1100) == 900 && fsync(file) == 0);
    EXPECT(pread(file, block, 1000, 1500) == 500 && close(file) == 0);

    /* The same descriptor, for something that is no file. */
    int ends[2];
    EXPECT(pipe(ends) == 0 && ends[0] == file && write(ends[1], block, 9) == 9 && read(ends[0], block, 9) == 9);
    EXPECT(close(ends[0]) == 0 && close(ends[1]) == 0);
}

/* More arguments of both kinds than fit into registers. */
static void formatted(void) {
    FILE *file = fopen("formatted", "w+");
    const char *expected = "1 2 3 4 5 6 7 8 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5 9.5 end\n";
    EXPECT(fprintf(file, "%d %d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g %Lg %s\n", 1, 2, 3, 4, 5, 6, 7, 8, .5, 1.5,
                   2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5L, "end") == 60);
    rewind(file);
    char line[100];
    EXPECT(fgets(line, sizeof line, file) && strcmp(line, expected) == 0 && fgetc(file) == EOF);
    rewind(file);
    int n[8];
    EXPECT(fscanf(file, "%d %d %d %d %d %d %d %d", n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7) == 8);
    EXPECT(n[0] == 1 && n[7] == 8 && fclose(file) == 0);
}

static void errors(void) {
    int file = open("refused", O_CREAT | O_RDONLY, 0640);
    EXPECT(write(file, block, 5) == -1 && errno == EBADF);
    errno = EDOM;
    EXPECT(read(file, block, 5) == 0 && close(file) == 0 && errno == EDOM);
    EXPECT(!fopen("absent/file", "r") && errno == ENOENT && fflush(NULL) == 0);
    FILE *in_memory = fmemopen(block, sizeof block, "w");
    errno = EDOM;
    EXPECT(fprintf(in_memory, "%d", 12) == 2 && errno == EDOM && fclose(in_memory) == 0);
}

/* A signal may come while its thread is within malloc, so the handler's calls must not lead there. */
static __thread volatile int is_in_handler;
void *__libc_malloc(size_t);

void *malloc(size_t bytes) {
    EXPECT(!is_in_handler);
    return __libc_malloc(bytes);
}

static void in_handler(int number) {
    (void)number;
    is_in_handler = 1;
    int file = open("handler", O_CREAT | O_WRONLY, 0640);
    EXPECT(write(file, block, 11) == 11 && close(file) == 0);
    is_in_handler = 0;
}

static void *on_thread(void *name) {
    FILE *file = fopen(name, "w");
    EXPECT(fwrite(block, 10, 30, file) == 30 && fclose(file) == 0);
    return NULL;
}

int main(void) {
    int early = open("early", O_CREAT | O_WRONLY, 0640);
    begin_threaded();
    /* Without PIE, this sends the tracer's own calls through the program's table too. */
    ssize_t (*volatile put)(int, const void *, size_t, off_t) = pwrite64;
    EXPECT(put(early, block, 7, 0) == 7);
    posix();
    formatted();
    errors();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);

    FILE *many = fopen("many", "w");
    for (int i = 0; i < 200000; i++) fputc('x', many);
    fclose(many);

    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, "thread");
    pthread_join(thread, NULL);
    if (fork() == 0) _exit(on_thread("child") != NULL);
    wait(NULL);
    MPI_Pcontrol(0);
    on_thread("paused");
    MPI_Pcontrol(1);

    MPI_File shared;
    MPI_File_open(WORLD, "through_mpi", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &shared);
    MPI_File_write(shared, block, 400, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    MPI_Finalize();
    on_thread("late");
    return 0;
}
