/* See particles.h. Argument: particles. */
#include <stdio.h>
#include <stdlib.h>

#include "particles.h"

struct settings settings;

void read_settings(const char *particles) {
    settings.particles = strtol(particles, NULL, 10);
    settings.steps = 12;
}

int main(int argc, char **argv) {
    char name[32];
    MPI_Init(&argc, &argv);
    read_settings(argv[1]);
    struct domain domain = make_domain();
    for (int step = 0; step < settings.steps; step++) {
        warm(&domain);
        migrate(&domain);
    }
    snprintf(name, sizeof name, "heat-%d.bin", domain.rank);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(domain.heat, sizeof(double), domain.count, file) != (size_t)domain.count) MPI_Abort(MPI_COMM_WORLD, 1);
    fclose(file);
    MPI_Finalize();
    return 0;
}
