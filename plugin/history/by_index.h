/* Arrays with an entry for each block or function, which grow as those are met. */
#ifndef PTRAIL_HISTORY_BY_INDEX_H
#define PTRAIL_HISTORY_BY_INDEX_H

#include "base/array.h"

#include <string.h>

/* Adds zeroed items until `index` is valid. Gives false if memory runs out. */
#define PTRAIL_REACH(array, index)                                                                 \
    ((index) < (array)->count ||                                                                   \
     (PTRAIL_RESERVE(array, (index) + (size_t)1 - (array)->count) &&                               \
      (memset((array)->items + (array)->count, 0,                                                  \
              ((index) + (size_t)1 - (array)->count) * sizeof *(array)->items),                    \
       (array)->count = (index) + (size_t)1)))

#endif
