"""Write docs/settings.md from the settings' own definitions."""

from pathlib import Path

from invsim.config.template import format_settings_reference

INTRODUCTION = """# Settings

A setting has one name: as a key of a scenario file (`lead_time = 2`), a flag (`--lead-time 2`), a Python keyword and,
where marked, a column of the items table. The higher layer wins: what-if, plan, item cell, supplier, flag or keyword,
scenario file, default. On the command line, `plans`, `suppliers` and `what_if` are `--plan`, `--supplier` and `--vary`.

A scenario file is TOML, with paths relative to the file. `format = 1` is its version, and an unknown key is refused.
`invsim init sales.csv` writes one with every setting as a comment.

"""

if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(INTRODUCTION + format_settings_reference(), encoding="utf-8")
