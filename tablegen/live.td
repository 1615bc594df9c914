// Tracing a live process.

def recorder : ChoiceSetting<"recorder", ["auto", "hardware", "emulator"], [{
    What 'process trace launch' records with. With auto, that is the CPU's Intel PT where this user
    can use it, and the emulator elsewhere.}]>;

class BufferSizeOption<string name> : Size<"s", name, [{
    The size of each buffer, which keeps the newest packets: a power of 2 from 4KiB on. By default
    64MiB in the emulator. On hardware it is 1MiB, or as much as the locked-memory limit allows.}]> {
  let Field = "size";
}
def TscOption : Flag<"t", "tsc", "Record the time, which every --time option needs.">;
def PsbPeriodOption : Number<"p", "psb-period", "period", [{
    Write a synchronization point about every 2^(period + 11) bytes. Decoding can begin only at
    one, and with --tsc each tells the time.}]>;

def FilterOption : Functions<"f", "filter", [{
    Trace only this module or function, so that a small buffer covers a long time. It may be given
    several times.}]> {
  let Placeholder = "module or function";
}

defvar ProcessTraceOptions = [
  BufferSizeOption<"buffer-size">, TscOption, PsbPeriodOption, FilterOption,
  Size<"l", "total-size-limit", [{
      The most that all buffers may take together. The emulator counts the memory that they use,
      and hardware their sizes; a new thread that finds no room is not traced. By default 500MiB, or what the present threads need.}]>,
  Flag<"c", "per-cpu-tracing", [{
      Keep a buffer for each CPU instead of each thread, which suits programs with many threads.
      Implies --tsc. The emulator cannot do this.}]>,
  Flag<"d", "disable-cgroup-filtering",
       "With --per-cpu-tracing, record what runs outside the process's cgroup too.">];

def thread_start : Command<"thread trace start", "Start tracing threads."> {
  let Description = [{
    Traces the current thread, or those named. With 'all', threads that a process on this machine
    creates later are traced too.

    Without Intel PT hardware, the process must have been started with 'process trace launch'.

    (lldb) thread trace start --size 16MiB --tsc 1 2}];
  let Options = [BufferSizeOption<"size">, TscOption, PsbPeriodOption, FilterOption];
  let Takes = ManyThreads;
  let Needs = NeedsProcess;
}

def thread_stop : Command<"thread trace stop", "Stop tracing threads, and discard their traces."> {
  let Description = [{
    Stops tracing the current thread, or those named, whichever command started that.}];
  let Takes = ManyThreads;
  let Needs = NeedsProcess;
}

def process_start : Command<"process trace start",
                            "Start tracing all present and future threads of the process."> {
  let Description = [{
    Threads that 'thread trace start' traces already keep their own buffers.

    Without Intel PT hardware, use 'process trace launch'.}];
  let Options = ProcessTraceOptions;
  let Needs = NeedsProcess;
}

def process_stop : Command<"process trace stop",
                           "Stop tracing the process, and discard its traces."> {
  let Description = [{Threads that 'thread trace start' traces are not affected.}];
  let Needs = NeedsProcess;
}

// The names of the streams are macros in C.
class StreamOption<string letter, string name, string help> : Path<letter, name, help> {
  let Field = name # "_path";
}

def process_launch : Command<"process trace launch",
                             "Launch the program, and trace it from its first instruction."> {
  let Description = [{
    Works like 'process launch' with 'process trace start', on any x86-64 Linux machine: where there
    is no Intel PT, the program runs in the emulator, whose timing is not the real CPU's. The
    setting plugin.trace.intel-pt.recorder overrides that choice.

    Arguments replace the setting target.run-args, and no shell expands them.

    (lldb) process trace launch --tsc -- --port 8080}];
  let Options = !listconcat(ProcessTraceOptions, [
    Size<"", "values-size", [{
        The most memory for the values of the past, which only the emulator records. By default
        512MiB. It is used only as it fills.}]>,
    Flag<"", "no-values", "Record no values, which makes the program run faster.">,
    StreamOption<"i", "stdin", "Read the program's standard input from this file.">,
    StreamOption<"o", "stdout", "Write its standard output to this file.">,
    StreamOption<"e", "stderr", "Write its standard error to this file.">,
    Flag<"n", "no-stdio", "Give it no terminal, and /dev/null for each stream that has no file.">,
    Texts<"E", "environment", "name=value",
          "Set a variable in its environment. It may be given several times.">,
    Path<"w", "working-dir", "Run it in this folder.">,
    Text<"A", "disable-aslr", "boolean",
         "Whether its addresses are the same in every run, as they always are in the emulator.">,
    Flag<"", "stop-at-entry", "Stop before its first instruction.">,
    Flag<"m", "stop-at-user-entry", "Stop where its own code begins, as at main.">]);
  let Takes = Arguments<"[-- <argument>...]", -1, "path">;
  let Needs = NeedsTarget;
}
