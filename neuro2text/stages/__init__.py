"""Recipes: numbered stages that skip what is current and redo what is stale."""
