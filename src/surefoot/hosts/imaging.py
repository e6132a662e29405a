"""Builds the scripts that take a command's before-image, and reads what they report."""

import re
from collections.abc import Collection, Iterator
from shlex import join, quote

from surefoot.core.text import spelt_names
from surefoot.core.undo import Gap, GapKind
from surefoot.hosts import script
from surefoot.hosts.base import ImageRequest, Sealed
from surefoot.policy.shell.footprint import Footprint, Target
from surefoot.policy.shell.touches import Facet, Filling, Touch
from surefoot.policy.undo.accounts import dial_part

MOST_PATHS = 50
_FIREWALL = {"nft": "list_nft", "ufw": "list_ufw", "iptables": "list_iptables ip", "ip6tables": "list_iptables ip6"}
_LISTERS = (Filling.COPIES, Filling.UNTARS, Filling.UNZIPS)
_UNIT = re.compile(r"[\w*?][\w@:.*?\\-]*", re.ASCII)


def definitions(request: ImageRequest) -> str:
    name = f"{script.job_word(request.session)}/{script.job_word(request.call)}"
    listings = listings_of([request.footprint])
    parts = "".join(f'part {name} "$1" {command}; ' for name, command in listings.items())
    numbered = list(enumerate(request.targets))
    calls = "".join(f"target {n} {each.touch}; " for n, each in numbered if each.touch is not Touch.SHRED)
    shreds = "".join(f"shred_copies paths_{n}; " for n, each in numbered if each.touch is Touch.SHRED)
    detours = "".join(f"detour {n} {' '.join(map(glob_word, each.via))}; " for n, each in numbered if each.via)
    with_sudo = request.footprint.with_sudo if request.sudo else ()
    raised = [str(n) for n, each in numbered if each.pattern in with_sudo and each.touch is not Touch.SOURCE]
    raised += ["parts"] * ("" in with_sudo)
    functions = "\n".join(line for number, target in numbered for line in _functions(number, target))
    return (
        f"{library(listings)}\nsf_name={name} sf_base=$PWD sf_chowns={request.footprint.chowns:d}\n{functions}\n"
        f"parts() {{ {parts}:; }}; targets() {{ {calls}:; }}; shreds() {{ {shreds}:; }}\n"
        f"detours() {{ {detours}:; }}; sf_raised=' {' '.join(raised)} '\n"
    )


def read_report(request: ImageRequest, report: bytes) -> Sealed:
    lines = re.findall(r"^\0?(gap|image|path|part) (.*)", spelt_names(report), re.MULTILINE)
    found = {word: [rest for each, rest in lines if each == word] for word in ("gap", "image", "path", "part")}
    gaps = (gap.partition(" ") for gap in dict.fromkeys(found["gap"]))
    return Sealed(
        next(iter(found["image"]), None),
        tuple(sorted({*found["path"]})[:MOST_PATHS]),
        tuple(found["part"]),
        tuple(Gap(kind=GapKind(kind), path=at and request.targets[int(at)].pattern) for kind, _, at in gaps),
    )


def library(listings: Collection[str], *more: str) -> str:
    return script.load("images", *(["parts"] if listings else []), *(["vitals"] if "nft" in listings else []), *more)


def listings_of(footprints: Collection[Footprint], units: Collection[str] = ()) -> dict[str, str]:
    """The command that prints each part of the host that these may touch."""
    facets = {facet for each in footprints for facet in each.facets}
    names = {*units, *(unit for each in footprints for unit in each.units)}
    everything = ["*.service", "*.timer"] if Facet.PACKAGES in facets else []
    # systemctl adds no `.service` to a pattern.
    patterns = (f"{name}.service" if re.fullmatch(r"[^.]*[*?][^.]*", name) else name for name in sorted(names))
    listings = {"services": join(["list_units", *everything, *filter(_UNIT.fullmatch, patterns)])}
    listings = listings if Facet.SERVICES in facets or names else {}
    listings |= {str(facet): f"list_{facet}" for facet in facets & {Facet.PACKAGES, Facet.ACCOUNTS}}
    listings |= _FIREWALL if Facet.FIREWALL in facets else {}
    return listings | {
        dial_part(dial): join([f"list_{dial[0]}", dial[1]]) for each in footprints for dial in each.dials
    }


def _functions(number: int, target: Target) -> Iterator[str]:
    word = glob_word(target.pattern)
    sources = " ".join(map(glob_word, target.sources))
    paths = f'for each in {word}; do place_into "$each" {sources}; done' if sources else f"place_all {word}"
    if Filling.FOLLOWS in target.filling and target.origins:
        yield f'named_{number}() {{ cd "$sf_base" && {paths}; }}'
        paths = f"place_with_links {number}"
    elif Filling.FOLLOWS in target.filling:
        yield f"followed_{number}() {{ echo {'' if Filling.COPIES in target.filling else '-xtype d'}; }}"
    yield f'paths_{number}() {{ cd "$sf_base" && {paths}; }}'
    for lister in (each.name.lower() for each in _LISTERS if each in target.filling and each.name and target.origins):
        yield f'names_{number}() {{ cd "$sf_base" && names_it_{lister} {" ".join(map(glob_word, target.origins))}; }}'
    folder, slash, name = target.pattern.rpartition("/")
    slashed = f"/{name}"
    if "*" in name and "*" not in folder and target.touch in (Touch.WRITE, Touch.NEW, Touch.LINK, Touch.RELINK):
        yield f'folder_{number}() {{ cd "$sf_base" && cd -P {glob_word(folder + slash or ".")} && nul "${{PWD%/}}"; }}'
        yield f'matches_{number}() {{ nul "$1"{glob_word(slashed)}; }}'


def glob_word(pattern: str) -> str:
    """As a shell word in which only the wildcards and a leading `~` have a meaning."""
    home = re.match(r"~([A-Za-z_][\w.-]*)?(?=/|\Z)", pattern, re.ASCII)
    start = (home[0] if home[1] else '"$sf_home"') if home else "" if pattern.startswith("/") else "./"
    pieces = re.split(r"([*?]|\[[!^]?[\w*?.\[-]+\])", pattern[home.end() if home else 0 :], flags=re.ASCII)
    return start + "".join(piece if index % 2 else piece and quote(piece) for index, piece in enumerate(pieces))
