"""A JSON Schema for recipe files, with every installed plugin's options."""

from typing import Any

from pydantic.json_schema import models_json_schema

from defaug.recipe.model import SLOTS, RecipeValue
from defaug.registry import registry


def recipe_schema() -> dict[str, Any]:
    entries = registry().components()
    models = [RecipeValue, *(entry.value for entry in entries)]
    references, document = models_json_schema([(model, "validation") for model in models])
    definitions = document["$defs"]

    def key(model: Any) -> str:
        return str(references[model, "validation"]["$ref"]).rpartition("/")[2]

    for entry in entries:
        definition = definitions[key(entry.value)]
        definition["properties"] = {"use": {"const": entry.name}, **definition["properties"]}
        definition["required"] = ["use", *definition.get("required", ())]
        for option in entry.value.unused:  # a run's recipe.yaml lists them, at their defaults
            field = definition["properties"][option]
            field.update(const=field["default"], description=f"Does not apply to {entry.name}.")
    schema: dict[str, Any] = definitions.pop(key(RecipeValue))
    for slot, kinds in SLOTS.items():
        fitting = [entry for entry in entries if entry.value.kind in kinds]
        forms: list[dict[str, Any]] = [
            {"enum": [entry.name for entry in fitting]},
            *(references[entry.value, "validation"] for entry in fitting),
        ]
        field = schema["properties"][slot]
        if "items" in field:
            field["items"] = {"anyOf": forms}
        else:
            field["anyOf"] = [*forms, {"type": "null"}]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "$defs": definitions,
    }
