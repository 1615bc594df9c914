// Keeps a target's modules where they were at the moment that it shows.
#ifndef PTRAIL_LLDB_HOST_REPLAY_MODULES_H
#define PTRAIL_LLDB_HOST_REPLAY_MODULES_H

#include "lldb/internals/replay/replay.h"

#include <list>

namespace ptrail {

class PastModules {
public:
    // Gives a target that has none the modules of the trace's end, without reading their symbols.
    void fill(lldb::SBTarget target, ptrail_replay *replay);
    // Gives a live target the modules that it has had, before it leaves the present.
    void prepare(lldb::SBTarget target, ptrail_replay *replay);
    // With a null `space`, it undoes what it did to a live process's modules.
    void show(lldb::SBTarget target, ptrail_replay *replay, const ptrail_space *space);
    const char *fileOf(const lldb::SBModule &module) const;

private:
    struct Loaded {
        lldb::SBModule module;
        uint64_t bias;
        bool operator==(const Loaded &other) const {
            return module == other.module && bias == other.bias;
        }
    };

    lldb::SBModule moduleFor(lldb::SBTarget &target, const ptrail_replay_module &described);
    void findLinkMaps(lldb::SBTarget &target);

    bool m_isPrepared = false, m_isLive = false;
    const ptrail_space *m_space = nullptr;
    std::vector<Loaded> m_present, m_shown;
    std::map<std::string, lldb::SBModule> m_byFile;
    std::vector<lldb::SBModule> m_added; // to the target, which lacked them
    std::list<HiddenData> m_hidden;
};

} // namespace ptrail

#endif
