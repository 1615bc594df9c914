// Makes `import ptrail` work in LLDB's Python. A `script` command would do it too, but would start
// the script interpreter, which loading the plug-in should not pay for.
#include "lldb/python.h"

#include <dlfcn.h>
#include <filesystem>

namespace ptrail {
namespace {

// Calls a function of Python's stable ABI in the host's copy of it.
template <typename Result, typename... Arguments>
Result callPython(const char *name, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

void appendToPath(const char *folder) {
    int lock = callPython<int>("PyGILState_Ensure");
    void *path = callPython<void *>("PySys_GetObject", "path");
    void *entry = callPython<void *>("PyUnicode_DecodeFSDefault", folder);
    if (path && entry && callPython<int>("PySequence_Contains", path, entry) == 0)
        callPython<int>("PyList_Append", path, entry);
    callPython<void>("Py_DecRef", entry);
    callPython<void>("PyErr_Clear");
    callPython<void>("PyGILState_Release", lock);
}

} // namespace

void offerPythonModule() {
    Dl_info library;
    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") || !callPython<int>("Py_IsInitialized") ||
        !dladdr(reinterpret_cast<void *>(offerPythonModule), &library))
        return;
    std::error_code error;
    std::filesystem::path file = std::filesystem::canonical(library.dli_fname, error);
    if (!error)
        appendToPath(file.replace_filename("ptrail-python").c_str());
}

} // namespace ptrail
