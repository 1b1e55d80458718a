/* A library whose look-ups depend on the loader knowing that it is the one who asks. */
#include <dlfcn.h>
#include <stdio.h>

#ifndef NAME
#define NAME "plugin"
#endif

void pass_on(void);
void look_around(void);
int cudnnCreate(void);
int only_here(void);

void pass_on(void)
{
    void (*next)(void) = (void (*)(void))dlsym(RTLD_NEXT, "pass_on");

    printf("%s passes %s\n", NAME, next ? "on" : "to nobody");
    if (next && next != pass_on)
        next();
}

#ifdef PLUGIN
/* Its name starts as the driver's do, and it dispatches as cuDNN's front library does. */
int cudnnCreate(void)
{
    return 7;
}

int only_here(void)
{
    return 1;
}

void look_around(void)
{
    int (*create)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "cudnnCreate");

    printf("own symbol: %d\n", dlsym(RTLD_DEFAULT, "only_here") != NULL);
    printf("cudnnCreate: %d\n", create ? create() : -1);
    printf("cuInit in own scope: %d\n", dlsym(RTLD_DEFAULT, "cuInit") != NULL);
    printf("by own run path: %d\n", dlopen("libby_run_path.so", RTLD_NOW) != NULL);
}
#endif
