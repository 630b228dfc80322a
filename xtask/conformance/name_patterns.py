"""Writes short regexes for sets of tensor names, which Python and Rust read alike."""

import re
from collections import Counter
from collections.abc import Iterable

NUMBER = r"\d+"
END = "$"

# The regexes for a name's dotted parts, and then `END`; or some of those in a row.
Parts = tuple[str, ...]


def split(name: str) -> Parts:
    parts = name.split(".")
    return (*(NUMBER if part.isdigit() else re.escape(part) for part in parts), END)


def runs(parts: Parts) -> set[Parts]:
    """Each run of the parts that says more than "a weight" or "a layer"."""
    spans = [(i, j) for j in range(len(parts) + 1) for i in range(j)]
    vague = {NUMBER, END, "weight", "bias"}
    return {parts[i:j] for i, j in spans if not vague.issuperset(parts[i:j])}


def covering(wanted: set[str], others: set[str]) -> set[str]:
    """Regexes that find all of `wanted`, under any prefix, and few of `others`."""
    left = set(map(split, wanted))
    unsafe = {run for parts in set(map(split, others)) - left for run in runs(parts)}
    # A name that is the end of another cannot be told from it, so both are found.
    chosen = {parts for parts in left if runs(parts) <= unsafe}
    left = {parts for parts in left - chosen if not runs(parts) & chosen}
    while left:
        found = Counter(run for parts in left for run in runs(parts) - unsafe)
        best = min(found, key=lambda run: (-found[run], run[-1] != END, len(run), run))
        chosen.add(best)
        left = {parts for parts in left if best not in runs(parts)}

    ends = {run[:-1] for run in chosen if run[-1] == END}
    patterns = {rf"\b{factored({run})}\b" for run in chosen if run[-1] != END}
    return patterns | {rf"\b{factored(ends)}$"} if ends else patterns


def exactly(wanted: set[str], others: set[str]) -> str:
    """A regex for whole names of `wanted`, less any that only a number tells from `others`."""
    names = set(map(split, wanted)) - set(map(split, others))
    return f"^{factored({parts[:-1] for parts in names})}$" if names else ""


def dotted_parts(parts: set[str]) -> str:
    """A regex for the names that have one of `parts` as a whole part."""
    return rf"(^|\.){either(map(re.escape, parts))}(\.|$)" if parts else ""


def unimplied(patterns: set[str], known: set[str]) -> set[str]:
    """The patterns, less those that are `known` or that spell out another."""
    plain = {p for p in patterns | known if re.fullmatch(r"[\w.]+", p)}
    implied = {p for p in plain if any(other in p for other in plain - {p})}
    return patterns - known - implied


def factored(names: set[Parts]) -> str:
    """A regex for the names, which says a common start only once."""
    choices = [head for head, *tail in names if not tail]
    tails = {
        head: {name[1:] for name in names if name[0] == head and name[1:]}
        for head, *tail in sorted(names)
        if tail
    }
    for head, rest in tails.items():
        if rest <= names:
            optional = rf"({head}\.)?{factored(rest)}"
            left = names - rest - {(head, *tail) for tail in rest}
            return either([optional, factored(left)]) if left else optional
    return either(choices + [rf"{h}\.{factored(rest)}" for h, rest in tails.items()])


def either(choices: Iterable[str]) -> str:
    first, *others = sorted(choices)
    return f"({'|'.join([first, *others])})" if others else first
