#include "tools/cli/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "lib/base/macros.h"

enum {
    LONGEST_WORD = 40
};

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, in any case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }

            size_t best = CMT_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

            best = CMT_MIN(best, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = CMT_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a_length][b_length];
}

void cmt_suggestion_offer(struct cmt_suggestion *suggestion, const char *word)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t word_length = strlen(word);

    if (typed_length > LONGEST_WORD || word_length > LONGEST_WORD)
        return;

    size_t distance = edit_distance(suggestion->typed, typed_length, word, word_length);
    size_t shared = CMT_MIN(typed_length, word_length);
    bool abbreviates = shared >= 3 && strncasecmp(suggestion->typed, word, shared) == 0;

    if (!abbreviates && distance > (word_length > 4 ? 2 : 1))
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
