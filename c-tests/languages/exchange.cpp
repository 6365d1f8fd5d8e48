// Rank 0 sends 96 bytes to rank 1 five times, from a member of a template that is inlined.
#include <mpi.h>

#include <vector>

namespace mesh {
template <class Item> struct Halo {
    std::vector<Item> items = std::vector<Item>(12);

    __attribute__((always_inline)) void push(int peer) {
        MPI_Send(items.data(), 12, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD); // @send
    }
};
} // namespace mesh

int main() {
    int rank;
    mesh::Halo<double> halo;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 5; i++) {
        if (rank == 0) halo.push(1);
        else MPI_Recv(halo.items.data(), 12, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // @receive
    }
    MPI_Barrier(MPI_COMM_WORLD); // @barrier
    return MPI_Finalize();
}
