"""Reads the config file, and explains each mistake in it: where it is and the likely fix."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from monitor.config.base import config_folder
from monitor.config.settings import ENV_DELIMITER, ENV_PREFIX, Settings
from monitor.errors import UserError

MAX_CONFIG_BYTES = 1 << 20
MAX_PROBLEMS_SHOWN = 20

Place = tuple[str, ...]

_REQUIRED = "this key is required"

# Kubernetes sets these in every pod, for each Service whose name starts with ours.
_SERVICE_LINK = re.compile(r"(.*_)?(SERVICE_HOST=|SERVICE_PORT\w*=|PORT_\d+_[A-Z_]+=|PORT=(tcp|udp)://)")


def load_settings(path: Path | str) -> Settings:
    path = Path(path)
    tree, data = _read(path)
    problems = list(_unknown_variables())
    folder = config_folder.set(path.absolute().parent)
    try:
        settings = Settings(**data)
        mistakes = list(_missing_files(settings))
    except ValidationError as error:
        mistakes = _mistakes(error)
    except SettingsError as error:
        raise UserError(f'{ENV_PREFIX}* variables: {error}. Write lists as JSON: ["1h", "1d"]') from None
    finally:
        config_folder.reset(folder)
    problems += dict.fromkeys(
        _misspelt_model(path, data, place, text) or f"{_origin(path, tree, place)}: {'.'.join(place)}: {text}"
        for place, text in mistakes
    )
    if problems:
        more = len(problems) - MAX_PROBLEMS_SHOWN
        raise UserError("\n".join(problems[:MAX_PROBLEMS_SHOWN] + [f"and {more} more"] * (more > 0)))
    return settings


def explain(error: ValidationError, section: type[BaseModel]) -> str:
    """The mistakes in a section that was built from something other than a file."""
    return "\n".join(": ".join(filter(None, [".".join(at), text])) for at, text in _mistakes(error, section))


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"


class _Loader(yaml.SafeLoader):
    """Leaves values as text for their field to interpret, so that `no` and `01` stay what was typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=key.start_mark)
            if key.value in seen:
                problem = f"`{key.value}` appears twice; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
            key.tag = key.tag if key.tag.endswith(":merge") else self.DEFAULT_SCALAR_TAG
        return node


