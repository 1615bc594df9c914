/* The names of functions, as people want to read and type them. */
#ifndef PTRAIL_SYMBOLS_NAMES_H
#define PTRAIL_SYMBOLS_NAMES_H

#include "base/arena.h"

#include <stdbool.h>

struct ptrail_writer;

/* A C++ demangler accepts a Rust name but leaves its escapes and its hash. This finishes the job
 * for the name that `text` begins with. It gives other text as it is, and null if memory runs out.
 */
const char *ptrail_name_finish_rust(struct ptrail_arena *arena, const char *text);

/* As ptrail_write_name(), but with "<...>" for each long list of template arguments. */
void ptrail_write_short_name(struct ptrail_writer *out, const char *name);

/* Past the type of the result, which the name of a function template begins with. */
const char *ptrail_name_without_result(const char *name);

/* The last identifier outside all brackets: "push" in "void ns::stack<int>::push(int) const". */
const char *ptrail_name_base(const char *name, size_t *length);

/* Whether `typed` stands for `name`. It may leave out the outer scopes, any template arguments and
 * the parameters, and "<...>" stands for any arguments. */
bool ptrail_name_answers_to(const char *name, const char *typed);

/* The same for a name that a JIT compiler has wrapped in words of its own, as in "JS:*fib
 * a.js:1:9", "py::fib:/a.py" or "int Main.fib(int)". */
bool ptrail_listed_name_answers_to(const char *name, const char *typed);

#endif
