/* Does nothing, for the libraries that it is linked to. */
int main(void) { return 0; }
