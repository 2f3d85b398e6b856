"""Where instructions come from. A record holds the number of a site, and each site names its caller's.

A front end makes the sites. It may defer the work, since few are ever reported.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple


class Site(NamedTuple):
    """A call in a kernel's source. Sites within a vector function or a formula lead out only as far as its body."""

    file: str
    line: int
    function: str
    caller: int = 0  # the site of the call of `function`, or 0
    in_routine: bool = False  # the line is the emulator's own
    callee: str = ""
    operand_names: tuple[str, ...] = ()  # what the call passes to `callee` by position, without offsets
    spell: Callable[[str], str] = str  # puts a message, which is worded for Python, into the file's language
    defines: bool = False  # the line heads `function`, and stands for what that does unasked


UNKNOWN = Site("<kernel>", 0, "")
_sites: list[Site | Callable[[], Site]] = [UNKNOWN]
_lock = threading.Lock()
SOURCES: set[str] = set()  # the files that sites lie in, which may hold waivers


def defer(resolve: Callable[[], Site], *files: str) -> int:
    """A new number, for a site that is worked out when someone asks. It lies in one of `files`."""
    with _lock:
        SOURCES.update(files)
        _sites.append(resolve)
        return len(_sites) - 1


@cache
def intern(site: Site) -> int:
    return defer(lambda: site, site.file)


def site_count() -> int:
    return len(_sites)


def site_at(number: int) -> Site:
    site = _sites[number]
    if not isinstance(site, Site):
        site = _sites[number] = site()
    return site


def chained(sites: Sequence[Site], caller: int) -> Site:
    """The first of `sites`, each of which is called from the next, and the last from `caller`."""
    for site in reversed(sites):
        caller = intern(site._replace(caller=caller))
    return site_at(caller)


@cache
def graft(inner: int, outer: int) -> int:
    """The site `inner` of a body that was called at `outer`."""
    return defer(lambda: chained(stack_of(inner), outer)) if inner and outer else inner or outer


def stack_of(number: int, call_site: int = 0) -> list[Site]:
    """A site and its callers, innermost first. `call_site` is that of the vector function which holds it."""
    stack = []
    while (site := site_at(number)) is not UNKNOWN:
        stack.append(site)
        number = site.caller
    return stack + stack_of(call_site) if call_site else stack


def user_stack(number: int, call_site: int = 0) -> list[Site]:
    """The same without the lines of the emulator's routines."""
    return [site for site in stack_of(number, call_site) if not site.in_routine]


def outside_routines(number: int) -> int:
    """The site from which the user's code has called the routine that holds this one."""
    while (site := site_at(number)).in_routine and site.caller:
        number = site.caller
    return number
