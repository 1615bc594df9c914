// The command behind `ptrail run`.

def process_run : Command<"process trace run", "Run a command for the program 'ptrail run'."> {
  let Description = [{
    Only 'ptrail run' can give this command, and these are its options. The command runs in the
    emulator as if there were no debugger. If it fails, its trace is saved.}];
  let Options = !listconcat(ProcessTraceOptions, [
    Path<"o", "output", "Save the bundle in this folder, and not in a new one.">,
    Number<"", "repeat", "count", "Run it up to this many times, until one run fails.", "1">,
    Number<"", "timeout", "seconds", "End a run that takes longer, as a failure.">,
    Flag<"", "values", "Record registers and memory too, and keep them in the bundle.">,
    Size<"", "values-size", "The same, with this much memory for them.">,
    Number<"", "launcher", "descriptor", "The memory that 'ptrail run' shares with this command.">]);
  let Needs = NeedsTarget;
}
