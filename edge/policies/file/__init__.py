"""Turns a YAML file into a `Policy`, or into a `PolicyError` that lists every problem in the file.

Loading has three stages: parse the YAML, validate it against the models, and build the automaton. Where it
can, a stage records a problem and continues, so that one run shows all problems, each with its line and
column.

- `load`: `load_policy` and `parse_policy`, which run the stages. Start here.
- `yamltree`: parses YAML into nodes that have line numbers, within limits on size and depth.
- `model`: the pydantic models that define the file's keys, and the JSON Schema made from them.
- `values`: how each kind of value is parsed.
- `validation`: runs a model on the nodes, and rewords pydantic's errors.
"""
