/* Tells whether a result that a command has kept answers the present invocation too, so that a
 * second run or a next page need not walk the trace again. */
#ifndef PTRAIL_COMMANDS_HISTORY_QUESTION_H
#define PTRAIL_COMMANDS_HISTORY_QUESTION_H

#include "commands/framework/threads.h"

/* It is kept with the result. A zeroed one has not been asked. */
struct ptrail_question {
    struct ptrail_writer kept, present;
    bool is_answered; /* its owner sets this once the result is whole */
};

void ptrail_question_deinit(struct ptrail_question *question);

/* Describe all that the result depends on with these, and then call ptrail_question_is_new(). */
static inline void ptrail_question_add(struct ptrail_question *question, uint64_t value) {
    ptrail_write(&question->present, &value, sizeof value);
}
void ptrail_question_add_text(struct ptrail_question *question, const char *text);

/* If it is new, the kept result must be made again. */
bool ptrail_question_is_new(struct ptrail_question *question,
                            const struct ptrail_chosen_threads *threads);

#endif
