/* Built with several names and frame sizes, whose code is alike in every address. */
#ifndef NAME
#define NAME relay_plain
#define FRAME_BYTES 256
#endif

int NAME(int (*next)(void));

int NAME(int (*next)(void))
{
    volatile char padding[FRAME_BYTES];

    padding[0] = 0;
    return next() + padding[0];
}

int (*const relay)(int (*next)(void)) = NAME;
