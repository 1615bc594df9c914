#include "commands/history/question.h"

void ptrail_question_deinit(struct ptrail_question *question) {
    ptrail_writer_deinit(&question->kept);
    ptrail_writer_deinit(&question->present);
}

void ptrail_question_add_text(struct ptrail_question *question, const char *text) {
    ptrail_write_text(&question->present, text ? text : "");
    ptrail_write_char(&question->present, '\0');
}

bool ptrail_question_is_new(struct ptrail_question *question,
                            const struct ptrail_chosen_threads *threads) {
    struct ptrail_writer *kept = &question->kept, *present = &question->present;
    ptrail_question_add(question, threads->count);
    for (size_t i = 0; i < threads->count; i++)
        ptrail_question_add(question, (uintptr_t)threads->items[i].traced);
    question->is_answered &= !kept->error && !present->error && kept->size == present->size &&
                             !memcmp(kept->bytes, present->bytes, kept->size);
    ptrail_writer_deinit(kept);
    *kept = *present;
    *present = (struct ptrail_writer){0};
    return !question->is_answered;
}
