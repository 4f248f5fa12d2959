"""Loads a policy from a file or from bytes, and reports all its problems at once."""

from contextlib import suppress
from hashlib import sha256
from os import PathLike, fspath
from pathlib import Path

from pydantic import ValidationError

from edge.http.networks import collapse
from edge.policies.core.automaton import AutomatonBuilder, CaseConflict, Tie
from edge.policies.core.forwarding import UPSTREAM, Forwarding
from edge.policies.core.matching import Policy
from edge.policies.core.own_pages import OwnPages
from edge.policies.core.paths import write_path
from edge.policies.core.patterns import EVERY_PATH, Pattern, parse_pattern
from edge.policies.core.problems import Problem, TooComplex, quoted
from edge.policies.core.routes import METHODS, Access, Route
from edge.policies.file.model import MAX_ROUTES, Defaults, PagesEntry, PolicyFile, RouteEntry
from edge.policies.file.validation import MAX_PROBLEMS, S, check_version, raise_problems, validate
from edge.policies.file.values import ANY_ORIGIN
from edge.policies.file.yamltree import YamlDocument, YamlNode, read_bytes, read_text, read_yaml

SHIPPED_POLICY = Path(__file__).parents[1] / "hwlab-v02.yaml"


def load_policy(path: str | PathLike[str]) -> Policy:
    """Raises PolicyError, also when the file cannot be read."""
    return parse_policy(read_bytes(Path(path)), fspath(path))


def parse_policy(data: bytes | str, name: str) -> Policy:
    """Raises PolicyError with every problem found. `name` is the file's name in messages."""
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    document = read_yaml(read_text(data, name), name)
    check_version(document, "version: 1 and a list of routes")
    routes, invalid_patterns = _routes(document, validate(PolicyFile, document, document.root))
    pages = _pages(document.root)
    try:
        automaton = AutomatonBuilder(routes, pages)
    except TooComplex as error:
        document.add_problem(document.root.find(["routes"]), str(error))
    else:
        # Do not report a tie on a path that an invalid route matches: once corrected, that route may win.
        ties = list(automaton.ties.values())[: MAX_PROBLEMS + 1]
        certain_ties = [
            tie for tie in ties if not any(pattern.matches(tie.example) for pattern in invalid_patterns)
        ]
        document.problems += [_tie_problem(name, tie) for tie in certain_ties]
        document.problems += [
            _case_conflict_problem(name, conflict) for conflict in automaton.case_conflicts.values()
        ]
    raise_problems(document)
    return Policy(name, sha256(data).hexdigest()[:12], tuple(routes), automaton.states, pages)


def _pages(root: YamlNode) -> OwnPages:
    node = root.children.get("pages")
    if node is None or (entry := _validate_alone(PagesEntry, node)) is None:
        return OwnPages()
    return OwnPages(entry.prefix, entry.help, entry.bundle, root.keys["pages"].line)


def _routes(document: YamlDocument, file: PolicyFile | None) -> tuple[list[Route], list[Pattern]]:
    """Return the valid routes, even if the file has problems, and the patterns of the invalid routes."""
    routes, invalid_patterns = [], []
    ids: dict[str, YamlNode] = {}
    listed = document.root.children.get("routes", YamlNode(1, 1))
    for index, node in enumerate(list(listed.children.values())[:MAX_ROUTES]):
        if len(document.problems) > MAX_PROBLEMS:
            # The remaining routes are not read, and any of them may resolve a tie.
            invalid_patterns.append(EVERY_PATH)
            break
        if not isinstance(node.data, dict):
            continue
        if (id_node := node.children.get("id")) and isinstance(id_node.data, str | int):
            if first := ids.get(str(id_node.data)):
                at = node if first is id_node else id_node  # a YAML alias makes both ids the same node
                document.add_problem(
                    at, f"duplicate id {quoted(first.data)}, first on line {first.line}; rename one"
                )
            ids.setdefault(str(id_node.data), id_node)
        entry = file.routes[index] if file else _validate_alone(RouteEntry, node)
        if "methods" not in node.data and str(node.data.get("access")).lower() != Access.DENY:
            document.add_problem(node, "the key 'methods' is missing; only a deny may leave it out")
        elif entry:
            routes.append(_route(entry, node, file.defaults if file else Defaults(), document.root))
            continue
        with suppress(ValueError):
            invalid_patterns.append(
                parse_pattern(path if isinstance(path := node.data.get("path"), str) else "")
            )
    return routes, invalid_patterns


def _validate_alone(model: type[S], node: YamlNode) -> S | None:
    """Validate one part, even if the file as a whole is invalid. Its problems are already recorded."""
    try:
        return model.model_validate(node.data)
    except ValidationError:
        return None


def _route(entry: RouteEntry, node: YamlNode, defaults: Defaults, root: YamlNode) -> Route:
    inherited = root.children["defaults"].keys if "defaults" in root.children else {}
    values = {key: getattr(entry if key in node.data else defaults, key) for key in Defaults.model_fields}
    if "pass_login" not in entry.model_fields_set | defaults.model_fields_set:
        values["pass_login"] = values["backend"] == UPSTREAM
    forwarding = Forwarding(**{key: values.pop(key) for key in Forwarding._fields})
    return Route(
        id=entry.id,
        methods=tuple(sorted(set(entry.methods), key=METHODS.index)),
        path=entry.path,
        pattern=parse_pattern(entry.path),
        access=entry.access,
        roles=frozenset(entry.roles),
        description=entry.description.strip() or None,
        line=node.line,
        column=node.column,
        key_lines={str(name): key.line for name, key in {**inherited, **node.keys}.items()},
        inherited=frozenset(Defaults.model_fields.keys() - node.data.keys()),
        accept_warnings=frozenset(entry.accept_warnings),
        forwarding=forwarding,
        networks=collapse(entry.networks),
        origins=frozenset(entry.origins) - {ANY_ORIGIN},
        any_origin=ANY_ORIGIN in entry.origins,
        **values,
    )


def _tie_problem(name: str, tie: Tie) -> Problem:
    first, second = tie.first, tie.second
    if first.pattern == second.pattern:
        fix = "they have the same path, so give the method to one of them"
    else:
        fix = f"narrow one, or add a route for {first.pattern.intersection(second.pattern)}"
    message = (
        f"{tie.method} {write_path(tie.example)} has no single winner: routes {quoted(first.id)} "
        f"(line {first.line}) and {quoted(second.id)} (line {second.line}) tie; {fix}"
    )
    return Problem(name, second.line, second.column, message)


def _case_conflict_problem(name: str, conflict: CaseConflict) -> Problem:
    where = f"on line {conflict.first.key_lines['path']}" if conflict.first else "in the edge's own pages"
    theirs, ours = map(quoted, conflict.literals)
    message = f"path: {ours} differs only in letter case from {theirs} {where}; spell them alike"
    return Problem(name, conflict.second.key_lines["path"], conflict.second.column, message)
