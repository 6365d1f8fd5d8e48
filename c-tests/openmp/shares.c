/* Two threads idle in the way that the argument names. Work is sleep, and the program prints the nanoseconds that
 * all threads have worked within regions. */
#include <omp.h>

#include "case.h"

static double worked;

static void work(int ms) {
    double start = omp_get_wtime();
    usleep(1000 * ms);
#pragma omp atomic
    worked += omp_get_wtime() - start;
}

static void serial(void) {
    for (int step = 0; step < 4; step++) {
        usleep(60000);
#pragma omp parallel num_threads(2) /* @after_serial */
        work(2);
        MPI_Barrier(WORLD);
    }
}

static void uneven(void) {
#pragma omp parallel num_threads(2) /* @uneven */
    work(omp_get_thread_num() == 0 ? 40 : 2);
}

static void imbalance(void) {
    for (int step = 0; step < 3; step++) uneven();
    uneven();
}

static void barriers(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) work(60);
#pragma omp barrier
#pragma omp for schedule(dynamic)
        for (int at = 0; at < 1; at++) work(60);
#pragma omp critical
        work(60);
    }
}

static void locks(void) {
    omp_lock_t lock;
    omp_nest_lock_t nested;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(&lock);
        work(60);
        omp_unset_lock(&lock);
#pragma omp barrier
        omp_set_nest_lock(&nested);
        omp_set_nest_lock(&nested);
        work(60);
        omp_unset_nest_lock(&nested);
        omp_unset_nest_lock(&nested);
    }
}

static void write_file(const char *name) {
    FILE *file = fopen(name, "w");
    for (int at = 0; at < 20000; at++) {
        fputc('x', file);
        fflush(file); /* @flush */
    }
    fclose(file);
}

static void files(void) {
    write_file("serial");
#pragma omp parallel num_threads(2)
    write_file(omp_get_thread_num() == 0 ? "opener" : "worker");
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task
        work(80);
#pragma omp taskwait
        for (int at = 0; at < 4; at++) {
#pragma omp task
            work(30);
        }
    }
}

static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
#pragma omp parallel num_threads(2)
        work(omp_get_thread_num() == 1 ? 100 : 20);
    }
}

/* Rank 0 waits in MPI within a region. */
static void funneled(void) {
    if (rank == 1) usleep(300000);
#pragma omp parallel num_threads(2)
    {
        work(10);
#pragma omp master
        MPI_Barrier(WORLD); /* @funneled */
#pragma omp barrier
    }
}

static void crash(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) *(volatile int *)(long)rank = 1; /* @crash */
}

int main(int argc, char **argv) {
    begin_threaded();
#define CASE(name) if (!strcmp(argv[argc - 1], #name)) name();
    CASE(serial) CASE(imbalance) CASE(barriers) CASE(locks) CASE(files) CASE(tasks) CASE(nested) CASE(funneled) CASE(crash)
    if (rank == 0) printf("%.0f\n", worked * 1e9);
    return MPI_Finalize();
}
