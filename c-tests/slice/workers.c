/* A master deals out rows of the Mandelbrot set in turn, and writes the picture. Argument: its width. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { TASK = 1, RESULT };

static int escape_time(double a, double b) {
    double x = 0, y = 0;
    for (int n = 0; n < 2000; n++) {
        double next = x * x - y * y + a;
        y = 2 * x * y + b, x = next;
        if (x * x + y * y > 4) return n;
    }
    return 0;
}

static void master(int workers, int width, int *row) {
    const int stop = -1;
    FILE *picture = fopen("picture.pgm", "w");
    if (!picture) {
        perror("picture.pgm");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    fprintf(picture, "P2 %d %d 255\n", width, width);
    for (int y = 0; y < width + workers; y++) {
        int worker = 1 + y % workers;
        if (y >= workers) {
            MPI_Recv(row, width, MPI_INT, worker, RESULT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int x = 0; x < width; x++) fprintf(picture, "%d\n", row[x] % 256);
        }
        MPI_Send(y < width ? &y : &stop, 1, MPI_INT, worker, TASK, MPI_COMM_WORLD);
    }
    fclose(picture);
}

static void worker(int width, int *row) {
    for (;;) {
        int y;
        MPI_Recv(&y, 1, MPI_INT, 0, TASK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (y < 0) break;
        for (int x = 0; x < width; x++) row[x] = escape_time(3.0 * x / width - 2, 3.0 * y / width - 1.5);
        MPI_Send(row, width, MPI_INT, 0, RESULT, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int width = atoi(argv[1]), *row = malloc(width * sizeof *row);
    if (rank == 0) master(size - 1, width, row);
    else worker(width, row);
    free(row);
    MPI_Finalize();
    return 0;
}