def _read(path: Path) -> tuple[yaml.Node, dict[str, Any]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UserError(f"{path}: a config may have at most {MAX_CONFIG_BYTES >> 20} MiB")
        loader = _Loader(content)
        tree = loader.get_single_node()
        data = tree and loader.construct_document(tree)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. `gapwatch init` writes a config from a sample") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, and a tag or alias is what an unquoted password looks like.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r"(alias|tag|handle) '.*", r"\1; put the value in quotes", error.problem or "")
        raise UserError(f"{path}:{line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError):
        raise UserError(f"{path}: not YAML text; save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    if tree is None or not isinstance(data, dict):
        raise UserError(f"{path}: expected keys and values, starting with `models:`")
    for key in data:
        # BaseSettings would take these for options of its own.
        if key.startswith("_"):
            raise UserError(f"{path}: {key}: unknown key; {suggestion(key, Settings.model_fields)}")
    return tree, {key: value for key, value in data.items() if value is not None}


def _variables() -> dict[str, Place]:
    return {
        name: tuple(name[len(ENV_PREFIX) :].lower().split(ENV_DELIMITER))
        for name, value in os.environ.items()
        if name.upper().startswith(ENV_PREFIX) and not _SERVICE_LINK.match(f"{name}={value}")
    }


def _unknown_variables() -> Iterator[str]:
    known = [
        ENV_DELIMITER.join(filter(None, [key, inner]))
        for key in Settings.model_fields
        for inner in _keys_at(Settings, (key,)) or [""]
    ]
    for name, place in _variables().items():
        nested = place[0] == "models" or _keys_at(Settings, place[:1])
        if place[0] not in Settings.model_fields or (len(place) > 1 and not nested):
            close = get_close_matches(ENV_DELIMITER.join(place), known, n=1)
            fix = f"did you mean {ENV_PREFIX}{close[0].upper()}?" if close else "unset it"
            yield f"{name}: this variable names no setting; {fix}"


def _misspelt_model(path: Path, data: dict[str, Any], place: Place, text: str) -> str | None:
    """A variable that misspells a model's name makes a new model, which then lacks its required keys."""
    models = data.get("models")
    if len(place) < 2 or place[0] != "models" or not isinstance(models, dict) or place[1] in models:
        return None
    names = [name for name, variable in _variables().items() if variable[:2] == place[:2]]
    if not names or not models or text != _REQUIRED:
        return None
    return f"{', '.join(names)}: {path} has no model `{place[1]}`; {suggestion(place[1], models)}"


def _missing_files(settings: Settings) -> Iterator[tuple[Place, str]]:
    for name, model in settings.models.items():
        if (path := model.reference.path) and not path.is_file():
            yield ("models", name, "reference", "path"), f"no file {path}; paths start at the config's folder"


def _mistakes(error: ValidationError, root: type[BaseModel] = Settings) -> list[tuple[Place, str]]:
    found: dict[Place, str] = {}
    for detail in error.errors(include_input=False, include_url=False):
        place = _follow(root, detail["loc"])[0]
        found.setdefault(place, _advice(detail, _keys_at(root, place[:-1]), place))
    # Each branch of a union reports; the one that got furthest is the one that was meant.
    parents = {place[:length] for place in found for length in range(len(place))}
    return [(place, text) for place, text in found.items() if place not in parents]


def _advice(detail: ErrorDetails, keys: list[str], place: Place) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return f"unknown key; {suggestion(place[-1], keys)}"
        case "missing":
            return _REQUIRED
        case "model_type" | "dict_type":
            return "expected keys and values, such as `{key: value}`"
        case "list_type":
            return "expected a list, such as `[a, b]`"
        case "string_pattern_mismatch" if detail["loc"][-1] == "[key]":
            return "a name may hold letters, digits, `_`, `.` and `-`, at most 100"
        case "byte_size" | "byte_size_unit":
            return "write a size with its unit, such as 500MB or 20GB"
    return detail["msg"].removeprefix("Value error, ").replace("Input should be", "should be")


def _follow(root: type[BaseModel], steps: Sequence[str | int]) -> tuple[Place, list[Any]]:
    """The keys among pydantic's steps, which also name the branches of unions; and the types there."""
    place: list[str] = []
    types: list[Any] = [root]
    for step in map(str, steps):
        sections = [kind for kind in types if _is_section(kind)]
        items = [get_args(kind)[-1] for kind in types if get_origin(kind) in (dict, list)]
        if step == "[key]" or (len(types) > 1 and _names_branch(step, types)):
            continue
        place.append(step)
        fields = [kind.model_fields[step].annotation for kind in sections if step in kind.model_fields]
        types = [branch for kind in fields or items for branch in _branches(kind)]
    return tuple(place), types


def _names_branch(step: str, types: list[Any]) -> bool:
    return "[" in step or step in [getattr(kind, "__name__", None) for kind in types]


def _branches(kind: Any) -> list[Any]:
    if get_origin(kind) in (None, dict, list):
        return [kind] if isinstance(kind, type) or get_origin(kind) else []
    return [branch for inner in get_args(kind) if inner is not type(None) for branch in _branches(inner)]


def _is_section(kind: Any) -> bool:
    return get_origin(kind) is None and issubclass(kind, BaseModel)


def _keys_at(root: type[BaseModel], place: Place) -> list[str]:
    return [key for kind in _follow(root, place)[1] if _is_section(kind) for key in kind.model_fields]


def _origin(path: Path, node: yaml.Node, place: Place) -> str:
    """The variable that sets this place, or else the nearest line of the file."""
    folded = tuple(step.lower() for step in place)
    for name, variable in _variables().items():
        if variable[: len(folded)] == folded:
            return name
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.MappingNode) and (hit := [at for at in node.value if at[0].value == step]):
            line, node = hit[-1][0].start_mark.line, hit[-1][1]
        elif isinstance(node, yaml.SequenceNode) and step.isdigit() and int(step) < len(node.value):
            node = node.value[int(step)]
            line = node.start_mark.line
    return f"{path}:{line + 1}"
