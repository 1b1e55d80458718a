/* Reading the names in frames: symbols, mangled or not, and paths. */
#ifndef CMT_ANALYSIS_SITES_FRAME_NAMES_H
#define CMT_ANALYSIS_SITES_FRAME_NAMES_H

#include "lib/snapshot/snapshot.h"

struct cmt_plain_name {
    char text[160];
};

/*
 * A symbol's qualified name, up to its first template or argument list: "at::native::empty_cuda".
 * This is no demangler, which the tracer cannot have; what it cannot read it leaves as it is.
 */
struct cmt_plain_name cmt_names_plain(const char *symbol);

/* In each of these, `words` is a list with a space between one word and the next. */
bool cmt_names_start_with_any(const char *text, const char *words);
bool cmt_names_contain_any(const char *text, const char *words);
bool cmt_names_equal_any(const char *text, const char *words);
/*
 * For the names that users choose: whole words, in either case, singular or plural. `g_ema` and
 * `modelEMA` mention "ema", and `remaining` does not.
 */
bool cmt_names_mention_any(const char *text, const char *words);

/* The part of a path below site-packages or dist-packages, or NULL. */
const char *cmt_names_installed_part(const char *path);

/* The path of a frame's module, or "". */
const char *cmt_names_module(const struct cmt_snapshot *snapshot, const struct cmt_frame *frame);

#endif
