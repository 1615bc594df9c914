/* Makes a block write its record, and describes that record in a layout.
 *
 * A register's new value is logged only if the layout's operations cannot compute it. So the many
 * moves, additions and comparisons of a program, and all of its flags, cost nothing as it runs. */
#ifndef PTRAIL_VALGRIND_VALUES_INSTRUMENT_H
#define PTRAIL_VALGRIND_VALUES_INSTRUMENT_H

#include "valgrind/ir.h"

IRSB *value_instrument(IRSB *in);

#endif
