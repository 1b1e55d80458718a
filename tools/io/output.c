#include "tools/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/snapshot/directory.h"
#include "tools/io/diagnostic.h"

/* The file that is being written, which must not stay if the reader runs out of memory. */
static const char *unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        unlink(unfinished);
}

static int fail(struct cmt_output *output, int code)
{
    cmt_output_discard(output);
    return cmt_complain("%s: cannot write it: %s", output->path, strerror(code));
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);

    umask(mask);
    return 0666 & ~mask;
}

static int open_temporary(struct cmt_output *output, mode_t mode)
{
    char *name;
    int directory_length = (int)(cmt_text_basename(output->target) - output->target);

    if (asprintf(&name, "%.*s.cumemtrace-XXXXXX", directory_length, output->target) < 0)
        return fail(output, errno);

    int descriptor = mkostemp(name, O_CLOEXEC);
    int code = errno;

    if (descriptor < 0) {
        free(name);
        return fail(output, code);
    }
    unfinished = output->temporary = name;
    at_quick_exit(remove_unfinished);
    /* Some file systems have no modes, and the contents matter more. */
    fchmod(descriptor, mode);
    output->stream = fdopen(descriptor, "w");
    return CMT_EXIT_OK;
}

int cmt_output_open(struct cmt_output *output, const char *path)
{
    struct stat status;

    *output = (struct cmt_output){.path = path};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        output->stream = stdout;
        return CMT_EXIT_OK;
    }

    bool exists = stat(path, &status) == 0;

    if (exists && !S_ISREG(status.st_mode)) {
        output->stream = fopen(path, "we");
        return output->stream ? CMT_EXIT_OK : fail(output, errno);
    }
    /* `report --html *.cmt` forgets the page's name, and must not cost the first dump. */
    if (exists && (cmt_text_ends_with(path, CMT_DUMP_SUFFIX) ||
                   cmt_text_ends_with(path, CMT_DUMP_SUFFIX ".gz")))
        return cmt_complain("%s: will not write over a dump; name another file", path);
    if (exists && access(path, W_OK) != 0)
        return fail(output, errno);
    output->target = exists ? realpath(path, NULL) : strdup(path);
    if (!output->target)
        return fail(output, errno);
    return open_temporary(output, exists ? status.st_mode & 0777 : default_mode());
}

int cmt_output_commit(struct cmt_output *output)
{
    FILE *stream = output->stream;

    if (fflush(stream) != 0 || ferror(stream))
        return fail(output, errno ? errno : EIO);
    output->stream = NULL;
    if (stream != stdout && fclose(stream) != 0)
        return fail(output, errno);
    if (output->temporary && rename(output->temporary, output->target) != 0)
        return fail(output, errno);
    unfinished = NULL;
    free(output->temporary);
    free(output->target);
    return CMT_EXIT_OK;
}

void cmt_output_discard(struct cmt_output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    unfinished = NULL;
    free(output->temporary);
    free(output->target);
    *output = (struct cmt_output){.path = output->path};
}
