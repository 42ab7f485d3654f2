"""Writes the call of a generated `forward`, whose inputs and outputs may be lists and structs."""

import re

MOST_POSITIONAL = 4
NUMBERED = re.compile(r"(.+?[._/])(\d+)(?:[._/](.*))?")


def groups_of(names, source):
    """For each parameter or result, its place in `names`; for a list, its items' places.

    An item is a dictionary by member, where None stands for a bare tensor.
    """
    cuts = [NUMBERED.fullmatch(name) for name in names]
    lists = {cut[1] for cut in cuts if cut and f" items, from `{cut[0]}` " in source}
    groups = {}
    for place, cut in enumerate(cuts):
        if cut and cut[1] in lists and len(names) > MOST_POSITIONAL:
            member = cut[3] and re.sub(r"\W", "_", cut[3])
            groups.setdefault(cut[1], {}).setdefault(int(cut[2]), {})[member] = place
        else:
            groups[place] = place
    return list(groups.values())


def structs_of(source):
    """The names of each struct's public members."""
    found = re.findall(r"pub struct (\w+) \{\n(.*?)^\}", source, re.DOTALL | re.MULTILINE)
    return {name: re.findall(r"^    pub (\w+):", body, re.MULTILINE) for name, body in found}


def struct_source(path, members, values):
    return f"{path} {{ {', '.join(map(': '.join, zip(members, values, strict=True)))} }}"


def arguments_source(module, names, source):
    """`source` is the crate's lib.rs, which is mounted as `module`."""
    structs = structs_of(source)

    def item(places):
        values = [f"files.input({place})" for place in places.values()]
        if None in places:
            return values[0]
        name = next(name for name, members in structs.items() if members == list(places))
        return struct_source(f"{module}::{name}", places, values)

    arguments = [
        f"vec![{', '.join(item(group[i]) for i in range(len(group)))}]"
        if isinstance(group, dict)
        else f"files.input({group})"
        for group in groups_of(names, source)
    ]
    if "Inputs" in structs:
        return struct_source(f"{module}::Inputs", structs["Inputs"], arguments)
    return ", ".join(arguments)


def results_source(names, source):
    """An expression on `result` for each of the outputs `names`."""
    groups = groups_of(names, source)
    members = structs_of(source).get("Outputs", range(len(groups)))
    results = {}
    for member, group in zip(members, groups, strict=True):
        whole = f"result.{member}" if len(groups) > 1 else "result"
        if not isinstance(group, dict):
            results[group] = whole
            continue
        for index, places in group.items():
            for name, place in places.items():
                results[place] = f"{whole}[{index}]{f'.{name}' if name else ''}.clone()"
    return [results[place] for place in range(len(names))]
