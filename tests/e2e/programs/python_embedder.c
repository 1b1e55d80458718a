/*
 * python_embedder LIBRARY SOURCE...: takes a stack, and only then loads Python, with RTLD_LOCAL.
 * Each SOURCE runs in a fresh life of the interpreter, and may call take().
 */
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/stack/probe.h"

static void *python;

#define CALL(type, name, ...) ((type(*)())dlsym(python, #name))(__VA_ARGS__)

static void print_stack(void)
{
    char *text = probe_describe(probe_capture());

    printf("%s--\n", text);
    free(text);
}

static void *take(void)
{
    print_stack();
    return CALL(void *, PyLong_FromLong, 0L);
}

int main(int argc, char **argv)
{
    enum {
        NO_ARGUMENTS = 4
    };
    static struct {
        const char *name;
        void *(*function)(void);
        int flags;
        const char *documentation;
    } method = {"take", take, NO_ARGUMENTS, NULL};

    probe_start(true, !getenv("WITHOUT_NATIVE"), false);
    print_stack();
    python = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    assert(python);
    print_stack();
    for (int i = 2; i < argc; i++) {
        CALL(void, Py_Initialize);
        assert(!probe_python_is_finalizing());
        CALL(int, PyObject_SetAttrString, CALL(void *, PyImport_AddModule, "__main__"), "take",
             CALL(void *, PyCFunction_NewEx, &method, NULL, NULL));
        assert(CALL(int, PyRun_SimpleString, argv[i]) == 0);
        CALL(void, Py_Finalize);
        assert(probe_python_is_finalizing());
    }
    probe_dlclose(python);
    print_stack();
    return 0;
}
