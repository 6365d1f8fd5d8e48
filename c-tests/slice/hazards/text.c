/* Text that is easy to cut in the wrong place. */
#include "show.h"

#define BEGIN {
#define END }
#define NOTHING
#define UNLESS(test) if (!(test))
#define CALL show
#define SEMICOLON ;
#define FIELDS X(first) X(second)
#define TWICE(statement) statement statement

static double noise, idle;

static void hazards(void) {
    int n = 1, first = 0, second = 0;
#if 0
    this is not C (
#endif
    for (int i = 0; i < 9; i++) idle += i; /* gone */
#ifdef UNDEFINED
    if (n)
#else
    if (!n)
#endif
        n = 50;
    show(n);
    if (n) noise++;
#ifdef UNDEFINED
    else n = 7;
#endif
    else n = 8;
    show(n);
    noise = 1
#ifdef UNDEFINED
        + 2;
#else
        + 3;
#endif
    n++;
    show(n);
    if (n) BEGIN noise++; n += 2; END
    show(n);
    UNLESS(n) noise++; else n += 3;
    CALL(n);
    if (!n) noise++ SEMICOLON n += 4;
    show(n);
    if (!n) noise++ NOTHING; else n += 5;
    show(n);
#define X(name) name = n++;
    FIELDS
#undef X
    show(first * second);
    TWICE(noise++; n++;)
    show(n);
    noi\
se += 2; n\
++;
    show(n); // a comment that goes on \
    n = 0;
    if (n) <% noise++; n += 6; %>
    show(n);
    if (!n) if (noise) noise++; else noise--; else n += 7;
    show(n);
    if (!n) while (noise < 3) noise++; else n += 8;
    show(n);
    for (int i = 0; i < 9; i++) {
#define LATE 9
        idle += '}' + sizeof "/*;"; /* gone */
    }
    show(LATE);
    switch (n) { default: noise++; }
    { done: noise++; }
#line 500
    for (int i = 0; i < 9; i++) idle += i; /* gone */
    show(__LINE__);
}
