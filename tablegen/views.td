// Views of a whole trace: call trees, profiles, line counts and exports.

def function_calls : Command<"thread trace dump function-calls",
                             "Show a thread's calls as a tree."> {
  let Description = [{
    By default the instructions that one call ran in a row get a line, with their first and last id.
    Inlined calls and tail calls are nested like other calls. A gap ends a tree.

    With -i, -d, -m or -t, each call gets one line with what it cost. Calls that a loop repeats
    share a line, which gives their number and the ids of the costliest. JSON keeps its form, holds
    only the chosen calls, and gains their costs.

    (lldb) thread trace dump function-calls -i 840122 -d 2
    (lldb) thread trace dump function-calls -m a.out -F calls.txt
  }];
  let Options = [
    IdOption<"Show only the call that holds this item.">,
    Number<"d", "depth", "depth", "Show this many levels of calls below the outermost. If no call is chosen with -i and the trace has the start of main, that is main.">,
    Flag<"w", "whole", "With -d, begin at the outermost calls rather than at main.">,
    Modules<"m", "module", "Show what other modules do as one line for each call into them.">,
    TimeOption<"Show the time that each call took.">,
    CountOption<"0", "Stop after this many lines, or JSON segments. The default is 500 lines or 100000 segments, and no limit with -F.">,
    AllOption, ContinueOption, JsonOption, PrettyJsonOption, FileOption];
  let Takes = OneThread;
  let OnEnter = RepeatContinued;
}

def FirstIdOption : Number<"i", "first-id", "id", "Begin at this item.">;
def LastIdOption : Number<"e", "last-id", "id", "End at this item.">;

def profile : Command<"thread trace dump profile",
                      "Show what each function cost, or a function's costliest calls."> {
  let Description = [{
    A function's self cost is that of its own code, with whatever is inlined into it. Its total
    adds its callees and counts recursion once. Times include the untraced time, which passed in the
    kernel or in a gap and is also shown by itself.

    With -n, each call comes with the chain of callees that holds most of what it cost above the
    median call.

    (lldb) thread trace dump profile -c 10 all
    (lldb) thread trace dump profile -n handle_request -t
    (lldb) thread trace dump profile --under handle_request --no-waiting
  }];
  let Options = [
    Function<"n", "name", "List the costliest calls of this function.">,
    TimeOption<"Show times, and rank by them rather than by instructions.">,
    Flag<"W", "no-waiting", "Show times, less those that passed with tracing off, as in system calls.", "time">,
    Function<"u", "under", "Count only the calls of this function and what they call.">,
    FirstIdOption, LastIdOption,
    CountOption<"20", "Show this many functions or calls. With -F the default is all.">,
    AllOption, ContinueOption, JsonOption, PrettyJsonOption, FileOption];
  let Takes = ManyThreads;
  let OnEnter = RepeatContinued;
}

def lines : Command<"thread trace dump lines",
                    "Show how often a function's lines ran, or one call's path through them."> {
  let Description = [{
    A line counts once each time that control comes to it, and again each time that a loop within it
    goes round. A line with no code shows "-", and one whose code the compiler merged into other
    statements shows "?".

    With no option, it counts the function at the thread's position, and marks the line there.

    The path of a call steps over its callees, and names them in parentheses.

    (lldb) thread trace dump lines
    (lldb) thread trace dump lines -n shipping all
    (lldb) thread trace dump lines -i 51200
  }];
  let Options = [
    Function<"n", "name", "Count the lines of this function, inlined or not, over all of its calls.">,
    IdOption<"Show the path of the call that holds this item.">,
    CountOption<"1000", "Stop after this many lines of a listing, or entries of a path. With -F the default is all.">,
    AllOption, ContinueOption, JsonOption, PrettyJsonOption, FileOption];
  let Takes = ManyThreads;
  let OnEnter = RepeatContinued;
}

def ExportThreadOption : Text<"t", "tid", "thread-index", "Export this thread, or \"all\", rather than the current one.">;

def export_ctf : Command<"thread trace export ctf",
                         "Write a timeline of calls in Chrome Trace Format."> {
  let Description = [{
    Each call is a slice and each thread a track. Gaps are slices named [gap], and time with tracing
    off is [untraced]. If the trace has no time, each item stands for one microsecond, so a slice's
    start is its id.

    (lldb) thread trace export ctf -f timeline.json -t all -d 10us
  }];
  let Options = [
    Path<"f", "file", "Write to this file, replacing what it held. Required.">,
    ExportThreadOption,
    Text<"d", "least-duration", "duration", "Leave out calls below this time, such as 1.5us (or ns, ms, s), or with no unit, this many instructions.">,
    FirstIdOption, LastIdOption,
    Flag<"I", "ids", "Give each slice its ids and instruction count as arguments. speedscope then no longer groups calls by function.">];
  let Takes = ManyThreads;
}

def export_folded : Command<"thread trace export folded", "Write folded stacks for flame graphs."> {
  let Description = [{
    Each line is a stack, outermost first and joined by semicolons, and then the number of
    instructions that ran with it. Several threads are added up.

    (lldb) thread trace export folded -f stacks.txt -t all
  }];
  let Options = [
    Path<"f", "file", "Write to this file, replacing what it held. Required.">,
    ExportThreadOption,
    Flag<"T", "time", "Weigh stacks in nanoseconds, with untraced time in a frame of its own.">,
    FirstIdOption, LastIdOption];
  let Takes = ManyThreads;
}
