/* Macros that hold parts of statements, directives inside statements, and pragmas. */
#include <math.h>

#include "show.h"

#define SWAP(a, b) { __typeof__(a) t = a; a = b; b = t; }
#define BOTH(a, b) a++; b++
#define SAFELY(statement) do { statement; } while (0)
#define UNTIL(condition) for (; !(condition);)
#define STEPPING(i) for (;; i++)
#define BEGIN_IF(condition) if (condition) { opened++;
#define END_IF closed++; }
#define SET(a, b) a = b
#define ALIAS SET
#define BAIL_OUT(condition) ({ if (condition) return; })
#define DECLARE(name) int name = 4; noise++
#define NOTHING(x)
#define DIVIDED(a, b) ((a) / (b))
#define PARALLEL _Pragma("omp parallel for reduction(+ : total)")
#define CHECK(call) do { if ((call) != MPI_SUCCESS) { fputs(#call, stderr); MPI_Abort(WORLD, 1); } } while (0)

static double noise;

static void swap_rows(int a[], int b[]) {
    SWAP(a, b)
    a[0] = 50;
}

static void bail(int x) {
    BAIL_OUT(x > 0);
    show(500);
}

static void hazards(void) {
    int a = 1, b = 2, opened = 0, closed = 0, i = 0, left[1] = {0}, right[1] = {0}, total = 0, threads = 1;
    double x = 0, y = 1;
    SWAP(a, b)
    SWAP(x, y) /* gone */
    if (rank) BOTH(noise, a);
    BOTH(x, y); /* gone */
    SAFELY(b += 5);
    SAFELY(noise += sin(x)); /* gone */
    if (a > 100) SAFELY(noise++); else b++;
    show(a * 10 + b);
    UNTIL(i > 4) i += 2;
    STEPPING(i) if (i > 10) break;
    BEGIN_IF(i > 0)
    noise += 2; /* gone */
    END_IF
    show(i + closed);
    ALIAS(a, 9);ALIAS(noise, 3);{ noise++; }SET(b, a + 1);
    DECLARE(fresh);
    NOTHING(a = 0);
    show(b + fresh);
    swap_rows(left, right);
    show(right[0]);
    bail(rank);
    int divisor = 0;
    divisor = size;
    noise = DIVIDED(a++, divisor);
    show(a);
    for (i = 0; i < 9; i++) { /* gone */
#define LATER 31
#ifdef NEVER
        don't
#else
        noise += i; /* gone */
#endif
    }
    show(LATER);
#if defined __GNUC__ && __GNUC__ > 4 && !defined __clang__
    a = 60;
#else
    b = 61;
#endif
    show(a + b);
    threads = 2;
#pragma omp parallel for num_threads(threads) reduction(+ : total)
    for (i = 0; i < 10; i++) total += i;
#pragma omp parallel for \
    reduction(+ : noise)
    for (i = 0; i < 10; i++) noise += i; /* gone */
    PARALLEL
    for (i = 0; i < 10; i++) total += 2;
#pragma GCC unroll 2
    for (i = 0; i < 10; i++) noise += i; /* gone */
    CHECK(MPI_Barrier(WORLD));
    show(total);
}
