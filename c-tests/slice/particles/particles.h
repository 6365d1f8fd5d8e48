/* Particles that drift from rank to rank, and heat each other without changing their drift. */
#pragma once
#include <mpi.h>

struct settings { int particles, steps; };

struct domain {
    int rank, size, count, capacity;
    double *position, *speed, *heat;
};

extern struct settings settings;

void read_settings(const char *particles);
struct domain make_domain(void);
void warm(struct domain *domain);
void migrate(struct domain *domain);
