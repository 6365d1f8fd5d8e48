/* Loops in each of the ways that C has to write them. All passes grow with the square of the argument, but for those
 * of the loops that double or halve. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double sum;

static void count_down(long n) {
    while (n--) sum += sin(n); /* @post */
}

static void at_least_once(long n) {
    do { /* @do */
        sum += sin(n);
    } while (--n);
}

static void fill(float *p, const float *end) {
    while (p != end) *p++ = sin(sum++); /* @range */
}

static double square(int n) {
    double own = 0;
    for (long i = 0, all = (long)n * n; all > i + 3; i += 4) own += sin(i); /* @argument */
    return own;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int n = atoi(argv[1]);
    long all = (long)n * n;
    float *a = malloc(all * sizeof *a);
    count_down(all);
    at_least_once(all);
    fill(a, a + all);
    sum += square(atoi(argv[1]));
    for (float *p = a; p < a + all; p++) *p += sin(*p); /* @pointer */
    for (float *p = a + all - 1; p > a; p -= 2) *p += sin(*p); /* @backwards */
    for (double t = 0; t < n; t += 1.0 / n) sum += sin(t); /* @time */
    for (unsigned i = 0; (long)i < all / 4; i++) { /* @nested */
        int j = 0, k = n / 20;
        while (j < argc) sum += sin(j++ + k);
    }
    for (long i = 0; i < 9000; i++) /* @doubling */
        for (long length = 1; length < all; length <<= 1) sum += sin(length + i);
    for (long i = 0; i < 9000; i++) { /* @halving */
        long left = all;
        while (left > 1) {
            sum += sin(left + i);
            left = left / 2;
        }
    }
    for (long i = 0; i < all / 8; i++) /* @short_rows */
        for (int j = 0; j < i % 8; j++) sum += sin(i + j);
    printf("%g %g\n", sum, a[n]);
    return MPI_Finalize();
}
