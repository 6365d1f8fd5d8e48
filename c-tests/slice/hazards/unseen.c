/* Linked to outside.c, but not sliced with it. */
#include <stdlib.h>
extern int visible;
int by_name(void);

static int *remembered;

void remember(int *where) { remembered = where; }
int recall(int (*twice)(int)) { return twice(*remembered) + visible + by_name() + rand() % 100; }
