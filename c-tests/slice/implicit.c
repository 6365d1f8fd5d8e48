/* Time steps, each of which solves to a residual in another number of sweeps. Arguments: steps, most sweeps. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>

enum { POINTS = 50 };
static double u[POINTS];

static double residual(double load) {
    double largest = 0;
    for (int i = 0; i < POINTS; i++) {
        double next = (u[i] + load + sin(i)) / 2;
        largest = fmax(largest, fabs(next - u[i]));
        u[i] = next;
    }
    MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return largest;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int steps = atoi(argv[1]), most = atoi(argv[2]);
    for (int step = 0; step < steps; step++) {
        double left = 1;
        for (int sweep = 0; sweep < most && left > 1e-6; sweep++) /* @solver */
            left = residual(pow(10, step));
        MPI_Bcast(u, 1 + step, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
