#include "valgrind/trace/flow.h"
