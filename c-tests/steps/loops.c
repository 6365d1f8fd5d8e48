/* Time-step loops that compilers reshape, one after the other with a barrier between. Each has 24 steps. */
#include "case.h"

#define OUT_OF_LINE __attribute__((noipa)) static void

static int out, in;
/* Counts that the compiler cannot know. */
static volatile int steps = 24, three = 3, never;

static inline void work(void) { usleep(1000); }
static inline void exchange(void) { MPI_Sendrecv(&out, 1, MPI_INT, next, 0, &in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE); }
static inline void sum(void) { MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, WORLD); }
static inline void output(void) { MPI_Reduce(&out, &in, 1, MPI_INT, MPI_SUM, 0, WORLD); }

OUT_OF_LINE periodic_output(int count) {
    for (int step = 0; step < count; step++) { /* @periodic_output */
        work();
        exchange();
        if (step % 6 == 5) output();
    }
}

/* The first step is known to write, so the loop is entered at its output. */
OUT_OF_LINE leading_output(int count) {
    for (int step = 0; step < count; step++) { /* @leading_output */
        if (step % 6 == 0) output();
        work();
        exchange();
    }
}

OUT_OF_LINE final_output(int count) {
    for (int step = 1; step <= count; step++) { /* @final_output */
        work();
        exchange();
        if (step % 7 == 0 || step == count) output();
    }
}

OUT_OF_LINE fixed_sweeps(int count) {
    for (int step = 0; step < count; step++) { /* @fixed_sweeps */
        for (int sweep = 0; sweep < 6; sweep++) { /* @sweeps */
            usleep(100);
            exchange();
        }
        sum();
    }
}

OUT_OF_LINE even_and_odd(int count) {
    for (int step = 0; step < count; step++) { /* @even_and_odd */
        work();
        if (step % 2) exchange();
        else sum();
    }
}

OUT_OF_LINE peeled(int count) {
    for (int step = 0; step < count; step++) { /* @peeled */
        if (step > 0) sum();
        work();
        exchange();
    }
}

OUT_OF_LINE unrolled(int count) {
#pragma GCC unroll 5
    for (int step = 0; step < count; step++) { /* @unrolled */
        work();
        exchange();
        sum();
    }
}

OUT_OF_LINE unrolled_inside(int count) {
    for (int step = 0; step < count; step++) { /* @unrolled_inside */
        work();
#pragma GCC unroll 3
        for (int direction = 0; direction < 3; direction++) exchange();
        sum();
    }
}

OUT_OF_LINE split(int count, int warm_up) {
    for (int step = 0; step < count; step++) { /* @split */
        work();
        exchange();
        if (step < warm_up) sum();
    }
}

static inline int goes_on(int *left) {
    sum();
    return (*left)-- > 0;
}

/* The test runs 25 times, and an optimiser copies it to the front. */
OUT_OF_LINE rotated(int count) {
    while (goes_on(&count)) { /* @rotated */
        work();
        exchange();
    }
}

OUT_OF_LINE jump_table(int count) {
    for (int step = 0; step < count; step++) { /* @jump_table */
        work();
        switch (step % 7) {
        case 0: exchange(); break;
        case 1: sum(); break;
        case 2: output(); break;
        case 3: exchange(); sum(); break;
        case 4: MPI_Bcast(&out, 1, MPI_INT, 0, WORLD); break;
        case 5: MPI_Scan(&out, &in, 1, MPI_INT, MPI_SUM, WORLD); break;
        default: sum(); output(); break;
        }
    }
}

__attribute__((noinline, noreturn)) static void fail(void) { abort(); }

/* Without an optimiser, the code after each failure is the other branch. */
OUT_OF_LINE no_return(int count) {
    for (int step = 0; step < count; step++) { /* @no_return */
        work();
        if (step % 2) {
            exchange();
            if (never) fail();
        } else {
            sum();
            if (never) exit(1);
        }
    }
}

__attribute__((noinline, cold)) static void rare(void) { output(); out++; }

OUT_OF_LINE cold_part(int count) {
    for (int step = 0; step < count; step++) { /* @cold_part */
        work();
        if (step % 8 == 3) rare();
        exchange();
    }
}

OUT_OF_LINE second_half(void) { sum(); output(); }
OUT_OF_LINE first_half(void) { exchange(); second_half(); }

OUT_OF_LINE tail_calls(int count) {
    for (int step = 0; step < count; step++) { /* @tail_calls */
        work();
        first_half();
    }
}

/* Only the pauses tell one step's exchanges from the next's. */
OUT_OF_LINE neighbours(int count) {
    for (int step = 0; step < count; step++) { /* @neighbours */
        work();
        for (int direction = 0; direction < three; direction++) exchange();
    }
}

/* The outer loop reads commands, one of which does all the work. */
OUT_OF_LINE script(int count) {
    for (int command = 0; command < 9; command++) {
        MPI_Bcast(&out, 1, MPI_INT, 0, WORLD);
        if (command != three) continue;
        for (int step = 0; step < count; step++) { /* @script */
            usleep(5000);
            exchange();
            sum();
        }
    }
}

#define PHASE(call) call, MPI_Barrier(WORLD)

int main(void) {
    begin();
    MPI_Barrier(WORLD);
    PHASE(periodic_output(steps));
    PHASE(leading_output(steps));
    PHASE(final_output(steps));
    PHASE(fixed_sweeps(steps));
    PHASE(even_and_odd(steps));
    PHASE(peeled(steps));
    PHASE(unrolled(steps));
    PHASE(unrolled_inside(steps));
    PHASE(split(steps, 3 * three));
    PHASE(rotated(steps));
    PHASE(jump_table(steps));
    PHASE(no_return(steps));
    PHASE(cold_part(steps));
    PHASE(tail_calls(steps));
    PHASE(neighbours(steps));
    PHASE(script(steps));
    return MPI_Finalize();
}
