"""YAML bombs that must be refused early, each with the limit that stops it. bench/policy.py times them."""

BOMBS = {
    "aliases": (
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(15)),
        "limit of 100,000 values",
    ),
    "merges": (
        "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(15)),
        "limit of 100,000 values",
    ),
    "aliases of a long text": (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 50_000}]", "limit of 100,000 values"),
    "many values": (f"a: [{'1,' * 500_000}]", "limit of 100,000 values"),
    "brackets": ("[" * 1_000_000, "limit of 20 levels"),
    "dashes": ("- " * 500_000, "limit of 20 levels"),
    "nested aliases": (
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [[[[*a{n}]]]]\n" for n in range(200)),
        "limit of 20 levels",
    ),
    "size": ("#" * 30_000_000, "limit of 1 MiB"),
}


def overlapping_denies(literal):
    """A policy of nine routes that loads quickly. Comparing two with different literals takes seconds."""
    routes = ['{id: all, methods: GET, path: "/v1/{rest...}", access: public}']
    for at in range(8):
        path = "/".join(literal if n == at else f"{{p{n}}}" for n in range(8))
        routes.append(f'{{id: deny-{at}, path: "/v1/{path}", access: deny}}')
    return "version: 1\nroutes:\n" + "".join(f"  - {route}\n" for route in routes)
