// Changes one of LLDB's settings for as long as it lives.
#ifndef PTRAIL_LLDB_SCOPED_SETTING_H
#define PTRAIL_LLDB_SCOPED_SETTING_H

#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBError.h>
#include <lldb/API/SBStringList.h>

namespace ptrail {

// For booleans, numbers and enumerations. A setting that this LLDB lacks is left alone.
class ScopedSetting {
public:
    ScopedSetting(lldb::SBDebugger &debugger, const char *name, const char *value)
        : m_name(name), m_debuggerName(debugger.GetInstanceName()),
          m_previous(lldb::SBDebugger::GetInternalVariableValue(name, m_debuggerName)) {
        set(value);
    }
    ScopedSetting(const ScopedSetting &) = delete;
    ~ScopedSetting() { set(m_previous.GetStringAtIndex(0)); }

private:
    void set(const char *value) {
        if (m_previous.GetSize())
            lldb::SBDebugger::SetInternalVariable(m_name, value, m_debuggerName);
    }

    const char *m_name, *m_debuggerName;
    lldb::SBStringList m_previous;
};

} // namespace ptrail

#endif
