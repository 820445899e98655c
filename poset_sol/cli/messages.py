"""Errors as the one or two lines that a user needs."""

import argparse
import re

# jsonargparse reports every type of a union that it tried, at every level of nesting.
_NOISE = re.compile(
    r"""Does\ not\ validate\ against.* | Subtypes:.* | Errors: | Given\ value\ type:.*
      | Problem\ with\ given\ class_path.*: | Type\ .*\ or\ a\ callable\ class:
      | -\ Expected\ a\ <class\ 'NoneType'> | -\ Expected\ a\ path\ but.*
      | \.\ Got\ value:\ Namespace.* | Given\ value:\ (NestedArg|Namespace|\{).*""",
    re.VERBOSE,
)
_KEY = re.compile(r'Parser key "([^"]+)":')


def explain(error: Exception) -> str:
    """The error's message in at most two lines."""
    text = str(error)
    if isinstance(error, argparse.ArgumentError) and (keys := _KEY.findall(text)):
        cause = re.sub(r"<class '(.+?)'>", r"\1", _KEY.sub("", _NOISE.sub("", text)))
        lines = [line.strip(" -.") for line in cause.splitlines()]
        return f"--{'.'.join(keys)}: {'; '.join(filter(None, lines))}"
    first, *rest = [line.strip() for line in text.strip().splitlines() or [repr(error)]]
    return f"{first}\n{' '.join(rest)}".rstrip()
