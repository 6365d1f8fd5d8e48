/* Jumps, labels, recursion and calls. */
#include <assert.h>
#include <stdarg.h>

#include "show.h"

static double noise;

static void jumps(void) {
    int n = 0, i = 0, j;
again:
    n += 3;
    noise += n; /* gone */
    if (++i < 5) goto again;
    for (i = 0; i < 9; i++) {
        if (i % 2) continue;
        for (j = 0;; j++) {
            if (j == i) break;
            if (j == 5) goto out;
            n += j;
        }
    }
    n = 0;
out:
    show(n);
    for (i = 0; i < 100; i++) if (noise > i) break; /* gone */
    if (rank) goto inside;
    if (size > 100) {
    inside:
        n += 7;
    } else
        n += 11;
    show(n);
}

static void cases(int count) {
    int n = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { n++; __attribute__((fallthrough));
    case 3: noise++; __attribute__((fallthrough));
    case 2: n += 2; __attribute__((fallthrough));
    case 1: noise--;
        } while (--rounds > 0);
    }
    show(n);
    switch (count) {
    case 5: noise = 1; break;
    default: n = 40; break;
    case 6: return;
    }
    show(n);
}

static int early(int x) {
    if (x < 0) return -x;
    for (int i = 0; i < 50; i++) noise += i; /* gone */
    if (x > 5) return 1;
    else return 2;
}

static int counter(void) { static int calls = 10; return calls++; }
static int odd(int n);
static int even(int n) { return n == 0 ? 1 : odd(n - 1); }
static int odd(int n) { return n == 0 ? 0 : even(n - 1); }
static void descend(int depth, int *total) {
    int mine = depth;
    if (depth > 0) descend(depth - 1, &mine);
    *total += mine;
}

static int sum(int count, ...) {
    va_list list, copy;
    int total = 0;
    va_start(list, count);
    va_copy(copy, list);
    while (count--) total += va_arg(list, int);
    *va_arg(list, int *) = va_arg(copy, int);
    va_end(copy);
    va_end(list);
    return total;
}

static int level;
static void raise_level(void) { level += 5; }
static void double_level(void) { level *= 2; }
static void (*pick(int which))(void) { return which ? raise_level : double_level; }
static int old_style(a, b) int a; int *b; { return a + *b; }
__attribute__((constructor)) static void before_main(void) { level = 3; }

static void guards(void) {
    int zero = rank - rank, *nothing = NULL, flag = 0, hit = 0, divisor = 0;
    flag = zero + 1;
    divisor = flag + 1;
    noise = flag || (hit = 5);
    noise = flag ? hit++ : *nothing;
    noise = (hit += 2) / divisor;
    show(hit);
    assert(divisor == 2);
    show(({ int t = 0; for (int k = 0; k < hit; k++) t += k; t; }));
    show(zero ?: flag);
    show(_Generic(flag, int: divisor, default: 0));
}

static void computed(void) {
    static void *const targets[] = {&&one, &&two};
    int n = 1;
    goto *targets[rank % 2];
one:
    n += 10;
two:
    show(n);
}

static void hazards(void) {
    int first = 0, total = 0;
    jumps();
    for (int count = 4; count < 8; count++) cases(count);
    show(early(-4) + early(9));
    early(3); /* gone */
    counter();
    noise = counter();
    show(counter());
    show(even(7 + rank));
    descend(4, &total);
    show(total);
    show(sum(3, 7, rank, 9, &first));
    show(first);
    pick(1)(), (*pick(0))();
    show(old_style(2, &level));
    guards();
    computed();
    int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm) = MPI_Send;
    int word = 0;
    if (rank == 0) word = 77, send(&word, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    show(word);
}
