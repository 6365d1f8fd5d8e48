/* See particles.h. */
#include <math.h>
#include <stdlib.h>

#include "particles.h"

static double *column(int length) { return calloc(length, sizeof(double)); }

struct domain make_domain(void) {
    int n = settings.particles;
    struct domain made = {.capacity = n, .position = column(n), .speed = column(n), .heat = column(n)};
    MPI_Comm_rank(MPI_COMM_WORLD, &made.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &made.size);
    srand48(made.rank);
    for (made.count = 0; made.count < n / made.size; made.count++) {
        made.position[made.count] = drand48();
        made.speed[made.count] = 0.2 * drand48();
    }
    return made;
}

void warm(struct domain *domain) {
    for (int i = 0; i < domain->count; i++)
        for (int j = 0; j < domain->count; j++) domain->heat[i] += exp(-fabs(domain->position[i] - domain->position[j]));
}
