// Commands that list a thread's items, or count them.

def dump_instructions
    : Command<"thread trace dump instructions", "List the instructions that a thread ran."> {
  let Description = [{
    A thread's trace is a row of items: instructions, events and errors. Each is shown with its id,
    which counts from 0 for the oldest and is accepted by every command with an --id option. The
    list begins with the newest item, and errors are always shown. A PTWRITE instruction is
    followed by its payload.

    (lldb) thread trace dump instructions --events --count 30
    (lldb) thread trace dump instructions --forwards --all --raw --file listing.txt
  }];
  let Options = [
    CountOption<"20", "Stop after this many instructions.">,
    AllOption,
    ForwardsOption,
    IdOption<"Begin at this item.">,
    Number<"s", "skip", "count", "First pass over this many items of any kind.">,
    ContinueOption,
    Flag<"e", "events", "Show events too.">,
    Flag<"E", "only-events", "Show only events and errors, however many there are.", "events">,
    Flag<"r", "raw", "Show addresses, with no symbols or disassembly.">,
    Flag<"k", "kind", "Show each instruction's kind of control flow.">,
    TimeOption<"Show each item's time, in nanoseconds since the trace began.">,
    JsonOption,
    PrettyJsonOption,
    FileOption
  ];
  let Takes = OneThread;
  let OnEnter = RepeatContinued;
}

def dump_info : Command<"thread trace dump info", "Count a thread's items, events and errors."> {
  let Description = [{
    Also shows the memory and time that decoding took. A failure to work out a time is counted
    apart from the errors, since it leaves no gap among the items. The JSON is one object for each
    thread.
  }];
  let Options = [JsonOption, Flag<"v", "verbose", "Has no effect.">];
  let Takes = ManyThreads;
}
