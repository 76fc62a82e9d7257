"""The side-by-side benchmark behind tools/bench."""
