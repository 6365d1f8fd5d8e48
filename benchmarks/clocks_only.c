/* The floor: a preloaded library that reads the cycle counter before and after each call of calls.c. */
#include <mpi.h>
#include <stdint.h>

static volatile uint64_t total;

static inline uint64_t counter(void) {
#ifdef __aarch64__
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    return __builtin_ia32_rdtsc();
#endif
}

#define WRAP(name, parameters, arguments) \
    int name parameters {                 \
        total -= counter();               \
        int result = P##name arguments;   \
        total += counter();               \
        return result;                    \
    }

#define TRANSFER int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request

WRAP(MPI_Isend, (const void *data, TRANSFER), (data, count, type, peer, tag, comm, request))
WRAP(MPI_Irecv, (void *data, TRANSFER), (data, count, type, peer, tag, comm, request))
WRAP(MPI_Waitall, (int count, MPI_Request *all, MPI_Status *statuses), (count, all, statuses))
WRAP(MPI_Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
     (peer, tag, comm, flag, status))
