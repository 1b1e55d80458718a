/* Loads each plugin as Python loads an extension, and calls its `allocate`. Links no CUDA itself.
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        void *plugin = dlopen(paths[i], RTLD_NOW | RTLD_LOCAL);

        if (!plugin) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        if (((int (*)(const char *))dlsym(plugin, "allocate"))("v2"))
            return 1;
    }
    return 0;
}
