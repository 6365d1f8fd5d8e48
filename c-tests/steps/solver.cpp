// 24 steps behind a lambda, a template and virtual calls. The solver of every fifth gives up by an exception.
#include <memory>
#include <stdexcept>
#include <vector>

#include "case.h"

static int out, in;

struct Stage {
    virtual void apply(int step) = 0;
    virtual ~Stage() = default;
};

struct Halo : Stage {
    void apply(int) override { MPI_Sendrecv(&out, 1, MPI_INT, next, 0, &in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE); }
};

struct Solver : Stage {
    void apply(int step) override {
        for (int round = 0; round < 2 + step % 4; round++) {
            usleep(300);
            MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, WORLD);
        }
        if (step % 5 == 4) throw std::runtime_error("no convergence");
    }
};

template <typename Step> void repeat(const std::vector<int> &steps, Step step) {
    for (int index : steps) { /* @steps */
        step(index);
    }
}

int main() {
    begin();
    std::vector<std::unique_ptr<Stage>> stages;
    stages.push_back(std::make_unique<Halo>());
    stages.push_back(std::make_unique<Solver>());
    std::vector<int> steps;
    while (steps.size() < 24) steps.push_back(static_cast<int>(steps.size()));
    repeat(steps, [&](int step) {
        MPI_Bcast(&out, 1, MPI_INT, 0, WORLD);
        try {
            for (auto &stage : stages) stage->apply(step);
        } catch (const std::runtime_error &) {
            MPI_Reduce(&out, &in, 1, MPI_INT, MPI_SUM, 0, WORLD);
        }
    });
    return MPI_Finalize();
}
