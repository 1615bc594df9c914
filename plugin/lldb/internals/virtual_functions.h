// Private to this folder.
//
// LLDB's class for gdb-remote processes cannot be derived from, since neither its header nor its
// symbols ship. So a process gets a copy of that class's table of virtual functions, in which some
// are ours. Every process that ptrail traces or serves is of that one class.
#ifndef PTRAIL_LLDB_INTERNALS_VIRTUAL_FUNCTIONS_H
#define PTRAIL_LLDB_INTERNALS_VIRTUAL_FUNCTIONS_H

#include <lldb/Target/Process.h>

#include <array>
#include <cstring>
#include <map>

namespace ptrail {

// Makes `process` call `ours` for `member`, and sets `usual` to what it called before.
template <class Member, class Function>
void replaceVirtual(lldb_private::Process &process, Member member, Function *&usual,
                    Function *ours) {
    // In the Itanium ABI, two words stand before the functions. LLDB 22 has fewer than 200 of
    // those.
    constexpr size_t PREFIX_WORDS = 2;
    using Table = std::array<void *, PREFIX_WORDS + 400>;
    // By the table that they were made from. A process may outlive static destructors.
    static auto *copies = new std::map<std::pair<void **, Function *>, Table>;
    static std::mutex mutex;

    // A pointer to a virtual member holds one more than its offset in the table.
    uintptr_t offset;
    memcpy(&offset, &member, sizeof offset);
    size_t slot = (offset - 1) / sizeof(void *);
    std::lock_guard guard(mutex);
    void **&functions = *reinterpret_cast<void ***>(&process);
    if (functions[slot] == reinterpret_cast<void *>(ours))
        return;
    auto [entry, isNew] = copies->try_emplace({functions, ours});
    Table &table = entry->second;
    if (isNew) {
        std::copy_n(functions - PREFIX_WORDS, table.size(), table.begin());
        usual = reinterpret_cast<Function *>(functions[slot]);
        table.at(PREFIX_WORDS + slot) = reinterpret_cast<void *>(ours);
    }
    functions = table.data() + PREFIX_WORDS;
}

} // namespace ptrail

#endif
