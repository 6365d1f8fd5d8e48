/* Code that the slicer is not given (unseen.c), and a thread. */
#include <pthread.h>

#include "show.h"

void remember(int *where);
int recall(int (*twice)(int));

int visible;
static int hidden, from_thread;
static double noise;

int by_name(void) { return hidden; }
static int twice(int x) { return 2 * x; }

static void *work(void *argument) {
    from_thread = *(int *)argument + 1;
    return NULL;
}

static void hazards(void) {
    int kept = 0, given = 0;
    pthread_t thread;
    remember(&kept);
    kept = 5, visible = 7, hidden = 11;
    for (int i = 0; i < 100; i++) noise += i; /* gone */
    srand(42), rand();
    show(recall(twice));
    given = 40;
    pthread_create(&thread, NULL, work, &given);
    pthread_join(thread, NULL);
    show(from_thread);
}
