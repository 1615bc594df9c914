// What a command, an option and a setting consist of. generate.py turns the definitions in this
// folder into C tables, typed structs and docs/commands.md.

// A value that a user gives. It lands in the member `Field` of a generated struct.
class Value<string type, string name, string placeholder, string help> {
  string Type = type;
  string Name = name;
  string Placeholder = placeholder;
  string Help = help;
  string Field = !subst("-", "_", name);
  string Default = "0";       // a C expression; shown in the help unless it is 0
  list<string> Choices = [];
  // What Tab offers: "nothing", "path", "function", "source" (a file) or "module".
  string Completion = !if(!eq(type, "path"), "path", "nothing");
  string Implies = "";        // the name of a flag that this one also sets
}

class Option<string type, string letter, string name, string placeholder, string help>
    : Value<type, name, placeholder, help> {
  string Letter = letter;     // may be empty
}

// bool
class Flag<string letter, string name, string help, string implies = "">
    : Option<"flag", letter, name, "", help> {
  let Implies = implies;
}

// uint64_t, with a bool has_<field>. Decimal, or 0x, 0b or 0 for another base.
class Number<string letter, string name, string placeholder, string help, string initial = "0">
    : Option<"number", letter, name, placeholder, help> {
  let Default = initial;
}

// The same for a count of bytes, which may end in a unit such as KiB.
class Size<string letter, string name, string help, string initial = "0">
    : Option<"size", letter, name, "size", help> {
  let Default = initial;
}

// Takes no value, and sets the number `member` to UINT64_MAX. The later option wins.
class Unlimited<string letter, string name, string member, string help>
    : Option<"unlimited", letter, name, "", help> {
  let Field = member;
}

// const char *, null if absent.
class Text<string letter, string name, string placeholder, string help>
    : Option<"text", letter, name, placeholder, help>;

// The same, with a leading ~ expanded.
class Path<string letter, string name, string help> : Option<"path", letter, name, "path", help>;

// These two may be given several times, and fill `items` and `count`.
class Texts<string letter, string name, string placeholder, string help>
    : Option<"texts", letter, name, placeholder, help>;
class Numbers<string letter, string name, string placeholder, string help>
    : Option<"numbers", letter, name, placeholder, help>;

// Texts that Tab completes from the target's modules.
let Completion = "function" in {
class Function<string letter, string name, string help> : Text<letter, name, "function", help>;
class Functions<string letter, string name, string help> : Texts<letter, name, "function", help>;
}
let Completion = "source" in
class SourceLines<string letter, string name, string help> : Texts<letter, name, "file:line", help>;
let Completion = "module" in
class Modules<string letter, string name, string help> : Texts<letter, name, "module", help>;

// Settings live under plugin.trace.intel-pt.
class Setting<string type, string name, string help> : Value<type, name, "", help>;

class NumberSetting<string name, string initial, string help> : Setting<"number", name, help> {
  let Default = initial;
}

// Holds a PTRAIL_<NAME>_<CHOICE>. The first choice is the default.
class ChoiceSetting<string name, list<string> choices, string help>
    : Setting<"choice", name, help> {
  let Choices = choices;
}

class Arguments<string syntax, int most, string completion = "nothing"> {
  string Syntax = syntax;
  int Most = most;            // -1 for any number
  string Completion = completion;
}
def NoArguments : Arguments<"", 0>;
def OneThread : Arguments<"[<thread-index>]", 1, "thread">;
def ManyThreads : Arguments<"[<thread-index>... | all]", -1, "thread">;

// What must be there before a command runs.
class Need<string name> { string Name = name; }
def NeedsNothing : Need<"nothing">;
def NeedsTarget : Need<"target">;
def NeedsProcess : Need<"process">;   // a stopped one
def NeedsTrace : Need<"trace">;       // whose process may have exited

// What an empty line does after a command.
class Repeat<string name> { string Name = name; }
def RepeatNothing : Repeat<"nothing">;
def RepeatSame : Repeat<"same">;
def RepeatContinued : Repeat<"continued">;   // the same, with --continue

// `def x : Command<...>` is run by ptrail_invoke_x(), which is given a struct ptrail_x_options.
class Command<string path, string summary> {
  string Path = path;
  string Summary = summary;
  string Description = "";    // paragraphs are reflowed; lines that start with "(lldb)" are not
  list<Option> Options = [];
  Arguments Takes = NoArguments;
  Need Needs = NeedsTrace;
  Repeat OnEnter = RepeatNothing;
}

// Options that mean the same in every command that has them.
class CountOption<string initial, string help> : Number<"c", "count", "count", help, initial>;
class IdOption<string help> : Number<"i", "id", "id", help>;
class TimeOption<string help> : Flag<"t", "time", help>;
def AllOption : Unlimited<"a", "all", "count", "Show everything, however much there is.">;
def ForwardsOption : Flag<"f", "forwards", "Go from the oldest item to the newest.">;
def ContinueOption : Flag<"C", "continue", "Go on from where this command last stopped.">;
def JsonOption : Flag<"j", "json", "Write JSON.">;
def PrettyJsonOption : Flag<"J", "pretty-json", "Write indented JSON.", "json">;
def FileOption : Path<"F", "file", "Write to this file, replacing what it held.">;
