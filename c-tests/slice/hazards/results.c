/* Writes results in each of the usual ways. None of them steers the communication. */
#include <fcntl.h>
#include <unistd.h>

#include "show.h"

#define CHECK(call) do { if ((call) != MPI_SUCCESS) MPI_Abort(WORLD, 1); } while (0)

static FILE *must_open(const char *name, const char *mode) {
    FILE *file = fopen(name, mode);
    if (!file) exit(1);
    return file;
}

static void hazards(void) {
    int steps = 0;
    double result = 0;
    FILE *settings = must_open("settings.txt", "r");
    if (fscanf(settings, "%d", &steps) != 1) exit(1);
    fclose(settings);
    if (rank == 0) printf("%d steps\n", steps);
    for (int step = 0; step < steps; step++) {
        result += step; /* gone */
        show(step);
        FILE *log = fopen(rank ? "/dev/null" : "log.txt", "a");
        if (log == NULL) exit(1);
        fprintf(log, "%g\n", result); /* gone */
        fclose(log);
    }
    FILE *table = must_open(rank ? "/dev/null" : "table.txt", "w");
    fprintf(table, "%g\n", result); /* gone */
    if (rank == 0 && (fflush(table) || fsync(fileno(table)))) exit(1);
    fclose(table);
    MPI_File file;
    CHECK(MPI_File_open(WORLD, "parallel.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK(MPI_File_write_at_all(file, rank * sizeof result, &result, 1, MPI_DOUBLE, MPI_STATUS_IGNORE));
    MPI_File_close(&file); /* gone */
    if (rank == 0) {
        int raw = open("raw.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0666);
        if (raw < 0 || ftruncate(raw, 8) || write(raw, &result, sizeof result) < 0 || fsync(raw)) exit(1);
        close(raw);
        if (rename("raw.tmp", "raw.bin")) exit(1);
        printf("result %g\n", result); /* gone */
    }
    MPI_Barrier(WORLD);
    if (result != steps * (steps - 1) / 2) exit(3); /* gone */
}
