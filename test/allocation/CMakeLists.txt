# Tests that use support/failing_allocator.h, which needs the linker to divert these functions.
set(diverted malloc calloc realloc reallocarray aligned_alloc strdup strndup asprintf vasprintf free)
list(TRANSFORM diverted PREPEND -Wl,--wrap=)

file(GLOB allocation_tests CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS allocation_tests)
  ptrail_add_unit_test(${source} ${diverted})
endforeach()
