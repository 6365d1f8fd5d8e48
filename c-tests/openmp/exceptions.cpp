// Exceptions are thrown and caught within regions and tasks, one of them through MPI, and one passes a region by.
// Given an argument, one leaves a region's body, which ends the program.
#include <omp.h>

#include <exception>
#include <stdexcept>

#include "case.h"

static void raise_error(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

__attribute__((noinline)) static void fail() { throw std::runtime_error("failed"); }

static void catch_and_count(int *caught, void (*work)()) {
    try {
        work();
    } catch (const std::runtime_error &) {
#pragma omp critical
        ++*caught;
    }
}

struct Cleanup {
    int *threads;
    ~Cleanup() {
#pragma omp parallel num_threads(2)
        __atomic_fetch_add(threads, 1, __ATOMIC_RELAXED);
    }
};

int main(int argc, char **) {
    int caught = 0, cleaned = 0;
    MPI_Errhandler handler;
    begin_threaded();
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    std::set_terminate([] { _exit(42); });
    try {
        Cleanup cleanup{&cleaned};
#pragma omp parallel num_threads(2)
        {
            catch_and_count(&caught, fail);
            catch_and_count(&caught, [] { MPI_Send(nullptr, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD); });
#pragma omp task
            catch_and_count(&caught, fail);
            if (argc > 1) fail();
        }
        fail();
    } catch (const std::runtime_error &) {
        caught++;
    }
    EXPECT(caught == 7 && cleaned == 2);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}
