/* Solves Poisson's equation on the unit square by conjugate gradients, on a two-dimensional grid of ranks.
 * The exact solution is u = x (1 - x) y (1 - y), which the five-point stencil reproduces without error.
 *
 * usage: poisson [POINTS PER SIDE] */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* This rank's block, stored by rows with a halo of one point all round. */
static int rows, columns, first_row, first_column;
static int north, south, west, east;
static MPI_Comm grid;
static MPI_Datatype column;

#define AT(i, j) ((i) * (columns + 2) + (j))
#define EACH_POINT for (int i = 1; i <= rows; i++) for (int j = 1; j <= columns; j++)

static void decompose(int points) {
    int ranks, rank, shape[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 0, &grid);
    MPI_Comm_set_name(grid, "grid");
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 2, place);
    MPI_Cart_shift(grid, 0, 1, &north, &south);
    MPI_Cart_shift(grid, 1, 1, &west, &east);
    first_row = points * place[0] / shape[0];
    rows = points * (place[0] + 1) / shape[0] - first_row;
    first_column = points * place[1] / shape[1];
    columns = points * (place[1] + 1) / shape[1] - first_column;
    MPI_Type_vector(rows, 1, columns + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
}

static void exchange_halo(double *v) {
    MPI_Request requests[8];
    MPI_Status statuses[8];
    MPI_Irecv(&v[AT(0, 1)], columns, MPI_DOUBLE, north, 0, grid, &requests[0]);
    MPI_Irecv(&v[AT(rows + 1, 1)], columns, MPI_DOUBLE, south, 1, grid, &requests[1]);
    MPI_Irecv(&v[AT(1, 0)], 1, column, west, 2, grid, &requests[2]);
    MPI_Irecv(&v[AT(1, columns + 1)], 1, column, east, 3, grid, &requests[3]);
    MPI_Isend(&v[AT(rows, 1)], columns, MPI_DOUBLE, south, 0, grid, &requests[4]);
    MPI_Isend(&v[AT(1, 1)], columns, MPI_DOUBLE, north, 1, grid, &requests[5]);
    MPI_Isend(&v[AT(1, columns)], 1, column, east, 2, grid, &requests[6]);
    MPI_Isend(&v[AT(1, 1)], 1, column, west, 3, grid, &requests[7]);
    MPI_Waitall(8, requests, statuses);
}

static void apply_stencil(double *v, double *result) {
    exchange_halo(v);
    EACH_POINT result[AT(i, j)] =
        4 * v[AT(i, j)] - v[AT(i - 1, j)] - v[AT(i + 1, j)] - v[AT(i, j - 1)] - v[AT(i, j + 1)];
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    EACH_POINT sum += a[AT(i, j)] * b[AT(i, j)];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, grid); /* @dot */
    return sum;
}

static double *new_vector(void) {
    double *v = calloc(AT(rows + 2, 0), sizeof *v);
    if (!v) MPI_Abort(MPI_COMM_WORLD, 1);
    return v;
}

/* Improves u, which starts at zero, until the residual r has all but vanished. Returns the steps taken. */
static int solve(double *u, double *r) {
    double *p = new_vector(), *q = new_vector();
    double residual = dot(r, r), goal = residual * 1e-20;
    int steps = 0;
    EACH_POINT p[AT(i, j)] = r[AT(i, j)];
    for (; residual > goal; steps++) {
        apply_stencil(p, q);
        double alpha = residual / dot(p, q), before = residual;
        EACH_POINT {
            u[AT(i, j)] += alpha * p[AT(i, j)];
            r[AT(i, j)] -= alpha * q[AT(i, j)];
        }
        residual = dot(r, r);
        EACH_POINT p[AT(i, j)] = r[AT(i, j)] + residual / before * p[AT(i, j)];
    }
    free(p);
    free(q);
    return steps;
}

static double bump(double x) { return x * (1 - x); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int points = argc > 1 ? atoi(argv[1]) : 480, rank;
    double h = 1.0 / (points + 1), error = 0, worst;
    decompose(points);

    double *u = new_vector(), *r = new_vector();
    EACH_POINT r[AT(i, j)] = 2 * h * h * (bump((first_row + i) * h) + bump((first_column + j) * h));
    int steps = solve(u, r);

    EACH_POINT error = fmax(error, fabs(u[AT(i, j)] - bump((first_row + i) * h) * bump((first_column + j) * h)));
    MPI_Reduce(&error, &worst, 1, MPI_DOUBLE, MPI_MAX, 0, grid);
    MPI_Comm_rank(grid, &rank);
    if (rank == 0) printf("%d steps on %d x %d points, largest error %.1e\n", steps, points, points, worst);

    free(u);
    free(r);
    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
    return MPI_Finalize();
}
