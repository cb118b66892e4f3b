"""The syntax of a model name: a kind, optionally followed by numbers or member models in parentheses."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from invsim.errors import InputError


@dataclass(frozen=True)
class ModelSpecification:
    text: str
    kind: str
    arguments: tuple[str, ...]

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse `kind(arguments)`, splitting at commas outside nested parentheses. Any other `text` is a bare kind.

        >>> ModelSpecification.from_text("Mean(ses, tsb(0.1,0.2))")
        ModelSpecification(text='Mean(ses, tsb(0.1,0.2))', kind='mean', arguments=('ses', 'tsb(0.1,0.2)'))
        """
        match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
        if not match:
            return cls(text, text.strip().lower(), ())
        arguments: list[str] = []
        for token in match[2].split(",") if match[2].strip() else ():
            if arguments and arguments[-1].count("(") > arguments[-1].count(")"):
                arguments[-1] += "," + token
            else:
                arguments.append(token)
        return cls(text, match[1].lower(), tuple(argument.strip() for argument in arguments))

    def parse_rates(self, *defaults: float) -> list[float]:
        """Return the arguments as smoothing rates, with `defaults` for those omitted."""
        return self._parse_numbers(defaults, lambda rate: 0 < rate <= 1, "smoothing rates above 0 and at most 1")

    def parse_periods(self, default: int) -> int:
        """Return the only argument as a number of periods, or `default` if it is omitted."""
        expected = "a whole number of periods from 1 to 1,000,000"
        return int(self._parse_numbers((default,), lambda count: 1 <= count <= 1e6 and count % 1 == 0, expected)[0])

    def validate_argument_count(self, defaults: tuple[float, ...]) -> None:
        if len(self.arguments) > len(defaults):
            raise self.build_error(f"too many arguments, expected the form {self._format_example(defaults)}")

    def build_error(self, repair: str) -> InputError:
        return InputError(f'models: invalid model "{self.text}"; {repair}.')

    def _parse_numbers(self, defaults: tuple[float, ...], is_valid: Callable[..., bool], expected: str) -> list[float]:
        self.validate_argument_count(defaults)
        with suppress(ValueError):
            numbers = [*map(float, self.arguments), *defaults[len(self.arguments) :]]
            if all(map(is_valid, numbers)):
                return numbers
        raise self.build_error(f"expected {expected}, as in {self._format_example(defaults)}")

    def _format_example(self, defaults: tuple[float, ...]) -> str:
        return f'"{self.kind}({",".join(map(str, defaults))})"' if defaults else f'"{self.kind}"'


def split_model_names(text: str) -> list[str]:
    """Split `text` at commas and spaces outside parentheses.

    >>> split_model_names("auto,tsb(0.1, 0.2) ses"), split_model_names("mean (ses, sba)")
    (['auto', 'tsb(0.1, 0.2)', 'ses'], ['mean(ses, sba)'])
    """
    names, depth = [""], 0
    for character in re.sub(r"\s+\(", "(", text):
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in ", ":
            names.append("")
        else:
            names[-1] += character
    return list(filter(None, names))
