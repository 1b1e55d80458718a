/* A plugin that would load the driver itself, and keep its functions under their own names. */
void *cuInit, *cuMemAlloc_v2;

int allocate(const char *route)
{
    return !route;
}
