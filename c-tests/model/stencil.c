/* Nonlinear diffusion on a square, in slabs of rows. Arguments: the side, steps. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct slab {
    int rows, columns, up, down;
    double *now, *next;
};

static void relax(struct slab *s) {
    for (int i = 1; i <= s->rows; i++)
        for (int j = 1; j < s->columns - 1; j++) { /* @cell */
            const double *cell = s->now + i * s->columns + j;
            double around = cell[-1] + cell[1] + cell[-s->columns] + cell[s->columns];
            s->next[i * s->columns + j] = *cell + (around - 4 * *cell) / (4 + sqrt(1 + *cell * *cell));
        }
    double *old = s->now;
    s->now = s->next, s->next = old;
}

static void exchange(struct slab *s) {
    int n = s->columns;
    MPI_Sendrecv(s->now + n, n, MPI_DOUBLE, s->up, 0, s->now + (s->rows + 1) * n, n, MPI_DOUBLE, s->down, 0, /* @up */
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(s->now + s->rows * n, n, MPI_DOUBLE, s->down, 1, s->now, n, MPI_DOUBLE, s->up, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size, side = atoi(argv[1]), steps = atoi(argv[2]);
    struct slab s;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (side % size) MPI_Abort(MPI_COMM_WORLD, 9);
    s.columns = side, s.rows = side / size;
    s.up = rank > 0 ? rank - 1 : MPI_PROC_NULL, s.down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    s.now = calloc((s.rows + 2) * s.columns, sizeof(double));
    s.next = calloc((s.rows + 2) * s.columns, sizeof(double));
    for (int i = 0; i < (s.rows + 2) * s.columns; i++) s.now[i] = s.next[i] = 1 + i % 17 / 17.0;
    for (int step = 0; step < steps; step++) {
        exchange(&s);
        relax(&s);
    }
    if (rank == 0) printf("%f\n", s.now[s.columns + 1]); /* @print */
    return MPI_Finalize();
}
