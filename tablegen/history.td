// Commands that show and move a thread's position in its trace.

def backtrace : Command<"thread trace backtrace", "Show the call stack at an item of the trace."> {
  let Description = [{
    With no id, that is the thread's position, which is at first its newest instruction. Frames
    come from the calls and returns in the trace, so they are right even where the program's stack
    is damaged. Each carries the id at which it was entered, if the trace holds that.

    A frame marked [tail call] has left by a jump and is no longer on the real stack. One marked
    [presumed] is suggested by the trace and not proved, as after a gap.

    (lldb) thread trace backtrace --id 246218
    (lldb) thread trace backtrace --json all
  }];
  let Options = [
    IdOption<"Show the stack at this item.">,
    CountOption<"300", "Stop after this many frames.">,
    AllOption,
    ContinueOption,
    JsonOption,
    PrettyJsonOption,
    FileOption
  ];
  let Takes = ManyThreads;
  let OnEnter = RepeatContinued;
}

def search : Command<"thread trace search", "Find where a function, a line or an unwind ran."> {
  let Description = [{
    Hits come newest first, so --count 1 means the last time. The options that say what to
    look for may be repeated and mixed. The hits of several threads are merged by time, and those
    whose order the clock cannot tell are marked.

    (lldb) thread trace search --name parse_header --count 1
    (lldb) thread trace search --unusual
    (lldb) thread trace search -y queue.c:17 --from 15
    (lldb) thread trace search -y bank.c:13 -y bank.c:16 --forwards --time all
  }];
  let Options = [
    Functions<"n", "name", "Find entries to this function, also where it is inlined.">,
    Texts<"r", "regex", "regex", "The same for each function whose name matches this regular expression.">,
    SourceLines<"y", "line", "Find where a breakpoint on this line would have stopped.">,
    Text<"", "from", "line", "With --line, find only the arrivals from this line of the same call, which `dump lines` counts as \"to <line>\".">,
    Numbers<"", "address", "address", "Find the instruction at this address.">,
    Flag<"u", "unusual", "Find exceptions, longjmps, signals, stack switches, aborted "
                         "transactions, mismatched returns and jumps to unmapped addresses.">,
    Text<"w", "write", "variable or address", "Find the writes to this memory by all threads, with the old and the new value.">,
    Number<"", "size", "bytes", "With --write, how many bytes to look at. For a variable the default is its size.">,
    Text<"", "condition", "expression", "Keep only the hits at which this holds. It may use registers and variables.">,
    CountOption<"20", "Stop after this many hits.">,
    AllOption,
    ForwardsOption,
    IdOption<"Begin at this item.">,
    ContinueOption,
    TimeOption<"Show the clock readings on either side of each hit, and its CPU.">,
    JsonOption,
    PrettyJsonOption,
    FileOption
  ];
  let Takes = ManyThreads;
  let OnEnter = RepeatContinued;
}

def goto : Command<"thread trace goto", "Move the current thread's position in its trace."> {
  let Description = [{
    The id of an event or an error stands for the instruction before it. The process moves with
    it, and `end` leads back to the present.

    (lldb) thread trace goto 246218
  }];
  let Takes = Arguments<"<id> | start | end", 1>;
}

class StepCommand<string name, string summary, string description>
    : Command<"thread trace " # name, summary> {
  let Description = description;
  let Options = [
    Flag<"R", "reverse", "Go back in time.">,
    CountOption<"1", "Do it this many times, unless something else stops it.">
  ];
  let Takes = OneThread;
  let OnEnter = RepeatSame;
}

def step_in : StepCommand<"step-in", "Move through the trace by a source line, into calls.", [{
  Like `thread step-in`, it passes over functions that have no debug information or that match
  target.process.thread.step-avoid-regexp. In reverse it enters a call at its last line.
}]>;

def step_over : StepCommand<"step-over", "Move through the trace by a source line, over calls.", [{
  In reverse it goes to the start of the present line or, from there, of the line that ran before.
}]>;

def step_out : StepCommand<"step-out", "Move through the trace out of the present call.", [{
  It ends where the caller goes on, be that after a return, in a catch block or after a longjmp. In
  reverse it ends at the call instruction.
}]>;

def step_inst : StepCommand<"step-inst", "Move through the trace by one instruction.", "">;

def continue : StepCommand<"continue", "Move through the trace to a breakpoint.", [{
  It stops at a breakpoint or a watchpoint in any thread, at a gap, or at the end of the trace.
  Breakpoints count their hits and run their commands as usual. Conditions need recorded values.

  (lldb) breakpoint set --name free
  (lldb) thread trace continue --reverse
}]>;
