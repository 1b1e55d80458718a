/* A library with thread-local variables that take nearly all of a 1 MiB stack. */
__thread char storage[1000 * 1024];
