"""Whether a goal needs a plan, and the prompt that asks for one."""

import re
from collections.abc import Sequence

from runs.coding.context.choose import choose, overview
from runs.coding.context.clues import Clues
from runs.coding.context.excerpts import characters, clipped
from runs.coding.context.files import Files
from runs.coding.context.trail import Trail
from runs.coding.prompts.render import render
from runs.coding.secrets import mask
from runs.llm.messages import Message
from sandbox.git.tree import Tree

_MANY = 4
_MAKE = r"(?:add|build|create|implement|write|develop|provide|expose|introduce|migrate|port|support|document|set up)"
_DELIVERABLE = re.compile(rf"(?i)(?:^|[.;,:] |\n|\b(?:and|then|also) |\d\) )(?:[-*] |\d+[.)] |\[ \] )*+{_MAKE} ")
_ITEM = re.compile(r"(?m)^ ?(?:[-*•]|\d+[.)]) +\S|\(\d\) ")
_BUILDS = re.compile(rf"(?i)\W*(?:please )?{_MAKE}\b")
_PRODUCT = r"(?:app|application|service|system|project|library|tool|site|website|platform|everything|all|what)"
_SPECIFICATION = re.compile(
    r"(?i)\b(?:build|implement|create|write|develop) (?:"
    rf"(?:[\w-]+ ){{0,4}}{_PRODUCT} (?:[\w-]+ ){{0,4}}?(?:described|specified|according to|from|in|per|of)\b"
    r" (?:[\w-]+ ){0,3}`?[\w/]{0,60}(?:spec|requirements|design|readme|prd)"
    r"|(?:(?:the|this|its|whole|full|entire|it|from) ){0,4}`?(?:\w+/)?spec(?:ification)?s?\b)"
)
_ENUMERATION = re.compile(rf"(?i)\b{_PRODUCT} (?:with|that has|including):? ([^.\n]{{1,1000}})")
_BUG_REPORT = re.compile(
    r"(?im)\A\W{0,9}(?:fix|bug)\b|\A.{0,200}\b(?:crash\w*|breaks|when (?:you|I))\b|to reproduce|^traceback \("
    r"|^\W{0,9}(?:expected|actual)(?: \w+)?\W{0,9}(?::|$)"
)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_DOCUMENT = re.compile(r"(?i)(?:readme|spec\w*|requirements|design|prd)\.(?:md|rst)|(?:readme|spec\w*)(?:\.txt)?")


def needs_plan(goal: str) -> bool:
    """True only for a goal that clearly has many parts: a plan costs a call, and a person's time to approve it."""
    prose = _CODE.sub("", goal)
    if _BUG_REPORT.search(prose):
        return False
    if _SPECIFICATION.search(prose) or len(_DELIVERABLE.findall(prose)) >= _MANY:
        return True
    # A list under "Add a function that" gives rules for one thing; under "Build a service with" it gives parts.
    heading = prose.lstrip().partition("\n")[0][:300]
    lists_parts = re.search(
        rf"(?i)\b(?:{_PRODUCT}|features|parts|modules|components|deliverables|following)\b", heading
    )
    listed = max([len(_ITEM.findall(prose)), *(parts.count(",") + 1 for parts in _ENUMERATION.findall(prose))])
    return bool(_BUILDS.match(heading) and lists_parts and listed >= _MANY)


def planner_messages(
    goal: str, tree: Tree, failures: str, notes: Sequence[str], hidden_tests: Sequence[str], window: int
) -> list[Message]:
    files, room, system = Files(tree, hidden_tests), characters(window), render("planner")
    values = {
        "goal": mask(goal),
        "failures": clipped(mask(failures), room // 6),
        "notes": [clipped(mask(note), room // 6 // len(notes)) for note in notes],
        "overview": overview(files, min(200, room // 300)),
    }
    documents = [name for name in tree.children() if _DOCUMENT.fullmatch(name) and name in files]
    places = [path for path, _ in files.named_in(goal)] or documents
    trail = Trail(files, Clues(goal, [], frozenset(), {path: [] for path in places}))
    room -= len(system) + len(render("plan", excerpts=[], **values))
    prompt = render("plan", excerpts=choose(trail, min(room, 2 * trail.named_size + 6000)), **values)
    return [Message(role="system", content=system), Message(role="user", content=prompt)]
