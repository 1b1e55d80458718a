/* What the user probably meant to type. */
#ifndef CMT_CLI_SUGGEST_H
#define CMT_CLI_SUGGEST_H

#include <stddef.h>

/* Set `typed`, offer each known word, then read `best`, which stays NULL if none is close. */
struct cmt_suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void cmt_suggestion_offer(struct cmt_suggestion *suggestion, const char *word);

#endif
