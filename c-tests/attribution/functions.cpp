// For -finstrument-functions: members, a static function, a recursion, an exception, and a region by scope.
#include <mpi.h>
#include <mpitrace.h>

static volatile int sink;

static void tiny() { sink = 1; }

namespace app {
struct Solver {
    void step(int level) {
        mpitrace::Region region("level", level);
        for (int round = 0; round < 20000; round++) tiny();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    void fail(int depth) {
        if (depth == 0) throw 1;
        if (depth > 0) fail(depth - 1);
    }
};
} // namespace app

int main() {
    MPI_Init(nullptr, nullptr);
    app::Solver solver;
    try {
        solver.fail(200);
    } catch (int) {
    }
    solver.step(0);
    solver.step(0);
    return MPI_Finalize();
}
