// Commands that read and write whole recordings.

def trace_load : Command<"trace load", "Open a trace bundle or a perf.data file."> {
  let Description = [{
    The path names a bundle's description, the folder that holds it as trace.json, or a file
    written by `perf record -e intel_pt//`. Each recorded process becomes a target, in which
    LLDB's own commands move through the trace. If the recording says so, the process that crashed or
    that started the others is selected, and else the last. Nothing is decoded until it is needed.

    Modules that are not where the recording says are looked for in the folders of the settings
    target.exec-search-paths and target.debug-file-search-paths.
  }];
  let Options = [Flag<"v", "verbose", "Say which plug-in loads the trace.">];
  let Takes = Arguments<"<path>", -1, "path">;
  let Needs = NeedsNothing;
}

def trace_save : Command<"trace save", "Save the trace as a bundle that opens on any machine."> {
  let Description = [{
    Writes trace.json, the trace's buffers and a copy of all its code into the folder, which is
    created if need be. It covers every process of the trace, live or loaded. A save that fails
    leaves an earlier bundle in the folder whole.

    A program's memory may hold secrets, so recorded values are left out unless you ask for them.
  }];
  let Options = [
    Flag<"c", "compact", "In a per-CPU trace, leave out what concerns only other processes.">,
    Flag<"", "values", "Keep the recorded registers and memory too, readable only by you.">
  ];
  let Takes = Arguments<"<folder>", -1, "path">;
}

def trace_dump : Command<"trace dump", "List the trace's processes and threads, and where their data is."> {
  let Options = [Flag<"v", "verbose", "Also show the bundle's description.">];
}

def trace_schema : Command<"trace schema", "Show the keys of a bundle's description."> {
  let Options = [Flag<"v", "verbose", "Has no effect.">];
  let Takes = Arguments<"intel-pt | all", 1>;
  let Needs = NeedsNothing;
}
