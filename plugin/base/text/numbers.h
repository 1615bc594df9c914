/* Numbers and sizes as users type them. */
#ifndef PTRAIL_BASE_TEXT_NUMBERS_H
#define PTRAIL_BASE_TEXT_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or with the prefix 0x, 0b, 0o or 0. Both give false for anything else, or on overflow.
 */
bool ptrail_parse_number(const char *text, uint64_t *value);
/* Decimal bytes, or with a unit in any case: B; K, KB or KiB; and likewise M and G. */
bool ptrail_parse_size(const char *text, uint64_t *bytes);

#endif
