// Calls MPI from an exported function, from a hidden one just behind it, and from an inlined method.
#include <mpi.h>

namespace solver {
template <class T> struct Halo {
    __attribute__((always_inline)) void sum(T *value) {
        MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // @inlined
    }
};

__attribute__((noinline)) void exported() {
    MPI_Barrier(MPI_COMM_WORLD); // @exported
}

__attribute__((noinline)) static void hidden(int *value) {
    MPI_Bcast(value, 1, MPI_INT, 0, MPI_COMM_WORLD); // @hidden
}
} // namespace solver

int main() {
    int value = 1;
    MPI_Init(nullptr, nullptr);
    solver::exported();
    solver::hidden(&value);
    solver::Halo<int>().sum(&value);
    return MPI_Finalize();
}
