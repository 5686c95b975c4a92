"""Renders with Jinja2, set up as Transformers sets it up. Reads [[template, variables as JSON text], ...]."""

import functools
import json
import sys
from datetime import datetime

from jinja2.sandbox import SandboxedEnvironment


def raise_exception(message):
    raise ValueError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


# Transformers' own sandbox is the immutable one, which Kimi's template fails in because it appends to a list.
environment = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
environment.filters["tojson"] = tojson
environment.globals.update(raise_exception=raise_exception, strftime_now=lambda form: datetime.now().strftime(form))
compiled = functools.cache(environment.from_string)


def render(template, text):
    variables = json.loads(text)
    for message in variables.get("messages", []):
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    try:
        return compiled(template).render(variables)
    except Exception as error:  # noqa: BLE001 (a template may raise anything, and that is its result)
        return {"error": repr(error)}


json.dump([render(*job) for job in json.load(sys.stdin)], sys.stdout)
