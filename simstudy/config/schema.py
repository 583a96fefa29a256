"""The JSON Schema of a config, for editors. It knows the keys and shapes, but not the functions."""

from __future__ import annotations

import json
from typing import Any

from simstudy.config import blocks, keys

Shape = dict[str, Any]


def _ref(shape: str) -> Shape:
    return {"$ref": f"#/$defs/{shape}"}


def _record(fields: keys.Keys, *required: str) -> Shape:
    shape = {"type": "object", "properties": fields, "additionalProperties": False}
    return shape | {"required": list(required)} if required else shape


def _table(values: Shape) -> Shape:
    return {"type": "object", "additionalProperties": values}


def _one_or_list(item: Shape) -> Shape:
    return {"anyOf": [item, {"type": "array", "items": item, "minItems": 1}]}


def _block(*roles: blocks.Role) -> Shape:
    """A name alone, or `use` with any parameters and the reserved keys of these roles."""
    allowed = {key for role in roles for key in role.reserved}
    fields = {
        key: shape if key in allowed else key in keys.YIELDING for key, shape in keys.BLOCK.items()
    }
    fields["expect"] = fields["expect"] and keys.BLOCK["expect"] | {"examples": keys.EXPECTATIONS}
    kinds = ["string", "object", *["number"] * any(role.takes_formula for role in roles)]
    return {"type": kinds, "properties": fields, "required": ["use"]}


def _may_be_unset(fields: keys.Keys) -> keys.Keys:
    """null or [] takes a setting away."""
    unset: Shape = {"enum": [None, []]}
    return {
        key: {"description": shape["description"], "anyOf": [{"$ref": shape["$ref"]}, unset]}
        for key, shape in fields.items()
    }


def _shapes() -> dict[str, Shape]:
    text, scalar = _ref("text"), _ref("formula")
    literal = [_record({"text": text}, "text"), _record({"file": text}, "file")]
    either_target = {"oneOf": [{"required": ["precision"]}, {"required": ["se"]}]}
    interval = _record(keys.INTERVAL, "between")
    two_ends = {"properties": {"between": {"type": "array", "minItems": 2, "maxItems": 2}}}
    return {
        "text": {"type": ["string", "number"]},
        "formula": {"type": ["string", "number", "boolean"]},
        "formulas": _one_or_list(scalar),
        "scale": {"enum": ["log", "linear"]},
        "values": {"type": "object"},
        "point": {"anyOf": [scalar, *literal]},
        "level": {"anyOf": [_ref("point"), {"type": "array", "minItems": 1}]},
        "range": _record(keys.RANGE, "from", "to", "points"),
        "axes": _table(
            {"anyOf": [_one_or_list(_ref("level")), _ref("range"), _record(keys.LEVELS, "levels")]}
        ),
        "cases": _one_or_list(_table(_ref("level"))),
        "block": _block(blocks.MODEL, blocks.LOSS),
        "blocks": _one_or_list(_block(blocks.BOUND)),
        "thetas": _one_or_list(_block(blocks.THETA)),
        "labelled": _table(_block(blocks.ESTIMATOR, blocks.LOSS, blocks.CURVE)),
        "law": {"type": ["string", "object"], "required": ["use"]},
        "solve": _record(keys.SOLVE),
        "steps": _table(_block(blocks.STEP)),
        "estimands": {"anyOf": [_one_or_list(text), _table(_block(blocks.ESTIMAND))]},
        "worst": {"anyOf": [{"enum": keys.WORST}, scalar]},
        "tunings": {"anyOf": [_ref("searches"), _one_or_list(text)]},
        "searches": _table(
            {
                "anyOf": [
                    {"type": "array", "minItems": 1},
                    _ref("point"),
                    _ref("range"),
                    {"allOf": [interval, two_ends]},
                    _block(blocks.CANDIDATES),
                ]
            }
        ),
        "override": _record(_may_be_unset(keys.OVERRIDE)),
        "replicates": {"anyOf": [scalar, _record(keys.REPLICATES) | either_target]},
        "rate": {
            "anyOf": [
                _ref("formulas"),
                _record(keys.BOUND) | {"minProperties": 1, "maxProperties": 1},
            ]
        },
        "names": {"anyOf": [text, {"type": "array", "items": text}]},
        "chosen": _table(_ref("formulas")),
        "style": _one_or_list({"type": ["string", "object"]}),
        "errors": {"enum": keys.TABLE_ERRORS},
        "mark": {"anyOf": [{"type": "boolean"}, _ref("chosen")]},
        "figure": _record(keys.FIGURE),
        "table": _record(keys.TABLE),
        "settle": {"anyOf": [scalar, _record(keys.SETTLE)]},
        "constant": {"anyOf": [scalar, _record(keys.CONSTANT, "value")]},
        "summary": {"anyOf": [{"enum": keys.SUMMARIES}, _record(keys.QUANTILE, "quantile")]},
    }


def schema_text() -> str:
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A simstudy config",
        **_record(keys.STUDY | _may_be_unset(keys.OVERRIDE)),
        "anyOf": [{"required": ["theta", "estimators"]}, {"required": ["curves"]}],
        "not": {"required": ["loss", "losses"]},
        "$defs": _shapes(),
    }
    return json.dumps(schema, indent=1) + "\n"
