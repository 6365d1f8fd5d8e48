/* See particles.h. */
#include <stdlib.h>

#include "particles.h"

enum { POSITIONS, SPEEDS, HEATS };

/* Hands the values of those that have left to the next rank. Returns how many are here afterwards. */
static int hand_on(const struct domain *domain, const char *leaves, double *values, int tag) {
    double *out = malloc(domain->capacity * sizeof *out);
    int staying = 0, leaving = 0, arriving;
    MPI_Status status;
    for (int i = 0; i < domain->count; i++)
        if (leaves[i]) out[leaving++] = values[i];
        else values[staying++] = values[i];
    MPI_Sendrecv(out, leaving, MPI_DOUBLE, (domain->rank + 1) % domain->size, tag, values + staying,
                 domain->capacity - staying, MPI_DOUBLE, (domain->rank + domain->size - 1) % domain->size, tag,
                 MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &arriving);
    free(out);
    return staying + arriving;
}

void migrate(struct domain *domain) {
    char *leaves = malloc(domain->capacity);
    for (int i = 0; i < domain->count; i++) {
        domain->position[i] += domain->speed[i];
        leaves[i] = domain->position[i] >= 1;
        domain->position[i] -= leaves[i];
    }
    hand_on(domain, leaves, domain->position, POSITIONS);
    hand_on(domain, leaves, domain->speed, SPEEDS);
    domain->count = hand_on(domain, leaves, domain->heat, HEATS);
    free(leaves);
}
