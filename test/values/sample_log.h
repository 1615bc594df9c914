/* A small value log with every kind of record and note, and the trace that goes with it. */
#ifndef PTRAIL_TEST_VALUES_SAMPLE_LOG_H
#define PTRAIL_TEST_VALUES_SAMPLE_LOG_H

#include "recording/value_log.h"

struct sample_log_bytes {
    uint8_t layouts[320];
    uint8_t chunk[2400];
};

struct sample_log_bytes sample_log_bytes(void);
struct ptrail_value_log *sample_log_create(const struct sample_log_bytes *bytes);
/* Takes over `log`. */
struct ptrail_trace *sample_log_trace(struct ptrail_value_log *log);

struct sample_answers {
    uint64_t counter_sum; /* of the word that the program counts up, over its instructions */
    size_t known_bytes, writes, true_conditions;
};

/* Asks every kind of question at every item. `text` is a condition. */
struct ptrail_error *sample_log_ask(struct ptrail_trace *trace, const char *text,
                                    struct sample_answers *answers);

#endif
