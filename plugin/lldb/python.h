#ifndef PTRAIL_LLDB_PYTHON_H
#define PTRAIL_LLDB_PYTHON_H

namespace ptrail {

// Puts the folder of the Python module on sys.path, if this LLDB has Python.
void offerPythonModule();

} // namespace ptrail

#endif
