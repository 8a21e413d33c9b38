"""The checks of a sealed bundle. They import only `format`, `statistics` and the base modules."""
