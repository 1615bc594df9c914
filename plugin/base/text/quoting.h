/* Putting users' text into an LLDB command, so that it stays text. */
#ifndef PTRAIL_BASE_TEXT_QUOTING_H
#define PTRAIL_BASE_TEXT_QUOTING_H

#include "base/arena.h"

/* `word` as one word of a command line. Gives null if memory runs out. */
const char *ptrail_quote_word(struct ptrail_arena *arena, const char *word);

#endif
