"""Writes docs/commands.md. Run it from tests/ with `python -m support.reference`."""

from support.running import ROOT, cli

PATH = ROOT / "docs" / "commands.md"


def reference():
    from keepnet.cli.options import keepnet

    cli("--version")  # loads the commands
    parts = ["# Commands\n\nThis page is generated from `--help`, and a test keeps it true.\n"]
    with keepnet.make_context("keepnet", [], resilient_parsing=True, terminal_width=118) as root:
        for name in keepnet.list_commands(root):
            command = keepnet.commands[name]
            context = command.context_class(command, root, name)
            text = command.get_help(context)
            before, _, rest = text.partition("\nEverywhere:\n")
            shared, _, examples = rest.partition("\nExamples:")
            parts.append(f"## {name}\n\n```text\n{before}\nExamples:{examples}\n```\n")
    parts.insert(1, f"## Every command\n\n```text\n{shared}```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(reference())
