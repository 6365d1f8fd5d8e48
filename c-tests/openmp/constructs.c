/* Runs every construct whose runtime functions have hooks, and prints results that do not depend on the threads' order:
 * before MPI starts, while it runs, from two more threads at once, and after it has ended. */
#include <errno.h>
#include <omp.h>
#include <pthread.h>

#include "case.h"

#define PRAGMA(text) _Pragma(#text)

/* LLVM passes each shared variable as an argument, so these go beyond the registers by odd and even numbers. */
#define SHARING(...)                                   \
    PRAGMA(omp parallel num_threads(3))                \
    {                                                  \
        long *all[] = {__VA_ARGS__};                   \
        for (size_t at = 0; at < sizeof all / sizeof *all; at++) __atomic_fetch_add(all[at], at + 1, __ATOMIC_RELAXED); \
    }

static long arguments(void) {
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10;
    SHARING(&a) SHARING(&a, &b, &c) SHARING(&a, &b, &c, &d) SHARING(&a, &b, &c, &d, &e) SHARING(&a, &b, &c, &d, &e, &f)
    SHARING(&a, &b, &c, &d, &e, &f, &g) SHARING(&a, &b, &c, &d, &e, &f, &g, &h) SHARING(&a, &b, &c, &d, &e, &f, &g, &h, &i, &j)
    double by_value = 2.5;
#pragma omp parallel firstprivate(by_value)
    EXPECT(by_value == 2.5);
    return a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h + 19 * i + 23 * j;
}

#define LOOP(...)                          \
    PRAGMA(omp parallel for __VA_ARGS__)   \
    for (long at = 3; at < 100; at += 2) cells[at] += at;

static long loops(void) {
    long cells[100] = {0}, sum = 0, digits = 0;
    LOOP(schedule(static, 3)) LOOP(schedule(dynamic, 5)) LOOP(schedule(guided)) LOOP(schedule(runtime))
    LOOP(schedule(monotonic : dynamic)) LOOP(schedule(monotonic : guided, 2)) LOOP(schedule(monotonic : runtime))
    LOOP(schedule(nonmonotonic : runtime)) LOOP(num_threads(1)) LOOP(if (sum) num_threads(1))
#pragma omp parallel
    {
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int at = 0; at < 100; at++) sum += cells[at];
#pragma omp for ordered schedule(dynamic)
        for (int at = 1; at < 10; at++) {
#pragma omp ordered
            digits = 10 * digits + at;
        }
    }
    return sum + digits;
}

static long synchronising(void) {
    long sum = 0, named = 0, parts[2];
#pragma omp parallel sections
    {
        parts[0] = 5;
#pragma omp section
        parts[1] = 7;
    }
#pragma omp parallel
    {
        long copied;
#pragma omp single copyprivate(copied)
        copied = parts[0] * parts[1];
        for (int round = 0; round < 100; round++) {
#pragma omp critical
            sum += copied;
#pragma omp critical(other)
            named++;
        }
#pragma omp barrier
#pragma omp sections
        {
            sum++;
#pragma omp section
            named++;
        }
    }
    return 1000 * sum + named;
}

static long fibonacci(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 5)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static long tasks(void) {
    long result = 0, chain = 1, sum = 0, reduced = 0;
#pragma omp parallel
#pragma omp single
    {
        result = fibonacci(9);
#pragma omp taskgroup
        for (int at = 1; at < 6; at++) {
#pragma omp task depend(inout : chain) firstprivate(at) priority(1) untied
            chain = 10 * chain + at;
        }
#pragma omp taskloop grainsize(7) reduction(+ : sum)
        for (int at = 0; at < 100; at++) sum += at;
#pragma omp taskloop num_tasks(4) shared(sum)
        for (unsigned long long at = 0; at < (unsigned long long)chain; at += 999) __atomic_fetch_add(&sum, 1, __ATOMIC_RELAXED);
    }
#pragma omp parallel reduction(task, + : reduced)
#pragma omp task in_reduction(+ : reduced)
    reduced += 3;
    return result + chain + sum + reduced + fibonacci(5);
}

static long nested(int depth) {
    long leaves = 0;
    if (depth == 0) return omp_get_active_level();
#pragma omp parallel num_threads(2) reduction(+ : leaves)
    leaves += nested(depth - 1);
    return leaves;
}

static long cancelled(void) {
    long before = 0, after = 0;
#pragma omp parallel
    {
#pragma omp master
        {
            before++;
        }
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
#pragma omp barrier
        __atomic_fetch_add(&after, 1, __ATOMIC_RELAXED);
    }
    return 10 * before + after;
}

/* With no task to wait for, the runtime itself leaves errno alone. */
static long keeps_errno(void) {
    long kept = 0;
#pragma omp parallel num_threads(2)
    {
        errno = EDOM;
#pragma omp taskwait
        __atomic_fetch_add(&kept, errno == EDOM, __ATOMIC_RELAXED);
    }
    return kept;
}

static void *run_all(void *name) {
    omp_set_num_threads(3);
    omp_set_max_active_levels(2);
    long results[] = {arguments(), loops(), synchronising(), tasks(), nested(3), cancelled(), keeps_errno()};
    printf("%s: %ld %ld %ld %ld %ld %ld %ld\n", (char *)name, results[0], results[1], results[2], results[3], results[4], results[5],
           results[6]);
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    run_all("before");
    begin();
    run_all("during");
    for (int at = 0; at < 2; at++) pthread_create(&threads[at], NULL, run_all, "thread");
    for (int at = 0; at < 2; at++) pthread_join(threads[at], NULL);
    MPI_Finalize();
    run_all("after");
    return 0;
}
