/* Work of many shapes, most of which grows with the square of the argument. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double row(int n) {
    double sum = 0;
    for (int i = 0; i != n * n; i += 2) sum += sin(i); /* @helper */
    return sum;
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]), left = n * n;
    double sum = 0;
    MPI_Init(&argc, &argv);
    char *from = calloc(n, n), *to = malloc(n * n);
    for (int i = 0; i < n; i++) { /* @square */
        for (int j = 0; j < n; j++) sum += sin(i + j);
    };
    for (int i = 0; i < n; i++) /* @triangle */
        for (int j = 0; j <= i; j++) sum += sin(i * j);
    while (left > 0) { /* @down */
        sum += sin(left);
        left--;
    }
    memcpy(to, from, n * n); /* @copy */
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) /* @threads */
        for (int j = 0; j < n; j++) sum += sin(i - j);
    double first = row(n);
    switch (argc) {
    case 2: sum += first + row(n); break;
    default: sum = row(1);
    }
    for (double x = 1; x < 1e4 + sin(sum); x += 0.5) sum += cos(x); /* @unreadable */
    printf("%g %d\n", sum, to[n]);
    return MPI_Finalize();
}
