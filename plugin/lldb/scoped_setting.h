// Changes one of LLDB's settings for as long as it lives.
#ifndef PTRAIL_LLDB_SCOPED_SETTING_H
#define PTRAIL_LLDB_SCOPED_SETTING_H

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBError.h>
#include <lldb/API/SBStringList.h>

#include <string>

namespace ptrail {

// For settings with a single value. One that this LLDB lacks is left alone.
class ScopedSetting {
public:
    ScopedSetting(lldb::SBDebugger &debugger, const char *name, const char *value)
        : m_debugger(debugger), m_name(name),
          m_previous(lldb::SBDebugger::GetInternalVariableValue(name, debugger.GetInstanceName())) {
        set(value);
    }
    ScopedSetting(const ScopedSetting &) = delete;
    ~ScopedSetting() { m_previous.GetSize() ? set(m_previous.GetStringAtIndex(0)) : clear(); }

private:
    void set(const char *value) {
        lldb::SBDebugger::SetInternalVariable(m_name, value, m_debugger.GetInstanceName());
    }

    void clear() {
        lldb::SBCommandReturnObject ignored;
        std::string command = std::string("settings clear ") + m_name;
        m_debugger.GetCommandInterpreter().HandleCommand(command.c_str(), ignored);
    }

    lldb::SBDebugger &m_debugger;
    const char *m_name;
    lldb::SBStringList m_previous;
};

} // namespace ptrail

#endif
