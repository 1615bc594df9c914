// Commands that read and write whole recordings.

def trace_load : Command<"trace load", "Open a trace bundle or a perf.data file."> {
  let Description = [{
    The path names a bundle's description, the folder that holds it as trace.json, or a file
    written by `perf record -e intel_pt//`. Each recorded process becomes a target, and the last
    one is selected. Nothing is decoded until a command needs it.

    Modules that are not where the recording says are looked for in the folders of the settings
    target.exec-search-paths and target.debug-file-search-paths.
  }];
  let Options = [Flag<"v", "verbose", "Say which plug-in loads the trace.">];
  let Takes = Arguments<"<path>", -1, "path">;
  let Needs = NeedsNothing;
}
