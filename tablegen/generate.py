#!/usr/bin/env python3
"""Turn llvm-tblgen's JSON dump of this folder into C tables, typed structs and a manual page."""

import json
import re
import sys
from pathlib import Path
from typing import Any

Record = dict[str, Any]

SETTINGS_PREFIX = "plugin.trace.intel-pt."
NOTICE = "Generated from the files in tablegen. Do not edit."
C_TYPES = {
    "flag": "bool ",
    "number": "uint64_t ",
    "size": "uint64_t ",
    "unlimited": "uint64_t ",
    "choice": "uint64_t ",
    "text": "const char *",
    "path": "const char *",
    "texts": "struct ptrail_texts ",
    "numbers": "struct ptrail_numbers ",
}
HAS_PRESENCE = {"number", "size", "unlimited"}
ON_ENTER = {
    "nothing": "",
    "same": "Enter repeats the command.",
    "continued": "Enter goes on from where the command stopped.",
}


def instances(dump: Record, class_name: str, order: str) -> list[Record]:
    def resolve(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if isinstance(value, dict):
            return {key: resolve(field) for key, field in dump[value["def"]].items()}
        return value

    records = [resolve({"def": name}) for name in dump["!instanceof"][class_name]]
    return sorted(records, key=lambda record: str(record[order]))


def paragraphs(text: str) -> list[str]:
    """Each paragraph on one line, but for examples, which keep their lines."""
    blocks = [block for block in re.split(r"\n\s*\n", text) if block.strip()]
    return [
        "\n".join(line.strip() for line in block.strip().splitlines())
        if is_example(block)
        else " ".join(block.split())
        for block in blocks
    ]


def is_example(paragraph: str) -> bool:
    return paragraph.lstrip().startswith("(lldb)")


def description(command: Record) -> list[str]:
    return paragraphs(command["Description"] + "\n\n" + ON_ENTER[command["OnEnter"]["Name"]])


def option_help(option: Record) -> str:
    default = f" The default is {option['Default']}." if option["Default"] != "0" else ""
    return " ".join(option["Help"].split()) + default


def spellings(option: Record) -> list[str]:
    value = f" <{option['Placeholder']}>" if option["Placeholder"] else ""
    short = [f"-{option['Letter']}{value}"] if option["Letter"] else []
    return [*short, f"--{option['Name']}{value}"]


def syntax(command: Record) -> str:
    flags = [o for o in command["Options"] if o["Letter"] and not o["Placeholder"]]
    words = [command["Path"]]
    if flags:
        words.append("[-" + "".join(sorted(option["Letter"] for option in flags)) + "]")
    words += [f"[{spellings(o)[0]}]" for o in command["Options"] if o not in flags]
    return " ".join([*words, command["Takes"]["Syntax"]]).strip()


def long_help(command: Record) -> str:
    """LLDB wraps each line of this and keeps its indentation."""
    blocks = description(command)
    if command["Options"]:
        blocks.append("Options:")
    for option in command["Options"]:
        first, *others = spellings(option)
        heading = " ".join([first, *(f"( {other} )" for other in others)])
        blocks.append(f"  {heading}\n      {option_help(option)}")
    return "".join(f"\n{block}\n" for block in blocks)


def c_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("??", "?\\?")


def c_name(text: str) -> str:
    return text.upper().replace("-", "_")


def c_field(value: Record) -> str:
    return {"continue": "continued"}.get(value["Field"], str(value["Field"]))


def c_struct(name: str, values: list[Record]) -> list[str]:
    members = {}
    for value in values:
        field = c_field(value)
        members[field] = f"    {C_TYPES[value['Type']]}{field};"
        if value["Type"] in HAS_PRESENCE:
            members[f"has_{field}"] = f"    bool has_{field};"
    return [f"struct {name} {{", *(members.values() or ["    char none;"]), "};"]


def c_header(commands: list[Record], settings: list[Record]) -> list[str]:
    lines = [f"/* {NOTICE} */", "#ifndef PTRAIL_COMMANDS_TABLES_H"]
    lines += ["#define PTRAIL_COMMANDS_TABLES_H", '#include "commands/framework/options.h"']
    lines += [
        f"#define PTRAIL_SETTINGS_PREFIX {c_string(SETTINGS_PREFIX)}",
        "struct ptrail_invocation;",
    ]
    for setting in settings:
        names = [f"PTRAIL_{c_name(setting['Name'])}_{c_name(c)}" for c in setting["Choices"]]
        if names:
            lines.append(f"enum {{ {', '.join(names)} }};")
    lines += c_struct("ptrail_settings", settings)
    for command in commands:
        name = command["!name"]
        lines += c_struct(f"ptrail_{name}_options", command["Options"])
        lines.append(
            f"struct ptrail_error *ptrail_invoke_{name}(struct ptrail_invocation *invocation, "
            f"const struct ptrail_{name}_options *options);"
        )
    return [*lines, "#endif"]


def c_option(struct: str, value: Record) -> str:
    fields = {
        "type": f"PTRAIL_OPTION_{c_name(value['Type'])}",
        "name": c_string(value["Name"]),
        "help": c_string(" ".join(value["Help"].split())),
        "offset": f"offsetof(struct {struct}, {c_field(value)})",
        "initial": value["Default"],
        "completion": f"PTRAIL_COMPLETE_{c_name(value['Completion'])}",
    }
    if value.get("Letter"):
        fields["letter"] = f"'{value['Letter']}'"
    if value["Type"] in HAS_PRESENCE:
        fields["flag_offset"] = f"offsetof(struct {struct}, has_{c_field(value)})"
    elif value["Implies"]:
        fields["flag_offset"] = f"offsetof(struct {struct}, {value['Implies'].replace('-', '_')})"
    else:
        fields["flag_offset"] = "PTRAIL_NO_FLAG"
    if value["Choices"]:
        choices = ", ".join(map(c_string, value["Choices"]))
        fields["choices"] = f"(const char *const[]){{{choices}, NULL}}"
    return c_initializer(fields)


def c_initializer(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f".{key} = {value}" for key, value in fields.items()) + "}"


def c_option_table(struct: str, values: list[Record]) -> str:
    rows = "".join(f"\n    {c_option(struct, value)}," for value in values)
    items = f"(const struct ptrail_option[]){{{rows}}}" if values else "NULL"
    return f"{{{items}, {len(values)}, sizeof(struct {struct})}}"


def c_command(command: Record) -> str:
    return c_initializer(
        {
            "path": c_string(command["Path"]),
            "summary": c_string(" ".join(command["Summary"].split())),
            "syntax": c_string(syntax(command)),
            "help": c_string(long_help(command)),
            "options": c_option_table(f"ptrail_{command['!name']}_options", command["Options"]),
            "most_arguments": f"(size_t){command['Takes']['Most']}",
            "completion": f"PTRAIL_COMPLETE_{c_name(command['Takes']['Completion'])}",
            "needs": f"PTRAIL_NEEDS_{c_name(command['Needs']['Name'])}",
            "on_enter": f"PTRAIL_REPEAT_{c_name(command['OnEnter']['Name'])}",
            "run": f"run_{command['!name']}",
        }
    )


def c_source(commands: list[Record], settings: list[Record]) -> list[str]:
    lines = [
        f"/* {NOTICE} */",
        '#include "commands/framework/command.h"',
        '#include "commands/tables.h"',
    ]
    lines += [
        f"static struct ptrail_error *run_{name}(struct ptrail_invocation *invocation, "
        f"const void *options) {{ return ptrail_invoke_{name}(invocation, options); }}"
        for name in (command["!name"] for command in commands)
    ]
    lines.append("const struct ptrail_command ptrail_commands[] = {")
    lines += [f"{c_command(command)}," for command in commands]
    lines += ["};", f"const size_t ptrail_command_count = {len(commands)};"]
    table = c_option_table("ptrail_settings", settings)
    return [*lines, f"const struct ptrail_option_table ptrail_setting_table = {table};"]


def markdown(text: str) -> str:
    """Keeps <placeholders> outside code spans from being read as HTML."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [part.replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def row(*cells: str) -> str:
    return "| " + " | ".join(markdown(cell).replace("|", "\\|") for cell in cells) + " |"


def manual_section(command: Record) -> list[str]:
    lines = ["", f"## {command['Path']}", "", f"    {syntax(command)}", ""]
    lines.append(markdown(command["Summary"]))
    for block in description(command):
        lines += ["", f"```\n{block}\n```" if is_example(block) else markdown(block)]
    if command["Options"]:
        lines += ["", row("Option", "Meaning"), "|---|---|"]
    return lines + [
        row(", ".join(f"`{spelling}`" for spelling in spellings(option)), option_help(option))
        for option in command["Options"]
    ]


def manual(commands: list[Record], settings: list[Record]) -> list[str]:
    lines = [f"<!-- {NOTICE} Build the target `manual` to refresh it. -->", ""]
    lines += ["# Commands and settings", "", "`help <command>` shows the same text in LLDB.", ""]
    lines += [row("Command", "Purpose"), "|---|---|"]
    lines += [
        row(f"[`{c['Path']}`](#{c['Path'].replace(' ', '-')})", c["Summary"]) for c in commands
    ]
    for command in commands:
        lines += manual_section(command)
    lines += ["", "## Settings", ""]
    lines.append(
        f"Each name begins with `{SETTINGS_PREFIX}`, and works with `settings set`, `show`, "
        "`list` and `clear`. A change applies from the next command on."
    )
    lines += ["", row("Setting", "Default", "Meaning"), "|---|---|---|"]
    return lines + [
        row(f"`{s['Name']}`", f"`{(s['Choices'] or [s['Default']])[0]}`", s["Help"])
        for s in settings
    ]


def check(command: Record) -> None:
    for key in ("Letter", "Name"):
        used = [option[key] for option in command["Options"] if option[key]]
        if len(used) != len(set(used)):
            sys.exit(f"{command['Path']}: two options have the same {key.lower()}")
    names = [option["Name"] for option in command["Options"]]
    if command["OnEnter"]["Name"] == "continued" and "continue" not in names:
        sys.exit(f"{command['Path']}: RepeatContinued needs ContinueOption")


def main() -> None:
    dump = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    commands = instances(dump, "Command", "Path")
    settings = instances(dump, "Setting", "Name")
    for command in commands:
        check(command)
    for name, render in {"tables.h": c_header, "tables.c": c_source, "commands.md": manual}.items():
        text = "\n".join(render(commands, settings)) + "\n"
        path = Path(sys.argv[2], name)
        # A file that keeps its date is not compiled again.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
