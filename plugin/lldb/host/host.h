// The callbacks through which the C commands reach LLDB. Each table has a source file of its own.
#ifndef PTRAIL_LLDB_HOST_HOST_H
#define PTRAIL_LLDB_HOST_HOST_H

#include "lldb/session.h"

namespace ptrail {

extern const ptrail_host host;
extern const ptrail_load_host loadHost;
extern const ptrail_live_host liveHost;
extern const ptrail_symbols_host symbolsHost;
extern const ptrail_settings_host settingsHost;
extern const ptrail_locations_host locationsHost;
extern const ptrail_lines_host linesHost;

// A process that is killed or detached from gives back its trace at once.
bool watchProcessEndings(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session);

} // namespace ptrail

#endif
