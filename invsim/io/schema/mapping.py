"""The role of each column: from the settings, else from an export profile, else from evidence or a question."""

from collections.abc import Sequence

from invsim.config.input_settings import InputSettings
from invsim.config.table_mappings import ROLE_SETTINGS
from invsim.errors import InputError, format_suggestion
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import exclude_headers, find_header, find_headers, format_headers
from invsim.io.parsing.table import Table
from invsim.io.schema.profiles import find_profile


def resolve_header(table: Table, name: str, setting: str) -> str:
    """Return the header of `table` that is `name` in any letter case. `setting` is the origin of `name`."""
    if header := name if name in table.headers else find_header(table.headers, [name]):
        return header
    hint = format_suggestion(name, table.headers) or f" The columns are {format_headers(table.headers, 30)}."
    raise InputError(f'{table.name}: invalid {setting} "{name}"; there is no such column.{hint}')


def resolve_columns(
    table: Table, table_kind: str, settings: InputSettings, is_strict: bool = True
) -> dict[str, list[str]]:
    """Return the headers of each role that `settings` assign. Unless `is_strict`, skip those that `table` lacks."""
    columns = {}
    for role, names in settings.get_columns(table_kind).items():
        present = [name for name in names if name and (is_strict or find_header(table.headers, [name]))]
        if present or not any(names):
            columns[role] = [resolve_header(table, name, format_role_option(table_kind, role)) for name in present]
    return columns


def format_role_option(table_kind: str, role: str) -> str:
    setting = ROLE_SETTINGS.get(role) if table_kind == "demand" else None
    return f"--{setting.replace('_', '-')}" if setting else f"--column {table_kind}.{role}"


def format_samples(table: Table, headers: Sequence[str]) -> str:
    """Return `headers`, each with its first distinct values."""
    samples = {header: [text[:25] for text in dict.fromkeys(table.sample_texts(header))][:3] for header in headers[:12]}
    return ", ".join(f'"{header}" ({", ".join(texts) or "empty"})' for header, texts in samples.items())


class ColumnRoles:
    """The roles of one table. Those that `given` and the profile leave open are added as they are decided."""

    def __init__(self, table: Table, table_kind: str, context: ReadContext) -> None:
        self.table, self.table_kind, self.context = table, table_kind, context
        self.given = resolve_columns(table, table_kind, context.settings, is_strict=False)
        self.profile, self.assigned = find_profile(table.headers, table_kind), dict(self.given)
        for role, names in self.profile.columns.items():
            headers = find_headers(self.unassigned, names)
            if role == "label":
                self.assigned[role] = self.get(role) + headers
            elif role != "unique_id" and role not in self.given and (found := [*filter(table.sample_texts, headers)]):
                self.assigned[role] = found[:1]

    @property
    def unassigned(self) -> list[str]:
        return exclude_headers(self.table.headers, {header for headers in self.assigned.values() for header in headers})

    def get(self, role: str) -> list[str]:
        return self.assigned.get(role, [])

    def assign(self, role: str, headers: list[str]) -> list[str]:
        """Give `role` to `headers` unless it is assigned, and return its headers."""
        return self.assigned.setdefault(role, headers)

    def select(self, role: str, content: str, evident: Sequence[str], candidates: Sequence[str] = ()) -> str:
        """Return the column of `role`: the only `evident` one, or else ask and return the likeliest for now."""
        if not self.get(role):
            if not (options := list(evident or candidates)):
                raise InputError(
                    f"{self.table.name}: none of {format_samples(self.table, self.table.headers)} is recognised as "
                    f"{content}; name the column with {format_role_option(self.table_kind, role)}."
                )
            if len(evident) != 1:
                self.ask(role, options[:1], f"which column has {content}? {format_samples(self.table, options)}.")
            self.assigned[role] = options[:1]
        return self.assigned[role][0]

    def ask(self, role: str, headers: list[str], question: str) -> list[str]:
        """Record `question`, whose likeliest answer is that `headers` have `role`, and continue with that answer."""
        setting = ROLE_SETTINGS.get(role) if self.table_kind == "demand" and len(headers) == 1 else None
        answer = {setting: headers[0]} if setting else {"columns": {self.table_kind: {role: headers or [""]}}}
        self.context.add_question(f"{self.table.name}: {question}", answer)
        self.assigned[role] = self.get(role) + headers if role == "label" else headers
        return headers

    def describe(self, text: str, derived_headers: Sequence[str] = ()) -> None:
        """Record the description `text`, and for `invsim init` the roles of the columns that the file has."""
        export = f"read as {self.profile.name}; " if self.profile.name else ""
        self.context.descriptions.append(text.replace(f"{self.table.name}: ", f"{self.table.name}: {export}", 1))
        columns = self.context.columns.setdefault(self.table_kind, {})
        roles = {role: headers for role, headers in self.assigned.items() if headers and role != "label"}
        columns |= {role: headers for role, headers in roles.items() if headers[0] not in derived_headers}
